"""Writes that a crash or a full disk cannot leave half done, in folders that only their owner can open.

Work on a folder is done in a hidden draft on the same disk. The home folder holds a note of each draft, and
a lock for as long as its process lives, so that `sweep` can tell abandoned work from running work.
"""

import json
import os
import shutil
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from filelock import FileLock

from milcore import locations
from milcore.errors import MilcoreError, cause_and_hint, explained

_PAUSES = (0.01, 0.03, 0.1, 0.3)
_DRAFT_PREFIX = ".milcore-"
_INTACT = "What was saved before is intact."
_JOURNAL = "moves.json"


def make_folder(folder: Path) -> None:
    """Create a folder and its missing parents for the owner alone. One that exists stays as it is."""
    for path in (*reversed(folder.parents), folder):
        if not path.is_dir():
            path.mkdir(mode=0o700, exist_ok=True)


def make_private_file(path: Path) -> None:
    """Create an empty file for the owner alone, unless it exists. SQLite gives its journal the same mode."""
    make_folder(path.parent)
    with suppress(FileExistsError):
        path.touch(mode=0o600, exist_ok=False)


def write_atomically(path: Path, data: bytes) -> None:
    """Write a file for its owner alone, so that readers see the old one or the new one, never a part."""
    draft = path.with_name(f".{path.name}.{uuid4().hex}")
    try:
        make_folder(path.parent)
        draft.touch(mode=0o600)
        _write(draft, data)
        _move(draft, path)
    except OSError as error:
        with suppress(OSError):
            draft.unlink()
        raise MilcoreError(f"Could not write {path}: {cause_and_hint(error)} {_INTACT}") from error


@contextmanager
def draft_in(parent: Path) -> Iterator[Path]:
    """Lend a hidden, private folder. It is removed afterwards, or by `sweep` if the process is killed."""
    sweep()
    make_folder(parent)
    draft = parent.resolve() / f"{_DRAFT_PREFIX}{uuid4().hex[:12]}"
    with ExitStack() as stack:
        with suppress(OSError):  # A report or an export needs no home folder that can be written to.
            stack.enter_context(_claim(draft))
            _write(_note(draft), os.fsencode(draft))
        stack.callback(_discard, draft)
        make_folder(draft)
        yield draft


@contextmanager
def whole_folder(folder: Path, *, replace: bool = False) -> Iterator[Path]:
    """Lend an empty folder to fill, which becomes `folder` if the block ends without an error.

    Args:
        folder: Where the result goes. It must be missing or empty, unless `replace` is set.
        replace: Whether an earlier folder gives way. It is kept if the new one cannot be put in its place.
    """
    with draft_in(folder.parent) as draft:
        make_folder(draft / "new")
        yield draft / "new"
        if folder.exists() and not replace:
            folder.rmdir()
        outgoing = [(folder, draft / "old")] if folder.exists() else []
        _move_all(draft, [*outgoing, (draft / "new", folder)])


def replace_files(folder: Path, earlier: Iterable[str], files: Mapping[str, bytes]) -> None:
    """Swap one set of files for another, all or none, and touch nothing else in the folder.

    Every earlier file leaves before any new one arrives. The first name leaves first and arrives last, so it
    is there only when its whole set is.
    """
    with explained(f"Could not write {folder}", _INTACT):
        if not folder.exists():
            with whole_folder(folder) as new:
                _write_all(new, files)
            return
        with draft_in(folder) as draft:
            _write_all(draft / "new", files)
            outgoing = [(folder / name, draft / "old" / name) for name in earlier]
            incoming = [(draft / "new" / name, folder / name) for name in reversed(list(files))]
            _move_all(draft, outgoing + incoming)


def remove_folder(folder: Path) -> None:
    """Delete a folder, putting it out of sight first, so that a file in use cannot leave half of it."""
    if not os.path.lexists(folder):
        return
    with explained(f"Could not delete {folder}", "It is unchanged."), draft_in(folder.parent) as draft:
        _move(folder, draft / "old")
    if draft.exists():
        raise MilcoreError(
            "Some files could not be deleted, perhaps because they are open. milcore will try again when it "
            f"next starts, or you can delete {draft} yourself."
        )


def sweep() -> None:
    """Remove the drafts of killed processes, and put back what they had begun to replace."""
    for note in _notes().glob(f"{_DRAFT_PREFIX}*.txt"):
        with suppress(OSError):  # A held lock is one: that work is still running.
            draft = Path(os.fsdecode(note.read_bytes()))
            if _note(draft) == note:
                with _claim(draft):
                    _discard(draft)


def _notes() -> Path:
    return locations.home() / "drafts"


def _note(draft: Path) -> Path:
    return _notes() / f"{draft.name}.txt"


@contextmanager
def _claim(draft: Path) -> Iterator[None]:
    make_folder(_notes())
    lock = _note(draft).with_suffix(".lock")
    held = FileLock(lock, timeout=0).acquire()
    try:
        with held:
            yield
    finally:
        with suppress(OSError):
            lock.unlink()


def _discard(draft: Path) -> None:
    """Remove a draft. If that fails, or its disk is not connected, the note stays for a later sweep."""
    with suppress(OSError):
        if draft in draft.parent.iterdir():
            _undo_moves(draft)
            shutil.rmtree(draft)
        _note(draft).unlink()


def _move_all(draft: Path, moves: Sequence[tuple[Path, Path]]) -> None:
    journal = [[str(path.absolute()) for path in move] for move in moves]
    write_atomically(draft / _JOURNAL, json.dumps(journal).encode())
    for source, target in moves:
        make_folder(target.parent)
        _move(source, target)


def _undo_moves(draft: Path) -> None:
    """Reverse the moves of `_move_all`, unless it made the last of them."""
    journal = draft / _JOURNAL
    if not journal.exists():
        return
    moves = [(Path(source), Path(target)) for source, target in json.loads(journal.read_bytes())]
    if moves[-1][0].exists():
        for source, target in reversed(moves):
            if target.exists() and not source.exists():
                make_folder(source.parent)
                _move(target, source)
    journal.unlink()


def _write_all(folder: Path, files: Mapping[str, bytes]) -> None:
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        _write(folder / name, data)


def _write(path: Path, data: bytes) -> None:
    with path.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def _move(source: Path, target: Path) -> None:
    # Windows refuses for as long as another process is reading the file.
    for seconds in _PAUSES:
        with suppress(PermissionError):
            source.replace(target)
            return
        time.sleep(seconds)
    source.replace(target)
