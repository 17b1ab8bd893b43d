"""A reviewer's corrections to a study's cohort. They change no result until the study is trained again."""

import secrets
from typing import Annotated, Literal

from pydantic import AwareDatetime, BaseModel, Field

from milcore.cases.review.database import fetch, insert, next_time, write_transaction
from milcore.cases.review.reviews import OF_STUDY, ids_of
from milcore.errors import MilcoreError
from milcore.study import Study
from milcore.words import listing

LONGEST_REASON = 500
Action = Literal["relabel", "leave-out", "undo"]


class Correction(BaseModel, frozen=True):
    """A row of `corrections`. A case's latest one stands."""

    key: str
    study: str
    bag: str
    action: Action
    label: str
    """The name of the outcome that a case is relabelled as."""
    reason: Annotated[str, Field(max_length=LONGEST_REASON)]
    author: str
    at: AwareDatetime

    @property
    def summary(self) -> str:
        return {"relabel": f"Corrected to {self.label}", "leave-out": "Left out", "undo": "Undone"}[
            self.action
        ]


def correction_history(study: Study) -> list[Correction]:
    """List every correction and undoing, oldest first."""
    rows = fetch(f"SELECT * FROM corrections WHERE {OF_STUDY} ORDER BY at, id", ids_of(study))
    return [Correction(**row) for row in rows]


def corrections(study: Study) -> dict[str, Correction]:
    """Give those that stand, by case."""
    latest = {correction.bag: correction for correction in correction_history(study)}
    return {bag: own for bag, own in latest.items() if own.action != "undo" and bag in study.bag_sizes}


def label_of(study: Study, bag: str) -> str:
    study.rows(bag)  # Refuses an unknown case.
    outcome = study.manifest.outcome
    return outcome.classes[outcome.codes(study.bags[study.bags["bag"] == bag])[0]]


def other_labels(study: Study, bag: str) -> list[str]:
    own = label_of(study, bag)
    return [name for name in study.manifest.outcome.classes if name != own]


def relabel(study: Study, bag: str, label: str, reason: str, *, author: str = "") -> None:
    if label not in (others := other_labels(study, bag)):
        raise MilcoreError(f"Case '{bag}' can be corrected to {listing(others, last='or')}.")
    _append(study, bag, "relabel", label, reason, author)


def leave_out(study: Study, bag: str, reason: str, *, author: str = "") -> None:
    _append(study, bag, "leave-out", "", reason, author)


def undo(study: Study, bag: str, *, author: str = "") -> None:
    if bag in corrections(study):
        _append(study, bag, "undo", "", "", author)


def _append(study: Study, bag: str, action: Action, label: str, reason: str, author: str) -> None:
    study.rows(bag)  # Refuses an unknown case.
    if action != "undo" and not 0 < len(reason.strip()) <= LONGEST_REASON:
        raise MilcoreError(f"Give the reason, in up to {LONGEST_REASON} characters.")
    last = corrections(study).get(bag)
    if last and (last.action, last.label, last.reason) == (action, label, reason.strip()):
        return  # The second half of a double click.
    with write_transaction() as db:
        at = next_time(db, f"corrections WHERE {OF_STUDY} AND bag = ?", ids_of(study), bag)
        origin = {"key": secrets.token_hex(8), "study": study.manifest.id, "author": author.strip(), "at": at}
        insert(
            db,
            "corrections",
            origin | {"bag": bag, "action": action, "label": label, "reason": reason.strip()},
        )
