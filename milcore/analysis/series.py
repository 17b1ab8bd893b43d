"""The unit of every analysis: one method's predictions under one validation scheme."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from milcore.errors import MilcoreError
from milcore.methods import METHODS, VALIDATION_TITLES, method_title, validation_title
from milcore.stats.sample import Sample

DEFAULT_THRESHOLD = 0.5
NOT_RECORDED = "Not recorded"


@dataclass(frozen=True, eq=False)
class Series:
    method: str
    validation: str
    rows: pd.DataFrame
    threshold: float | None = None
    """None means each row's own threshold, or 0.5 where it has none."""

    @property
    def title(self) -> str:
        return series_title(self.method, self.validation)

    @cached_property
    def thresholds(self) -> np.ndarray:
        if self.threshold is None and "threshold" in self.rows:
            return pd.to_numeric(self.rows["threshold"], errors="coerce").fillna(DEFAULT_THRESHOLD).to_numpy()
        return np.full(len(self.rows), DEFAULT_THRESHOLD if self.threshold is None else self.threshold)

    @cached_property
    def sample(self) -> Sample:
        patients = pd.factorize(self.rows["patient"], sort=True)[0]
        return Sample.of(
            self.rows["label"], self.rows["probability"], patients=patients, threshold=self.thresholds
        )

    def at(self, threshold: float | None) -> "Series":
        return replace(self, threshold=threshold)

    def where(self, chosen: np.ndarray | pd.Series) -> "Series":
        return replace(self, rows=self.rows[chosen])

    def by(self, column: str) -> dict[str, "Series"]:
        """Its parts, in natural order. Blank values form a group of their own."""
        parts = dict(iter(self.rows.groupby(self.rows[column].fillna("").astype(str), sort=False)))
        return {name or NOT_RECORDED: replace(self, rows=parts[name]) for name in natural_order(parts)}


def series_title(method: str, validation: str) -> str:
    return " · ".join(filter(None, (method_title(method), validation_title(validation))))


def natural_order(names: Iterable[str]) -> list[str]:
    """Fold 2 before fold 10, and a blank last."""

    def key(name: str) -> tuple[bool, list[str | int]]:
        pieces = re.split(r"([0-9]+)", name.casefold())
        return name == "", [int(piece) if place % 2 else piece for place, piece in enumerate(pieces)]

    return sorted(names, key=key)


def split_series(predictions: pd.DataFrame) -> list[Series]:
    """In the order of the papers' tables: by validation, then by method. Unknown names keep their order."""
    if predictions.empty:
        raise MilcoreError("There are no predictions to analyse. Widen the selection.")
    groups = dict(iter(predictions.groupby(["validation", "method"], sort=False)))
    validations = _known_first((validation for validation, _ in groups), VALIDATION_TITLES)
    methods = _known_first((method for _, method in groups), METHODS)
    return [
        Series(method, validation, groups[validation, method])
        for validation in validations
        for method in methods
        if (validation, method) in groups
    ]


def _known_first(names: Iterable[str], known: Iterable[str]) -> list[str]:
    present = dict.fromkeys(names)
    return list(dict.fromkeys([*(name for name in known if name in present), *present]))
