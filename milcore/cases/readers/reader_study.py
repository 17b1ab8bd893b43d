"""A reader study as it is stored, and its history."""

import sqlite3
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from milcore.cases.readers.protocol import Protocol, held_out
from milcore.cases.review.database import now, read_transaction
from milcore.cases.review.history import SAME_RISK
from milcore.cases.review.reviews import OF_STUDY, ids_of
from milcore.errors import MilcoreError
from milcore.study import Study


@dataclass(frozen=True)
class ReaderStudy:
    id: str
    study_id: str
    """The `manifest.id` of the study whose cases and model are read, as it was at the start."""
    protocol: Protocol
    created: datetime
    closed: datetime | None
    archived: datetime | None

    @property
    def state(self) -> str:
        return "archived" if self.archived else "closed" if self.closed else "open"


@dataclass(frozen=True)
class Event:
    text: str
    is_problem: bool
    at: datetime


def reader_studies(study: Study) -> list[ReaderStudy]:
    """Those on any build of the study, newest first."""
    with read_transaction() as db:
        rows = db.execute(
            f"SELECT id FROM reader_studies WHERE {OF_STUDY} ORDER BY rowid DESC", [ids_of(study)]
        )
        return [load(db, key) for (key,) in rows.fetchall()]


def has_same_model(reader_study: ReaderStudy, study: Study) -> bool:
    """Whether `study` still gives the risks that were copied at the start. After a rebuild it does not."""
    with read_transaction() as db:
        rows = db.execute(
            "SELECT bag, risk FROM reader_study_cases WHERE reader_study = ?", [reader_study.id]
        )
        bags, copied = zip(*rows, strict=True)
    risks = held_out(study, reader_study.protocol.method, reader_study.protocol.validation)["risk"]
    return bool(np.allclose(risks.reindex(bags), copied, rtol=0, atol=SAME_RISK))


def events_of(key: str) -> list[Event]:
    with read_transaction() as db:
        rows = db.execute("SELECT * FROM reader_study_events WHERE reader_study = ? ORDER BY id", [key])
        return [Event(r["text"], r["kind"] == "problem", datetime.fromisoformat(r["at"])) for r in rows]


def load(db: sqlite3.Connection, key: str) -> ReaderStudy:
    row = db.execute("SELECT * FROM reader_studies WHERE id = ?", [key]).fetchone()
    if row is None:
        raise MilcoreError("There is no such reader study in this home folder. Choose one from the list.")
    protocol = Protocol.model_validate_json(row["protocol"])
    created = datetime.fromisoformat(row["created"])
    return ReaderStudy(key, row["study"], protocol, created, moment(row["closed"]), moment(row["archived"]))


def log(db: sqlite3.Connection, key: str, text: str, *, problem: bool = False) -> None:
    db.execute(
        "INSERT INTO reader_study_events (reader_study, kind, text, at) VALUES (?, ?, ?, ?)",
        (key, "problem" if problem else "change", text, now()),
    )


def moment(text: str | None) -> datetime | None:
    return datetime.fromisoformat(text) if text else None
