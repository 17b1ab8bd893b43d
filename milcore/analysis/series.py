"""The unit of every analysis: one method's predictions under one validation scheme."""

from collections.abc import Collection, Hashable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import cycle
from typing import Literal, TypeVar

import numpy as np
import pandas as pd

from milcore.errors import MilcoreError
from milcore.mil.methods import ALL_METHODS, METHODS, VALIDATION_TITLES, method_title, validation_title
from milcore.outcome import CLASS, RISK_PREFIX, TWO_CLASSES, Outcome
from milcore.stats.polytomous import conditional_risk
from milcore.stats.sample import Sample
from milcore.words import natural_key

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")
DEFAULT_THRESHOLD = 0.5
NOT_RECORDED = "Not recorded"


@dataclass(frozen=True, eq=False)
class Scored:
    """Cases as one method scored them under one validation: a series, in a figure or a table."""

    method: str
    validation: str
    colour: str
    rows: pd.DataFrame
    threshold: float | None = None
    """None means each row's own threshold, or 0.5 where it has none."""
    is_risk: bool = True
    """False for a score such as BI-RADS, laid on 0 to 1 in its own order. It has no calibration."""
    is_recalibrated: bool = False
    outcome: Outcome = TWO_CLASSES
    """If it has many classes, the rows hold each one's risk, and `label` and `probability` are its view."""

    @property
    def title(self) -> str:
        return series_title(self.method, self.validation)

    @cached_property
    def thresholds(self) -> np.ndarray:
        if self.threshold is None and "threshold" in self.rows:
            return pd.to_numeric(self.rows["threshold"], errors="coerce").fillna(DEFAULT_THRESHOLD).to_numpy()
        return np.full(len(self.rows), DEFAULT_THRESHOLD if self.threshold is None else self.threshold)

    @property
    def makes_calls(self) -> bool:
        """False for a score that was given no cut-off."""
        return self.is_risk or ("threshold" in self.rows and self.rows["threshold"].notna().all())

    @cached_property
    def sample(self) -> Sample:
        patients = pd.factorize(self.rows["patient"], sort=True)[0]
        return Sample.of(
            self.rows["label"], self.rows["probability"], patients=patients, threshold=self.thresholds
        )

    @property
    def counts(self) -> dict[str, object]:
        """The two columns that give a table's row its n."""
        return {"Cases": self.sample.n, "Events": self.sample.events}

    @cached_property
    def codes(self) -> np.ndarray:
        """Each case's class, by its place in the outcome."""
        return self.outcome.codes(self.rows)

    @property
    def class_counts(self) -> dict[str, int]:
        classes = self.outcome.classes
        return dict(zip(classes, np.bincount(self.codes, minlength=len(classes)).tolist(), strict=True))

    @property
    def class_risks(self) -> np.ndarray:
        """(cases, classes)"""
        return self.outcome.risks(self.rows)

    @cached_property
    def by_class(self) -> dict[str, "Scored"]:
        """Each of more than two classes against the rest."""
        if not self.outcome.has_many:
            return {}
        rows = self.rows.drop(columns="threshold", errors="ignore")
        views = {name: self.outcome.viewing([name]) for name in self.outcome.classes}
        return {
            name: replace(self, rows=view.viewed(rows), threshold=None, outcome=view)
            for name, view in views.items()
        }

    def between(self, negative: str, positive: str) -> "Scored":
        """Keep the cases of two classes, with the risk of one given that it is either."""
        rows = self.rows[self.rows[CLASS].isin([negative, positive])]
        risks = conditional_risk(*(rows[RISK_PREFIX + name].to_numpy(float) for name in (positive, negative)))
        rows = rows.assign(label=rows[CLASS].eq(positive).astype(int), probability=risks)
        return replace(self, rows=rows, outcome=TWO_CLASSES)

    def at(self, threshold: float | None) -> "Scored":
        """A score keeps its own cut-off: a threshold on risks means nothing on its scale."""
        if not self.is_risk or threshold == self.threshold:
            return self
        moved = replace(self, threshold=threshold)
        if np.array_equal(moved.thresholds, self.thresholds):
            vars(moved)["sample"] = self.sample  # With the resamples that it has had.
        return moved

    def where(self, chosen: np.ndarray | pd.Series) -> "Scored":
        return replace(self, rows=self.rows[chosen])

    def by(self, column: str) -> dict[str, "Scored"]:
        """Its parts, in natural order. Blank values form a group of their own."""
        parts = dict(iter(self.rows.groupby(self.rows[column].fillna("").astype(str), sort=False)))
        return {name or NOT_RECORDED: replace(self, rows=parts[name]) for name in natural_order(parts)}

    def samples_by(self, column: str) -> dict[str, Sample]:
        """The samples of `by(column)`, without the cost of splitting the rows."""
        codes, names = pd.factorize(self.rows[column].fillna("").astype(str))
        sorted_codes, order = codes[self.sample.rows], {name: code for code, name in enumerate(names)}
        return {
            name or NOT_RECORDED: self.sample.part(sorted_codes == order[name])
            for name in natural_order(order)
        }


def series_title(method: str, validation: str) -> str:
    return " · ".join(filter(None, (method_title(method), validation_title(validation))))


def fold_title(fold: str) -> str:
    """Leaving one centre out names its folds after the centres."""
    return f"Fold {fold}" if fold.isdigit() else fold


def values_of(predictions: pd.DataFrame, column: str) -> list[str]:
    return [value or NOT_RECORDED for value in natural_order(predictions[column].unique())]


def narrow(series: Scored, *, centres: Collection[str] = (), folds: Collection[str] = ()) -> Scored | None:
    """Keep the cases of some centres and folds, or return None if there are none. No choice keeps all."""
    keep = np.ones(len(series.rows), dtype=bool)
    for column, values in (("center", centres), ("fold", folds)):
        if values:
            keep &= series.rows[column].replace("", NOT_RECORDED).isin(values).to_numpy()
    return series if keep.all() else series.where(keep) if keep.any() else None


def natural_order(names: Iterable[str]) -> list[str]:
    """Fold 2 before fold 10, and a blank last."""
    return sorted(names, key=lambda name: (name == "", natural_key(name)))


def outcome_of(predictions: pd.DataFrame) -> Outcome:
    return predictions.attrs.get("outcome") or TWO_CLASSES


def split_series(predictions: pd.DataFrame) -> list[Scored]:
    """In the order of the papers' tables: by validation, then by method. Unknown names keep their order."""
    if predictions.empty:
        raise MilcoreError("There are no predictions to analyse. Widen the selection.")
    groups = dict(iter(predictions.groupby(["validation", "method"], sort=False)))
    validations = _known_first((validation for validation, _ in groups), VALIDATION_TITLES)
    methods = _known_first((method for _, method in groups), ALL_METHODS)
    colours, outcome = _colours(methods), outcome_of(predictions)
    return [
        Scored(method, validation, colours[method], groups[validation, method], outcome=outcome)
        for validation in validations
        for method in methods
        if (validation, method) in groups
    ]


def collected(pairs: Iterable[tuple[Key, Value]]) -> dict[Key, list[Value]]:
    """List the values of each key, such as those whom a note concerns, in the order of their appearance."""
    groups: dict[Key, list[Value]] = {}
    for key, value in pairs:
        groups.setdefault(key, []).append(value)
    return groups


def grouped(series: Iterable[Scored], attribute: Literal["method", "validation"]) -> dict[str, list[Scored]]:
    return collected((getattr(one, attribute), one) for one in series)


def _colours(methods: list[str]) -> dict[str, str]:
    """A table's own methods borrow the colours that are free, the most distinct ones first."""
    palette = [known.colour for known in METHODS.values()]
    taken = {name: ALL_METHODS[name].colour for name in methods if name in ALL_METHODS}
    free = [colour for colour in palette[::6] + palette[2:6] + palette[1:2] if colour not in taken.values()]
    spare = cycle(free or palette)
    return {name: taken.get(name) or next(spare) for name in methods}


def _known_first(names: Iterable[str], known: Iterable[str]) -> list[str]:
    present = dict.fromkeys(names)
    return list(dict.fromkeys([*(name for name in known if name in present), *present]))
