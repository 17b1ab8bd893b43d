"""A study's reviews as one JSON document, which travels with an exported study."""

import json
from datetime import UTC
from typing import Annotated, Literal, Self

from pydantic import AwareDatetime, BaseModel, Field, Json, NonNegativeInt, TypeAdapter, model_validator

from milcore.cases.review.database import insert, read_transaction, write_transaction
from milcore.cases.review.reviews import LONGEST_NOTE, OF_STUDY, ids_of
from milcore.errors import MilcoreError
from milcore.study import Study

FORMAT = 1
_Share = Annotated[float, Field(ge=0, le=1)]
_IMAGES = TypeAdapter(Json[list[NonNegativeInt]])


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
    author: str
    at: AwareDatetime

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        needed: list[object] = []
        if self.field == "verdict":
            needed = [self.method, self.risk, *([self.validation, self.left_out] if self.build else [])]
            _IMAGES.validate_python(self.left_out or "[]")
        if None in needed or (self.field == "flag") != (self.image is not None):
            raise ValueError(f"a {self.field} is incomplete")
        if self.field == "verdict" and self.value not in ("agree", "disagree", ""):
            raise ValueError("a verdict neither agrees nor disagrees")
        return self


class _Document(BaseModel):
    format: int
    changes: list[_Row]


def export_reviews(study: Study) -> bytes:
    """Every change, under all of the study's builds. Reader studies are not part of it."""
    columns = ", ".join(_Row.model_fields)
    with read_transaction() as db:
        rows = db.execute(
            f"SELECT {columns} FROM review_changes WHERE {OF_STUDY} ORDER BY id", [ids_of(study)]
        )
        return json.dumps({"format": FORMAT, "changes": [dict(row) for row in rows]}).encode()


def import_reviews(study: Study, data: bytes) -> int:
    """Add the changes that are not here yet, all of them or none, and count them."""
    changes = _read(data)
    if any(each.study not in study.manifest.ids or each.bag not in study.bag_sizes for each in changes):
        raise MilcoreError(f"These reviews are not of the study '{study.name}'. Export the study again.")
    with write_transaction() as db:
        known = {
            key for (key,) in db.execute(f"SELECT key FROM review_changes WHERE {OF_STUDY}", [ids_of(study)])
        }
        new = {each.key: each for each in changes if each.key not in known}
        for each in new.values():
            at = each.at.astimezone(UTC).isoformat(timespec="milliseconds")
            insert(db, "review_changes", each.model_dump() | {"at": at})
    return len(new)


def _read(data: bytes) -> list[_Row]:
    try:
        document = json.loads(data)
        if document["format"] > FORMAT:
            raise MilcoreError(
                "These reviews were exported by a newer milcore. Upgrade milcore to import them."
            )
        return _Document.model_validate(document).changes
    except (ValueError, KeyError, TypeError, RecursionError):
        # The cause may quote a note.
        raise MilcoreError("The reviews in this file are damaged. Export the study again.") from None
