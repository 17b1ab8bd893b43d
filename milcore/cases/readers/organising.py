"""The organiser's side of a reader study: starting it, its readers and their links, closing and archiving."""

import secrets
import sqlite3
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from milcore.access import ReaderPass
from milcore.cases.readers.protocol import Protocol, Sampling, check_blind, draw_cases, readable_cases
from milcore.cases.readers.reader_study import ReaderStudy, load, log
from milcore.cases.review.database import fetch, insert, now, write_transaction
from milcore.cases.review.reviews import held_out
from milcore.errors import MilcoreError
from milcore.parallel import in_parallel
from milcore.study import ImageLibrary
from milcore.words import listing

LONGEST_NAME = 60


@dataclass(frozen=True)
class Reader:
    id: int
    name: str
    link: ReaderPass
    finished: int
    """Cases with both answers."""
    last_answer: datetime | None


def start(
    library: ImageLibrary,
    *,
    title: str,
    readers: Sequence[str],
    sampling: Sampling,
    method: str,
    validation: str | None = None,
    instructions: str = "",
    positive: Sequence[str] = (),
) -> ReaderStudy:
    """Start a reader study. It copies outcomes and risks, so its results outlast the study's folder."""
    study = library.study.viewing(positive)
    if not title.strip():
        raise MilcoreError("Give the reader study a title. Readers will see it.")
    if not readers:
        raise MilcoreError("Name at least one reader. Initials or a code will do.")
    protocol = Protocol(
        title=title.strip(),
        instructions=instructions.strip(),
        method=method,
        validation=validation or study.manifest.validations[0],
        sampling=sampling,
        label_names=study.manifest.label_names,
        simulated=study.manifest.simulation is not None,
        view=study.manifest.classes,
    )
    risks = held_out(study, method, protocol.validation)
    if risks.empty:
        raise MilcoreError(
            f"The study '{study.name}' has no {protocol.validation} risks from '{method}'. "
            f"Choose from {', '.join(study.all_methods)}."
        )
    check_blind(study, method)
    cases = draw_cases(study.manifest.outcome.viewed(readable_cases(library)), sampling, protocol.label_names)
    cases = cases[["bag", "center", "label"]].join(risks, on="bag")
    _check_images(library, cases["bag"])
    key = secrets.token_hex(6)
    with write_transaction() as db:
        row = {"id": key, "study": study.manifest.id, "protocol": protocol.model_dump_json()}
        insert(db, "reader_studies", row | {"created": now()})
        rows = [(key, *case) for case in cases.itertuples(index=False)]
        db.executemany("INSERT INTO reader_study_cases VALUES (?, ?, ?, ?, ?, ?)", rows)
        log(db, key, f"Started with {len(cases):,} cases")
        for name in readers:
            _enrol(db, load(db, key), name)
        return load(db, key)


def readers_of(key: str) -> list[Reader]:
    query = """SELECT r.id, name, link_key, total(stage = 'aided'), max(at)
        FROM readers r JOIN assignments a ON a.reader = r.id LEFT JOIN answers ON assignment = a.id
        WHERE reader_study = ? AND removed IS NULL GROUP BY r.id ORDER BY r.id"""
    return [
        Reader(number, name, ReaderPass(key, link_key), int(finished), last and datetime.fromisoformat(last))
        for number, name, link_key, finished, last in fetch(query, key)
    ]


def unfinished(reader_study: ReaderStudy) -> dict[str, str]:
    """Name the readers who have cases left, each with a text such as "Bo (3 of 30)"."""
    total = reader_study.protocol.sampling.size
    behind = [reader for reader in readers_of(reader_study.id) if reader.finished < total]
    return {reader.name: f"{reader.name} ({reader.finished} of {total})" for reader in behind}


def add_reader(key: str, name: str) -> None:
    with write_transaction() as db:
        _enrol(db, load(db, key), name)


def rename_reader(reader: Reader, name: str) -> None:
    """Correct a reader's name. The link stays the same."""
    with write_transaction() as db:
        _check_not_begun(db, reader)
        name = _free_name(db, reader.link.study, name, except_for=reader.id)
        db.execute("UPDATE readers SET name = ? WHERE id = ?", (name, reader.id))
        log(db, reader.link.study, f"Renamed the reader {reader.name} to {name}")


def remove_reader(reader: Reader) -> None:
    """End a reader's link. The row stays, so that no later reader gets another's order."""
    with write_transaction() as db:
        _check_not_begun(db, reader)
        db.execute("UPDATE readers SET removed = ? WHERE id = ?", (now(), reader.id))
        log(db, reader.link.study, f"Removed the reader {reader.name}")


def renew_link(reader: Reader) -> None:
    """Replace a reader's link. The answers stay."""
    with write_transaction() as db:
        db.execute("UPDATE readers SET link_key = ? WHERE id = ?", (_link_key(), reader.id))
        log(db, reader.link.study, f"Replaced the link of {reader.name}")


def close(key: str) -> None:
    """Close it for good: from now on outcomes are shown, so no later answer could be blind."""
    with write_transaction() as db:
        if load(db, key).closed is None:
            db.execute("UPDATE reader_studies SET closed = ? WHERE id = ?", (now(), key))
            log(db, key, "Closed")


def set_archived(key: str, archived: bool) -> None:
    """Archive or restore it. Meanwhile its links open nothing, and nothing is deleted."""
    with write_transaction() as db:
        if bool(load(db, key).archived) != archived:
            db.execute(
                "UPDATE reader_studies SET archived = ? WHERE id = ?", (now() if archived else None, key)
            )
            log(db, key, "Archived" if archived else "Restored from the archive")


def _check_images(library: ImageLibrary, bags: Iterable[str]) -> None:
    """Find bad files now, while the organiser can put them right, and not when a reader gets there."""
    images = library.study.images
    rows = np.flatnonzero(images["bag"].isin(bags)).tolist()
    statuses = zip(rows, in_parallel(library.status, rows), strict=True)
    if bad := [row for row, status in statuses if status in ("mismatch", "unreadable")]:
        raise MilcoreError(
            f"Readers could not be shown {listing(images['path'].iloc[bad], limit=3)}: unreadable, or not "
            "the image that was scored. Restore the files, or point the study at the right folder of scans."
        )


def _enrol(db: sqlite3.Connection, reader_study: ReaderStudy, name: str) -> None:
    key = reader_study.id
    if reader_study.closed:
        raise MilcoreError("This reader study is closed. Start a new one for further readers.")
    name = _free_name(db, key, name)
    reader = insert(db, "readers", {"reader_study": key, "name": name, "link_key": _link_key()})
    number = db.execute("SELECT count(*) FROM readers WHERE reader_study = ?", [key]).fetchone()[0]
    bags = db.execute(
        "SELECT bag FROM reader_study_cases WHERE reader_study = ? ORDER BY bag", [key]
    ).fetchall()
    # The orders depend on the seed and the reader's number alone, never on an outcome or a risk.
    rng = np.random.default_rng([reader_study.protocol.sampling.seed, number])
    rows = [
        (reader, position, bags[case][0], int(rng.integers(2**62)))
        for position, case in enumerate(rng.permutation(len(bags)), start=1)
    ]
    db.executemany("INSERT INTO assignments VALUES (NULL, ?, ?, ?, ?)", rows)
    log(db, key, f"Added the reader {name}")


def _free_name(db: sqlite3.Connection, key: str, name: str, *, except_for: int | None = None) -> str:
    name = " ".join(name.split())
    if not 0 < len(name) <= LONGEST_NAME:
        raise MilcoreError(f"Give each reader a name of 1 to {LONGEST_NAME} characters. Initials will do.")
    others = "SELECT name FROM readers WHERE reader_study = ? AND removed IS NULL AND id IS NOT ?"
    if name.casefold() in [taken.casefold() for (taken,) in db.execute(others, (key, except_for))]:
        raise MilcoreError(f"Two readers are called '{name}'. Give each a name of their own.")
    return name


def _check_not_begun(db: sqlite3.Connection, reader: Reader) -> None:
    answers = "SELECT 1 FROM answers JOIN assignments a ON a.id = assignment WHERE reader = ?"
    if db.execute(answers, [reader.id]).fetchone():
        raise MilcoreError(f"{reader.name} has begun to answer, and so stays in the study under that name.")


def _link_key() -> str:
    return secrets.token_hex(8)
