"""A reader study as it is stored: its history, and once it is closed its answers."""

import sqlite3
from datetime import datetime

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field, Json

from milcore.cases.readers.protocol import Protocol
from milcore.cases.review.database import fetch, now, read_transaction
from milcore.cases.review.history import SAME_RISK
from milcore.cases.review.reviews import OF_STUDY, held_out, ids_of
from milcore.errors import MilcoreError
from milcore.stats.classification import is_positive
from milcore.study import Study

_RESPONSE_COLUMNS = [
    "reader", "condition", "case", "truth", "diagnosis", "confidence", "rating", "correct", "seconds",
    "showings", "position", "answered_at", "model_risk", "model_threshold", "model_diagnosis", "center",
    "method", "positive_label", "simulated", "risk_alone",
]  # fmt: skip


class ReaderStudy(BaseModel, frozen=True):
    """A row of `reader_studies`."""

    id: str
    study_id: str = Field(alias="study")
    """The `manifest.id` of the study whose cases and model are read, as it was at the start."""
    protocol: Json[Protocol]
    created: datetime
    closed: datetime | None
    archived: datetime | None

    @property
    def state(self) -> str:
        return "archived" if self.archived else "closed" if self.closed else "open"


class Event(BaseModel, frozen=True):
    text: str
    is_problem: bool
    at: datetime


def reader_studies(study: Study) -> list[ReaderStudy]:
    """List those on any build of the study, newest first."""
    rows = fetch(f"SELECT * FROM reader_studies WHERE {OF_STUDY} ORDER BY rowid DESC", ids_of(study))
    return [ReaderStudy(**row) for row in rows]


def has_same_model(reader_study: ReaderStudy, study: Study) -> bool:
    """Tell whether `study` still gives the risks copied at the start. After a rebuild it does not."""
    rows = fetch("SELECT bag, risk FROM reader_study_cases WHERE reader_study = ?", reader_study.id)
    bags, copied = zip(*rows, strict=True)
    protocol = reader_study.protocol
    risks = held_out(protocol.viewed(study), protocol.method, protocol.validation)["risk"]
    return bool(np.allclose(risks.reindex(bags), copied, rtol=0, atol=SAME_RISK))


def events_of(key: str) -> list[Event]:
    events = "SELECT *, kind = 'problem' AS is_problem FROM reader_study_events WHERE reader_study = ?"
    return [Event(**row) for row in fetch(f"{events} ORDER BY id", key)]


def load(db: sqlite3.Connection, key: str) -> ReaderStudy:
    row = db.execute("SELECT * FROM reader_studies WHERE id = ?", [key]).fetchone()
    if row is None:
        raise MilcoreError("There is no such reader study in this home folder. Choose one from the list.")
    return ReaderStudy(**row)


def log(db: sqlite3.Connection, key: str, text: str, *, problem: bool = False) -> None:
    db.execute(
        "INSERT INTO reader_study_events (reader_study, kind, text, at) VALUES (?, ?, ?, ?)",
        (key, "problem" if problem else "change", text, now()),
    )


def responses(key: str) -> pd.DataFrame:
    """Return a row per reader, case and condition, the long format that multi-reader analyses take.

    This is the only way out for an outcome.
    """
    with read_transaction() as db:
        reader_study = load(db, key)
        if reader_study.closed is None:
            raise MilcoreError("Outcomes and results stay hidden until the reader study is closed.")
        table = pd.read_sql_query(
            """SELECT name AS reader, stage AS condition, bag AS "case", label AS truth, diagnosis,
                confidence, seconds, showings, position, at AS answered_at, risk AS model_risk,
                threshold AS model_threshold, center, risk_alone
            FROM answers JOIN assignments a ON a.id = assignment JOIN readers r ON r.id = a.reader
            JOIN reader_study_cases USING (reader_study, bag)
            WHERE reader_study = ? ORDER BY r.id, position, stage DESC""",
            db,
            params=[key],
            dtype={"seconds": float},
        )
    protocol = reader_study.protocol
    return table.assign(
        rating=rating(table["diagnosis"], table["confidence"]),
        correct=(table["diagnosis"] == table["truth"]).astype(int),
        model_diagnosis=is_positive(table["model_risk"], table["model_threshold"]).astype(int),
        method=protocol.method,
        **protocol.about,
    )[_RESPONSE_COLUMNS]


def unaided_only(table: pd.DataFrame) -> pd.DataFrame:
    """Keep the readers' own diagnoses, whether or not they answered again, and nothing of the model."""
    of_the_model = ["condition", "model_risk", "model_threshold", "model_diagnosis", "method", "risk_alone"]
    return table[table["condition"] == "unaided"].drop(columns=of_the_model)


def rating(diagnosis: pd.Series, confidence: pd.Series) -> np.ndarray:
    """Rate from 1 (certainly negative) to 10 (certainly positive), for a reader's ROC curve."""
    return np.where(diagnosis == 1, 5 + confidence, 6 - confidence)


def finished_cases(table: pd.DataFrame) -> pd.DataFrame:
    """Join both answers in a row per reader and case. Their columns end in `_unaided` or `_aided`."""
    own = ["diagnosis", "confidence", "rating", "correct", "seconds"]
    unaided = table[table["condition"] == "unaided"].drop(columns=["condition", "showings", "answered_at"])
    aided = table.loc[table["condition"] == "aided", ["reader", "case", *own]]
    return unaided.merge(aided, on=["reader", "case"], suffixes=("_unaided", "_aided"))
