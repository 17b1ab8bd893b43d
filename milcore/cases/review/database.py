"""Opening the review database. When `write_transaction` ends, the change is on the disk."""

import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path

from milcore.atomic import make_private_file
from milcore.cases.review.schema import MIGRATIONS
from milcore.errors import MilcoreError, cause_and_hint
from milcore.locations import home

WAIT_SECONDS = 15
_HINTS = {
    ("SQLITE_FULL", "SQLITE_IOERR"): "Check that the disk has space and is connected",
    ("SQLITE_READONLY", "SQLITE_CANTOPEN", "SQLITE_PERM"): "Get permission to write to it and to its folder",
}


def database_path() -> Path:
    return home() / "reviews.sqlite3"


def read_transaction() -> AbstractContextManager[sqlite3.Connection]:
    return _transaction("BEGIN")


def write_transaction() -> AbstractContextManager[sqlite3.Connection]:
    """All or nothing. The lock is taken first, so what is checked inside still holds at the commit."""
    return _transaction("BEGIN IMMEDIATE")


def fetch(query: str, *values: object) -> list[sqlite3.Row]:
    with read_transaction() as db:
        return db.execute(query, values).fetchall()


def insert(db: sqlite3.Connection, table: str, row: Mapping[str, object]) -> int | None:
    """Return the new row's id."""
    names, places = ", ".join(row), ", ".join(f":{name}" for name in row)
    return db.execute(f"INSERT INTO {table} ({names}) VALUES ({places})", dict(row)).lastrowid


def now() -> str:
    return as_stored(datetime.now(UTC))


def as_stored(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(timespec="milliseconds")


def next_time(db: sqlite3.Connection, rows: str, *values: str) -> str:
    """Date a change so that it comes last among the `rows`, even if an imported one's clock ran fast."""
    return max(now(), db.execute(f"SELECT max(at) FROM {rows}", values).fetchone()[0] or "")


@contextmanager
def _transaction(begin: str) -> Iterator[sqlite3.Connection]:
    path = database_path()
    try:
        make_private_file(path)
        with closing(sqlite3.connect(path, timeout=WAIT_SECONDS, isolation_level=None)) as db:
            db.row_factory = sqlite3.Row
            # The rollback journal, unlike a write-ahead log, leaves one file to back up and works on a
            # network drive. EXTRA and fullfsync make a commit outlast a power cut.
            db.executescript("PRAGMA synchronous = EXTRA; PRAGMA fullfsync = ON; PRAGMA foreign_keys = ON")
            _upgrade(db, path)
            db.execute(begin)
            yield db
            db.execute("COMMIT")
    except (sqlite3.IntegrityError, sqlite3.ProgrammingError):
        raise
    except (sqlite3.DatabaseError, OSError) as error:
        raise MilcoreError(_explain(error, path)) from error


def _upgrade(db: sqlite3.Connection, path: Path) -> None:
    if _version(db, path) == len(MIGRATIONS):
        return
    db.execute("BEGIN IMMEDIATE")
    # Asked again under the lock: another process may have upgraded it meanwhile.
    for migration in MIGRATIONS[_version(db, path) :]:
        for statement in migration:
            db.execute(statement)
    db.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")
    db.execute("COMMIT")


def _version(db: sqlite3.Connection, path: Path) -> int:
    version, tables = db.execute(
        "SELECT user_version, (SELECT count(*) FROM sqlite_master) FROM pragma_user_version"
    ).fetchone()
    if version > len(MIGRATIONS):
        raise MilcoreError(
            f"{path} was saved by a newer milcore (review format {version}; this one reads up to "
            f"{len(MIGRATIONS)}). Upgrade milcore to open it. Nothing in it was changed."
        )
    if version < 1 and tables:
        raise sqlite3.DatabaseError("it is another program's database")
    return version


def _explain(error: Exception, path: Path) -> str:
    code = getattr(error, "sqlite_errorname", "")
    if code.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
        return f"{path} is in use by another program. Close that program and try again."
    if isinstance(error, OSError):
        return f"Could not use {path}: {cause_and_hint(error)} What was saved before is intact."
    if hint := next((hint for codes, hint in _HINTS.items() if code.startswith(codes)), None):
        return f"Could not use {path}: {error}. {hint}, then try again. What was saved before is intact."
    return (
        f"The review database {path} is damaged ({error}). Restore it from a backup, or move it aside to "
        "start an empty one. milcore has not changed it."
    )
