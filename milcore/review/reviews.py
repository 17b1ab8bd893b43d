"""What clinicians made of cohort cases. Only changes are stored; a case's review is their sum."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

import pandas as pd

from milcore.errors import MilcoreError
from milcore.review.database import now, reading, writing
from milcore.study import Study

Verdict = Literal["agree", "disagree"]
Field = Literal["verdict", "note", "flag"]
LONGEST_NOTE = 10_000


@dataclass(frozen=True)
class Change:
    field: Field
    value: str
    """Empty when a verdict, note or flag is withdrawn."""
    image: int | None
    method: str | None
    risk: float | None
    author: str
    at: datetime


@dataclass(frozen=True)
class Review:
    history: tuple[Change, ...] = ()
    """Oldest first."""

    def latest(self, field: Field) -> Change | None:
        """The change that is in force, if there is one."""
        last = next((change for change in reversed(self.history) if change.field == field), None)
        return last if last and last.value else None

    @property
    def verdict(self) -> str | None:
        return change.value if (change := self.latest("verdict")) else None

    @property
    def note(self) -> str:
        return change.value if (change := self.latest("note")) else ""

    @property
    def flagged(self) -> tuple[int, ...]:
        """The flagged images' places in the bag, from 0."""
        states = {change.image: change.value for change in self.history if change.image is not None}
        return tuple(sorted(image for image, value in states.items() if value))

    @property
    def status(self) -> str:
        """For the worklist, such as "Disagree, flagged, note". Empty if nothing is recorded."""
        parts = (self.verdict, "flagged" if self.flagged else "", "note" if self.note else "")
        return ", ".join(filter(None, parts)).capitalize()


def reviews(study: Study) -> dict[str, Review]:
    """By bag, for every case with a history."""
    return _load("study = ?", study.manifest.id)


def review(study: Study, bag: str) -> Review:
    return _load("study = ? AND bag = ?", study.manifest.id, bag).get(bag, Review())


def set_verdict(
    study: Study, bag: str, verdict: Verdict | None, *, method: str, risk: float, author: str = ""
) -> None:
    """`method` and `risk` say what the reviewer agreed or disagreed with."""
    _append(study, bag, author, [("verdict", verdict or "", None, method, risk)])


def set_note(study: Study, bag: str, note: str, *, author: str = "") -> None:
    if len(note) > LONGEST_NOTE:
        raise MilcoreError(f"The note was not saved: shorten it to {LONGEST_NOTE:,} characters.")
    _append(study, bag, author, [("note", note.strip(), None, None, None)])


def set_flags(study: Study, bag: str, flags: dict[int, bool], *, author: str = "") -> None:
    """Flag or unflag images by their place in the bag, from 0. The others stay as they are."""
    rows = study.rows(bag)
    if strays := [image for image in flags if not 0 <= image < rows.stop - rows.start]:
        raise MilcoreError(f"Case '{bag}' has no image {strays[0] + 1}. Choose one from its filmstrip.")
    changes = [("flag", "flagged" if on else "", int(image), None, None) for image, on in flags.items()]
    _append(study, bag, author, changes)


def review_table(study: Study) -> pd.DataFrame:
    """A row per reviewed case, as it stands."""
    rows = []
    for bag, each in reviews(study).items():
        verdict, last = each.latest("verdict"), each.history[-1]
        judged = (verdict.value, verdict.method, verdict.risk) if verdict else (None, None, None)
        flagged = "; ".join(_image_name(study, bag, image) for image in each.flagged)
        if each.status:
            rows.append((bag, *judged, flagged, each.note, last.author, last.at.isoformat()))
    columns = ["case", "verdict", "method", "risk", "flagged_images", "note", "last_author", "last_changed"]
    return _labelled(study, pd.DataFrame(rows, columns=columns))


def history_table(study: Study) -> pd.DataFrame:
    """A row per change, oldest first."""
    rows = []
    for bag, each in reviews(study).items():
        for change in each.history:
            what = (change.field, change.value, _image_name(study, bag, change.image))
            rows.append((bag, *what, change.method, change.risk, change.author, change.at.isoformat()))
    table = pd.DataFrame(rows, columns=["case", "field", "value", "image", "method", "risk", "author", "at"])
    return _labelled(study, table.sort_values("at", kind="stable"))


def _labelled(study: Study, table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(study=study.name, simulated=int(study.manifest.simulation is not None))


def _image_name(study: Study, bag: str, image: int | None) -> str:
    return "" if image is None else str(study.images["name"].iloc[study.rows(bag).start + image])


def _load(condition: str, *values: str) -> dict[str, Review]:
    with reading() as db:
        rows = db.execute(
            "SELECT bag, field, value, image, method, risk, author, at FROM review_changes "
            f"WHERE {condition} ORDER BY id",
            values,
        ).fetchall()
    histories = defaultdict(list)
    for bag, field, value, image, method, risk, author, at in rows:
        histories[bag].append(Change(field, value, image, method, risk, author, datetime.fromisoformat(at)))
    return {bag: Review(tuple(history)) for bag, history in histories.items()}


def _append(study: Study, bag: str, author: str, changes: Iterable[tuple[object, ...]]) -> None:
    study.rows(bag)  # Refuses an unknown case.
    with writing() as db:
        db.executemany(
            "INSERT INTO review_changes (study, bag, field, value, image, method, risk, author, at) "
            "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            [(study.manifest.id, bag, *change, author.strip(), now()) for change in changes],
        )
