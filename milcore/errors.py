"""The one error that users are meant to see, and what to tell them when the system refuses a file."""

import errno
import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_SPACE = "Free some space"
_HINTS = {
    errno.ENOSPC: _SPACE,
    errno.EDQUOT: _SPACE,
    errno.EFBIG: "Choose a disk that takes larger files",
    errno.EROFS: "The disk is read-only: choose a folder on another",
    errno.EACCES: "Get permission to write there, or choose another folder",
    errno.EPERM: "Get permission to write there, or choose another folder",
    errno.EBUSY: "Close the program that has it open",
    errno.ENOENT: "Check that the folder exists and that its drive is connected",
    errno.ENOTDIR: "A file stands where a folder is needed: move it, or choose another folder",
    errno.EEXIST: "Something of that name is in the way: move it, or choose another name",
    errno.EISDIR: "A folder of that name is in the way: move it, or choose another name",
    errno.ENAMETOOLONG: "Choose a shorter name, or a folder nearer the top of the disk",
}
_WINDOWS_SHARING_VIOLATION = 32


class MilcoreError(Exception):
    """Bad input or a missing resource. The message names the file, the place and what to do.

    The command line prints it without a traceback, and the app shows it as plain text.
    """


def cause_and_hint(error: OSError) -> str:
    """Why a write failed and what to do, such as "No space left on device. Free some space." """
    in_use = getattr(error, "winerror", None) == _WINDOWS_SHARING_VIOLATION
    code = errno.EBUSY if in_use else error.errno or 0
    hint = _HINTS.get(code, "Check that the disk is connected and sound")
    return f"{error.strerror or error}. {hint}."


@contextmanager
def explained(failure: str, advice: str = "") -> Iterator[None]:
    """Turn the system's refusal of a file into a message: what failed, why, what to do, and any `advice`."""
    try:
        yield
    except OSError as error:
        raise MilcoreError(f"{failure}: {cause_and_hint(error)} {advice}".rstrip()) from error


@contextmanager
def unless_damaged(message: str) -> Iterator[None]:
    """Turn any fault of a stored JSON document into `message`, without the cause, which may quote it."""
    try:
        yield
    except (OSError, ValueError, LookupError, TypeError, StopIteration, RecursionError):
        raise MilcoreError(message) from None


def known_format(data: bytes, newest: int, origin: object) -> dict[str, Any]:
    """Parse a stored JSON document, unless its `format` is past the `newest` that this milcore reads."""
    document = json.loads(data)
    if document["format"] > newest:
        raise MilcoreError(f"{origin} was saved by a newer milcore. Upgrade milcore to open it.")
    return document
