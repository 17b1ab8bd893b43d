"""Who may use the app, and which of the server's folders it may read when it is shared.

The settings are environment variables, so they hold however the app was started, and in its training jobs.
"""

import base64
import hmac
import json
import os
import secrets
import threading
from contextlib import suppress
from dataclasses import astuple, dataclass
from pathlib import Path
from urllib.parse import urlsplit

from milcore.atomic import write_atomically
from milcore.doors import setting
from milcore.errors import MilcoreError
from milcore.locations import home

TOKEN_VARIABLE = "MILCORE_TOKEN"
URL_VARIABLE = "MILCORE_URL"
ROOTS_VARIABLE = "MILCORE_ROOTS"
SHORTEST_TOKEN = 16
OWNER_TOKEN_FILE = "owner.token"
SHARED_TOKEN_FILE = "shared.token"
KEY_FILE = "reader-links.key"
KEY_BYTES = 32

_key_lock = threading.Lock()


def is_shared() -> bool:
    return bool(os.environ.get(TOKEN_VARIABLE) or os.environ.get(URL_VARIABLE))


def owner_token() -> str:
    """Return the token of the app when it is not shared. It is kept in the home folder, across restarts."""
    path = home() / OWNER_TOKEN_FILE
    with suppress(OSError, ValueError):
        if len(kept := path.read_text(encoding="ascii").strip()) >= SHORTEST_TOKEN:
            return kept
    token = secrets.token_urlsafe(32)
    with suppress(MilcoreError):  # With a read-only home folder it lasts for this run.
        write_atomically(path, f"{token}\n".encode())
    return token


def access_token() -> str:
    """Return the token of a shared app. Asking for it makes one if none is set, and so starts sharing."""
    token = os.environ[TOKEN_VARIABLE] = os.environ.get(TOKEN_VARIABLE) or secrets.token_urlsafe(32)
    if len(token) < SHORTEST_TOKEN:
        raise MilcoreError(
            f"{TOKEN_VARIABLE} is short enough to guess. Give it at least {SHORTEST_TOKEN} characters, "
            "or unset it to get a random token."
        )
    return token


def public_url() -> str | None:
    """Return the address at which collaborators reach the app, if one was given."""
    url = os.environ.get(URL_VARIABLE, "").rstrip("/")
    with suppress(ValueError):
        if not url or (urlsplit(url).scheme in ("http", "https") and urlsplit(url).hostname):
            return url or None
    raise MilcoreError(
        f"'{url}' is not a web address. Write {setting('url')} in full, such as https://milcore.example.org."
    )


def allowed_roots() -> tuple[Path, ...] | None:
    """Return the folders under which users may choose paths, or None if the app is not shared."""
    if not is_shared():
        return None
    roots = os.environ.get(ROOTS_VARIABLE, "").split(os.pathsep)
    return tuple(Path(root).expanduser().resolve() for root in roots if root)


def check_folder(path: Path | str) -> Path:
    """Resolve a folder or file that a user named, if it may be read. A refusal hides whether it exists."""
    try:
        resolved = Path(path).expanduser().resolve()
    except (OSError, RuntimeError, ValueError):
        raise MilcoreError(f"{path} is not a usable path. Check it for typing errors.") from None
    roots = allowed_roots()
    if roots is None or any(resolved.is_relative_to(root) for root in roots):
        return resolved
    if not roots:
        raise MilcoreError(
            "This app is shared, so it reads no folders on its server. Upload the files, or ask whoever "
            f"runs it to allow a folder with {setting('root')}."
        )
    raise MilcoreError(
        f"{path} is outside the folders that this shared app may read. "
        f"Choose one under {' or '.join(map(str, roots))}, or upload the files."
    )


@dataclass(frozen=True)
class ReaderPass:
    """What a reader's link opens: one reader's part in one reader study."""

    study: str
    reader: str


def reader_token(reader: ReaderPass) -> str:
    """Sign a pass with a key in the home folder, so it outlives restarts and dies with that key."""
    claim = base64.urlsafe_b64encode(json.dumps(astuple(reader)).encode()).decode().rstrip("=")
    return f"{claim}-{_signature(claim)}"


def verify_reader(token: str) -> ReaderPass | None:
    claim, _, signature = token.rpartition("-")
    if not token.isascii() or not hmac.compare_digest(signature, _signature(claim)):
        return None
    return ReaderPass(*json.loads(base64.urlsafe_b64decode(claim + "==")))


def _signature(claim: str) -> str:
    return hmac.new(_key(), claim.encode(), "sha256").hexdigest()[:32]


def _key() -> bytes:
    path = home() / KEY_FILE
    with _key_lock:
        if not path.exists():
            write_atomically(path, secrets.token_bytes(KEY_BYTES))
        key = path.read_bytes()
    if len(key) != KEY_BYTES:
        raise MilcoreError(f"{path} is damaged. Delete it, and send each reader a new link.")
    return key
