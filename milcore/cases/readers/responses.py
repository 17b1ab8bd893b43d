"""A closed reader study's answers, in the long format that multi-reader analyses take."""

import numpy as np
import pandas as pd

from milcore.cases.readers.reader_study import load
from milcore.cases.review.database import read_transaction
from milcore.errors import MilcoreError
from milcore.stats.classification import is_positive

COLUMNS = [
    "reader", "condition", "case", "truth", "diagnosis", "confidence", "rating", "correct", "seconds",
    "showings", "position", "answered_at", "model_risk", "model_threshold", "model_diagnosis", "center",
    "method", "positive_label", "simulated", "risk_alone",
]  # fmt: skip


def responses(key: str) -> pd.DataFrame:
    """A row per reader, case and condition (unaided or aided). This is the only way out for an outcome."""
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
        positive_label=protocol.label_names[1],
        simulated=int(protocol.simulated),
    )[COLUMNS]


def unaided_only(table: pd.DataFrame) -> pd.DataFrame:
    """The readers' own diagnoses, whether or not they went on to answer again, with nothing of the model."""
    of_the_model = ["condition", "model_risk", "model_threshold", "model_diagnosis", "method", "risk_alone"]
    return table[table["condition"] == "unaided"].drop(columns=of_the_model)


def rating(diagnosis: pd.Series, confidence: pd.Series) -> np.ndarray:
    """From 1 (certainly negative) to 10 (certainly positive): what a reader's ROC curve is drawn from."""
    return np.where(diagnosis == 1, 5 + confidence, 6 - confidence)


def finished_cases(table: pd.DataFrame) -> pd.DataFrame:
    """A row per reader and case with both answers. An answer's columns end in `_unaided` or `_aided`."""
    own = ["diagnosis", "confidence", "rating", "correct", "seconds"]
    unaided = table[table["condition"] == "unaided"].drop(columns=["condition", "showings", "answered_at"])
    aided = table.loc[table["condition"] == "aided", ["reader", "case", *own]]
    return unaided.merge(aided, on=["reader", "case"], suffixes=("_unaided", "_aided"))
