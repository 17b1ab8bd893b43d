"""The outlines that users drew, filed by fingerprint, so that every study of a picture has its outline."""

import json
import secrets
from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

from pydantic import AwareDatetime, BaseModel, TypeAdapter, model_validator

from milcore.cases.review.database import as_stored, fetch, insert, next_time, write_transaction
from milcore.errors import MilcoreError, known_format, unless_damaged
from milcore.imaging.outlines import Outline, read_cell

FORMAT = 1


@dataclass(frozen=True)
class Drawn:
    """What stands on one picture."""

    key: str
    """Of the latest change."""
    at: str
    outline: Outline | None
    """None once it has been deleted."""
    earlier: frozenset[Outline]


class _Row(BaseModel):
    """A row of `outlines`."""

    key: str
    picture: str
    outline: str
    at: AwareDatetime

    @model_validator(mode="after")
    def _is_boxes_on_one_frame(self) -> Self:
        try:
            outline = read_cell(self.outline)[None]
            if outline == Outline(outline.boxes, size=outline.size) and outline.size:
                outline.region(())
                return self
        except (MilcoreError, KeyError):
            pass
        raise ValueError("it is no drawn outline")


def drawn_outlines() -> dict[str, Drawn]:
    """Load them by picture, in the order in which they were first drawn on."""
    found: dict[str, Drawn] = {}
    for row in fetch("SELECT * FROM outlines ORDER BY at, id"):
        last = found.get(row["picture"])
        earlier = frozenset(filter(None, [*last.earlier, last.outline] if last else []))
        found[row["picture"]] = Drawn(row["key"], row["at"], read_cell(row["outline"]).get(None), earlier)
    return found


def save_outline(picture: str, outline: Outline | None, *, replaces: str | None) -> str | None:
    """Store or delete an outline, and give the key that now stands. `replaces` is the one that was seen."""
    text, key = str(outline or ""), secrets.token_hex(8)
    with write_transaction() as db:
        query = "SELECT key, outline FROM outlines WHERE picture = ? ORDER BY at DESC, id DESC"
        latest, standing = db.execute(query, [picture]).fetchone() or (None, "")
        if standing == text:
            return latest
        if latest != replaces:
            raise MilcoreError(
                "This image was outlined in another window meanwhile, and that outline was kept. Draw again "
                "to replace it."
            )
        at = next_time(db, "outlines WHERE picture = ?", picture)
        insert(db, "outlines", {"key": key, "picture": picture, "outline": text, "at": at})
    return key


def export_outlines(pictures: Collection[str]) -> bytes | None:
    """Write those that stand on the pictures, if any do."""
    rows = [
        {"key": drawn.key, "picture": picture, "outline": str(drawn.outline), "at": drawn.at}
        for picture, drawn in drawn_outlines().items()
        if drawn.outline and picture in pictures
    ]
    return json.dumps({"format": FORMAT, "outlines": rows}).encode() if rows else None


def read_outlines(data: bytes, pictures: Collection[str]) -> list[dict[str, object]]:
    """Check an exported file, and give the rows that `add_outlines` takes."""
    with unless_damaged("The outlines in this file are damaged. Export the study again."):
        document = known_format(data, FORMAT, "The file of outlines")
        rows = TypeAdapter(list[_Row]).validate_python(document["outlines"])
    if any(row.picture not in pictures for row in rows):
        raise MilcoreError("These outlines are not of the study's images. Export the study again.")
    return [row.model_dump() | {"at": as_stored(row.at)} for row in rows]


def add_outlines(rows: list[dict[str, object]]) -> int:
    """Add those on pictures that nobody here has drawn on, and count the ones that differ from what stays."""
    with write_transaction() as db:
        here = dict(db.execute("SELECT picture, outline FROM outlines ORDER BY at, id").fetchall())
        for row in rows:
            if row["picture"] not in here:
                insert(db, "outlines", row)
    return sum(here.get(row["picture"], row["outline"]) != row["outline"] for row in rows)
