"""A study's reviews as files: JSON that travels with an exported study, and tables to download."""

import json
from collections.abc import Sequence
from typing import Annotated, Literal, Self

import pandas as pd
from pydantic import AwareDatetime, BaseModel, Field, Json, NonNegativeInt, TypeAdapter, model_validator

from milcore.cases.review.corrections import Correction, correction_history
from milcore.cases.review.database import as_stored, fetch, insert, write_transaction
from milcore.cases.review.history import Call, Change, signed
from milcore.cases.review.reviews import LONGEST_NOTE, OF_STUDY, ids_of, reviews
from milcore.errors import MilcoreError, known_format, unless_damaged
from milcore.study import Study

FORMAT = 2
_Share = Annotated[float, Field(ge=0, le=1)]
_IMAGES = TypeAdapter(Json[list[NonNegativeInt]])
_SIDES = TypeAdapter(Json[tuple[str, str] | None])
_CALL_COLUMNS = ["method", "risk", "validation", "threshold", "call", "left_out_images", "build"]


class _Row(BaseModel):
    """A row of `review_changes`."""

    key: str
    replaces: str | None
    study: str
    build: str | None
    bag: str
    field: Literal["verdict", "note", "flag"]
    value: Annotated[str, Field(max_length=LONGEST_NOTE)]
    image: Annotated[int, Field(ge=0, lt=2**31)] | None
    method: str | None
    validation: str | None
    risk: _Share | None
    threshold: _Share | None
    left_out: str | None
    view: str | None = None
    author: str
    at: AwareDatetime

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        needed: list[object] = []
        if self.field == "verdict":
            needed = [self.method, self.risk, *([self.validation, self.left_out] if self.build else [])]
            _IMAGES.validate_python(self.left_out or "[]")
            _SIDES.validate_python(self.view or "null")
        if None in needed or (self.field == "flag") != (self.image is not None):
            raise ValueError(f"a {self.field} is incomplete")
        if self.field == "verdict" and self.value not in ("agree", "disagree", ""):
            raise ValueError("a verdict neither agrees nor disagrees")
        return self


class _Document(BaseModel):
    format: int = FORMAT
    changes: list[_Row]
    corrections: list[Correction] = []


def export_reviews(study: Study) -> bytes:
    """Write every change and correction, under all of the study's builds, but no reader study."""
    columns = ", ".join(_Row.model_fields)
    rows = fetch(f"SELECT {columns} FROM review_changes WHERE {OF_STUDY} ORDER BY id", ids_of(study))
    corrections = [correction.model_dump(mode="json") for correction in correction_history(study)]
    return json.dumps(
        {"format": FORMAT, "changes": list(map(dict, rows)), "corrections": corrections}
    ).encode()


def import_reviews(study: Study, data: bytes) -> int:
    """Add the changes and corrections that are not here yet, all of them or none, and count them."""
    document, manifest, added = _read(data), study.manifest, 0
    tables: dict[str, Sequence[_Row | Correction]] = {
        "review_changes": document.changes,
        "corrections": document.corrections,
    }
    rows = [row for own in tables.values() for row in own]
    labels = {row.label for row in document.corrections if row.action == "relabel"}
    is_foreign = any(row.study not in manifest.ids or row.bag not in study.bag_sizes for row in rows)
    if is_foreign or not labels <= set(manifest.outcome.classes):
        raise MilcoreError(f"These reviews are not of the study '{study.name}'. Export the study again.")
    with write_transaction() as db:
        for table, received in tables.items():
            known = {
                key for (key,) in db.execute(f"SELECT key FROM {table} WHERE {OF_STUDY}", [ids_of(study)])
            }
            for row in {row.key: row for row in received if row.key not in known}.values():
                insert(db, table, row.model_dump() | {"at": as_stored(row.at)})
                added += 1
    return added


def _read(data: bytes) -> _Document:
    with unless_damaged("The reviews in this file are damaged. Export the study again."):
        return _Document.model_validate(known_format(data, FORMAT, "The file of reviews"))


def correction_table(study: Study) -> pd.DataFrame:
    """A row per correction or undoing, oldest first."""
    rows = [
        (own.bag, own.action, own.label, own.reason, own.author, own.at.isoformat())
        for own in correction_history(study)
    ]
    return _labelled(study, pd.DataFrame(rows, columns=["case", "action", "label", "reason", "author", "at"]))


def review_table(study: Study) -> pd.DataFrame:
    """A row per reviewed case as it stands, and a further one for each further call that was judged."""
    rows = []
    for bag, review in reviews(study).items():
        if not review.summary(None):
            continue
        last, notes = review.history[-1], review.notes
        common = {
            "case": bag,
            "flagged_images": _names(study, bag, *review.flagged),
            "note": notes[0].value if len(notes) == 1 else "\n\n".join(signed(n.value, n) for n in notes),
            "last_author": last.author,
            "last_changed": last.at.isoformat(),
        }
        verdicts = [
            {"verdict": verdict.value, **_judged(study, bag, verdict.call)} for verdict in review.verdicts
        ]
        rows += [common | verdict for verdict in verdicts or [{}]]
    columns = [
        "case",
        "verdict",
        *_call_columns(study),
        "flagged_images",
        "note",
        "last_author",
        "last_changed",
    ]
    return _labelled(study, pd.DataFrame(rows, columns=columns))


def history_table(study: Study) -> pd.DataFrame:
    """A row per change, oldest first."""
    rows = [
        _change(study, bag, change) for bag, review in reviews(study).items() for change in review.history
    ]
    table = pd.DataFrame(
        rows, columns=["case", "field", "value", "image", *_call_columns(study), "author", "at"]
    )
    return _labelled(study, table.sort_values("at", kind="stable"))


def _call_columns(study: Study) -> list[str]:
    return [*_CALL_COLUMNS, "positive"] if study.manifest.classes else _CALL_COLUMNS


def _change(study: Study, bag: str, change: Change) -> dict[str, object]:
    return {
        "case": bag,
        "field": change.field,
        "value": change.value,
        "image": "" if change.image is None else _names(study, bag, change.image),
        "author": change.author,
        "at": change.at.isoformat(),
        **_judged(study, bag, change.call),
    }


def _judged(study: Study, bag: str, call: Call | None) -> dict[str, object]:
    if call is None:
        return {}
    return vars(call) | {
        "call": call.name(study.manifest.label_names),
        "positive": (call.other_view or study.manifest.label_names)[1],
        "left_out_images": _names(study, bag, *call.left_out),
        "build": "earlier" if call.earlier_build else "current",
    }


def _labelled(study: Study, table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(study=study.name, simulated=int(study.manifest.simulation is not None))


def _names(study: Study, bag: str, *images: int) -> str:
    names = study.images["name"].iloc[study.rows(bag)]
    return "; ".join(name for place, name in enumerate(names) if place in images)
