"""What a study that was trained again remembers: each round of changes, and the risks before it.

It holds them itself, so the results before and after can be told even without the earlier studies.
"""

from typing import Literal

import pandas as pd
from pydantic import BaseModel

from milcore.outcome import CLASS, Outcome
from milcore.study import layout
from milcore.study.files import damaged
from milcore.study.folder import Study
from milcore.tables.writing import csv_bytes
from milcore.words import counted, in_words


class Changes(BaseModel, frozen=True):
    """What is to differ from a study's own cohort."""

    labels: dict[str, str] = {}
    """By case, the name of its corrected outcome."""
    left_out: tuple[str, ...] = ()
    regions: dict[str, str] = {}
    """By the path of a file, its new `region` cell."""

    def __bool__(self) -> bool:
        return bool(self.labels or self.left_out or self.regions)

    @property
    def corrects(self) -> bool:
        return bool(self.labels or self.left_out)

    @property
    def description(self) -> str:
        """Such as "20 images outlined and 1 label corrected"."""
        parts = (
            (self.regions, "image", "outlined"),
            (self.labels, "label", "corrected"),
            (self.left_out, "case", "left out"),
        )
        return in_words([f"{counted(len(own), noun)} {verb}" for own, noun, verb in parts if own])


class Revision(BaseModel, frozen=True):
    """One round of training again."""

    study: str
    """The id of the study that was revised."""
    name: str
    """Its name at the time."""
    changes: Changes
    other_differences: tuple[str, ...] = ()
    """What else differed between the two trainings, though nobody asked for it."""


class _Document(BaseModel):
    format: Literal[1] = 1
    revisions: tuple[Revision, ...]


def revisions_of(study: Study) -> tuple[Revision, ...]:
    """Give the rounds that led to a study, oldest first. Most studies have none."""
    path = study.folder / layout.REVISIONS
    try:
        return _Document.model_validate_json(path.read_bytes()).revisions if path.is_file() else ()
    except (OSError, ValueError) as error:
        raise damaged(path, "it is no list of revisions") from error


def earlier_predictions(study: Study) -> list[pd.DataFrame]:
    """Give the held-out risks of the study that each of `revisions_of` revised."""
    if not (count := len(revisions_of(study))):
        return []
    name, outcome = layout.EARLIER_PREDICTIONS, study.manifest.outcome
    table = study.table(name, [*_columns(outcome), "round"])
    try:
        table = outcome.viewed(table)
    except ValueError as error:
        raise damaged(study.folder / name, "a class's risk is no number") from error
    rounds = [table[table["round"] == str(number)] for number in range(1, count + 1)]
    is_sound = table["probability"].between(0, 1).all() and table["label"].isin([0, 1]).all()
    if not is_sound or any(rows.empty for rows in rounds):
        raise damaged(study.folder / name, "a round's risks are missing, or are no risks")
    return rounds


def _columns(outcome: Outcome) -> list[str]:
    return [*layout.PREDICTION_COLUMNS, *([CLASS] if outcome.has_many else []), *outcome.risk_columns]


def all_changes(study: Study, *further: Changes) -> Changes:
    """Join its rounds and any `further` one. A label that was later left out or put back is not corrected."""
    rounds = [*(revision.changes for revision in revisions_of(study)), *further]
    left_out = tuple(bag for changes in rounds for bag in changes.left_out)
    labels = {bag: name for changes in rounds for bag, name in changes.labels.items() if bag not in left_out}
    if len(rounds) > 1:
        first, outcome = earlier_predictions(study)[0], study.manifest.outcome
        before = dict(zip(first["id"], (outcome.classes[code] for code in outcome.codes(first)), strict=True))
        labels = {bag: name for bag, name in labels.items() if name != before.get(bag)}
    regions = {path: cell for changes in rounds for path, cell in changes.regions.items()}
    return Changes(labels=labels, left_out=left_out, regions=regions)


def revision_files(earlier: Study, revision: Revision) -> dict[str, bytes]:
    """Write, by name, the files of the study that `revision` makes of the `earlier` one."""
    document = _Document(revisions=(*revisions_of(earlier), revision))
    own = earlier.predictions[_columns(earlier.manifest.outcome)].assign(round=len(document.revisions))
    table = pd.concat([*earlier_predictions(earlier), own])
    return {
        layout.REVISIONS: document.model_dump_json(indent=2).encode(),
        layout.EARLIER_PREDICTIONS: csv_bytes(table, encoding="utf-8", float_format="%.10g"),
    }
