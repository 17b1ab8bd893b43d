"""The organiser's side of a reader study: starting it, its readers and their links, and closing it."""

import secrets
import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from milcore.access import ReaderPass
from milcore.errors import MilcoreError
from milcore.review.database import now, reading, writing
from milcore.review.protocol import Protocol, Sampling, draw_cases, held_out, readable_cases
from milcore.study import ImageLibrary, Study

LONGEST_NAME = 60


@dataclass(frozen=True)
class ReaderStudy:
    id: str
    study_id: str
    """The `manifest.id` of the study whose cases and model are read."""
    protocol: Protocol
    created: datetime
    closed: datetime | None


@dataclass(frozen=True)
class Reader:
    id: int
    name: str
    link: ReaderPass
    finished: int
    """Cases with both answers."""
    last_answer: datetime | None


@dataclass(frozen=True)
class Event:
    text: str
    is_problem: bool
    at: datetime


def start(
    library: ImageLibrary,
    *,
    title: str,
    readers: Sequence[str],
    sampling: Sampling,
    method: str,
    validation: str | None = None,
    instructions: str = "",
) -> ReaderStudy:
    """Outcomes and risks are copied in, so the results stand whatever becomes of the study's folder."""
    study = library.study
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
    )
    cases = draw_cases(readable_cases(library), sampling, protocol.label_names)
    cases = cases[["bag", "center", "label"]].join(held_out(study, method, protocol.validation), on="bag")
    key = secrets.token_hex(6)
    with writing() as db:
        row = (key, study.manifest.id, protocol.model_dump_json(), now())
        db.execute("INSERT INTO reader_studies VALUES (?, ?, ?, ?, NULL)", row)
        rows = [(key, *case) for case in cases.itertuples(index=False)]
        db.executemany("INSERT INTO reader_study_cases VALUES (?, ?, ?, ?, ?, ?)", rows)
        log(db, key, f"Started with {len(cases):,} cases")
        for name in readers:
            _enrol(db, load(db, key), name)
        return load(db, key)


def reader_studies(study: Study) -> list[ReaderStudy]:
    """Newest first."""
    with reading() as db:
        rows = db.execute(
            "SELECT id FROM reader_studies WHERE study = ? ORDER BY rowid DESC", [study.manifest.id]
        )
        return [load(db, key) for (key,) in rows.fetchall()]


def readers_of(key: str) -> list[Reader]:
    with reading() as db:
        rows = db.execute(
            """SELECT r.id, name, link_key, total(stage = 'aided'), max(at)
            FROM readers r JOIN assignments a ON a.reader = r.id LEFT JOIN answers ON assignment = a.id
            WHERE reader_study = ? GROUP BY r.id ORDER BY r.id""",
            [key],
        ).fetchall()
    return [
        Reader(number, name, ReaderPass(key, link_key), int(finished), _moment(last))
        for number, name, link_key, finished, last in rows
    ]


def events_of(key: str) -> list[Event]:
    with reading() as db:
        rows = db.execute("SELECT * FROM reader_study_events WHERE reader_study = ? ORDER BY id", [key])
        return [Event(r["text"], r["kind"] == "problem", datetime.fromisoformat(r["at"])) for r in rows]


def add_reader(key: str, name: str) -> None:
    with writing() as db:
        _enrol(db, load(db, key), name)


def renew_link(reader: Reader) -> None:
    """The old link stops working. The reader's answers stay."""
    with writing() as db:
        db.execute("UPDATE readers SET link_key = ? WHERE id = ?", (_link_key(), reader.id))
        log(db, reader.link.study, f"Replaced the link of {reader.name}")


def close(key: str) -> None:
    """For good: from now on outcomes are shown, so no later answer could be blind."""
    with writing() as db:
        if load(db, key).closed is None:
            db.execute("UPDATE reader_studies SET closed = ? WHERE id = ?", (now(), key))
            log(db, key, "Closed")


def load(db: sqlite3.Connection, key: str) -> ReaderStudy:
    row = db.execute("SELECT * FROM reader_studies WHERE id = ?", [key]).fetchone()
    if row is None:
        raise MilcoreError("There is no such reader study in this home folder. Choose one from the list.")
    protocol = Protocol.model_validate_json(row["protocol"])
    return ReaderStudy(
        key, row["study"], protocol, datetime.fromisoformat(row["created"]), _moment(row["closed"])
    )


def log(db: sqlite3.Connection, key: str, text: str, *, problem: bool = False) -> None:
    db.execute(
        "INSERT INTO reader_study_events (reader_study, kind, text, at) VALUES (?, ?, ?, ?)",
        (key, "problem" if problem else "change", text, now()),
    )


def _enrol(db: sqlite3.Connection, reader_study: ReaderStudy, name: str) -> None:
    key, name = reader_study.id, " ".join(name.split())
    taken = [
        row[0].casefold() for row in db.execute("SELECT name FROM readers WHERE reader_study = ?", [key])
    ]
    if reader_study.closed:
        raise MilcoreError("This reader study is closed. Start a new one for further readers.")
    if not 0 < len(name) <= LONGEST_NAME:
        raise MilcoreError(f"Give each reader a name of 1 to {LONGEST_NAME} characters. Initials will do.")
    if name.casefold() in taken:
        raise MilcoreError(f"Two readers are called '{name}'. Give each a name of their own.")
    reader = db.execute("INSERT INTO readers VALUES (NULL, ?, ?, ?)", (key, name, _link_key())).lastrowid
    bags = db.execute(
        "SELECT bag FROM reader_study_cases WHERE reader_study = ? ORDER BY bag", [key]
    ).fetchall()
    # The orders depend on the seed and the reader's number alone, never on an outcome or a risk.
    rng = np.random.default_rng([reader_study.protocol.sampling.seed, len(taken) + 1])
    rows = [
        (reader, position, bags[case][0], int(rng.integers(2**62)))
        for position, case in enumerate(rng.permutation(len(bags)), start=1)
    ]
    db.executemany("INSERT INTO assignments VALUES (NULL, ?, ?, ?, ?)", rows)
    log(db, key, f"Added the reader {name}")


def _link_key() -> str:
    return secrets.token_hex(8)


def _moment(text: str | None) -> datetime | None:
    return datetime.fromisoformat(text) if text else None
