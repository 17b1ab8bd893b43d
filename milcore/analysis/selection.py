"""What is being looked at, its address, and the predictions and cases that follow from it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from urllib.parse import urlencode

import numpy as np
import pandas as pd

from milcore.analysis.percent import format_risk
from milcore.analysis.series import NOT_RECORDED, Series, natural_order
from milcore.mil.methods import ALL_METHODS, VALIDATION_TITLES, method_title, validation_title
from milcore.stats.classification import is_positive
from milcore.stats.recalibration import KIND_TITLES, Kind
from milcore.words import in_words

_CONTRAST = ("instance-mean", "instance-max", "gated-uncertainty")
_NEAR_TWINS = ("mil-mean", "mil-max", "abmil", "gated")


@dataclass(frozen=True)
class Selection:
    """What is being looked at. Whatever is empty or None is left to the page's default."""

    study: str = ""
    validation: str = ""
    method: str = ""
    """With `validation`, the risks in charge where only one set is: a case's, or those behind a count."""
    validations: tuple[str, ...] = ()
    methods: tuple[str, ...] = ()
    """With `validations`, the risks that an analysis page sets side by side."""
    centres: tuple[str, ...] = ()
    folds: tuple[str, ...] = ()
    recalibration: Kind | None = None
    """Cross-fitted on the selected cases. A saved one, for new cases, is another thing."""
    threshold: float | None = None
    """None stands for the thresholds that came with the risks."""

    @classmethod
    def from_address(cls, query: Mapping[str, Sequence[str]]) -> "Selection":
        """From a query as `urllib.parse.parse_qs` gives it. Names are not checked against any study."""

        def last(key: str) -> str:
            return query[key][-1] if query.get(key) else ""

        def names(key: str, titles: Mapping[str, str]) -> tuple[str, ...]:
            by_title = {title: name for name, title in titles.items()}
            return tuple(by_title.get(title, title) for title in query.get(key, ()) if title)

        numbers = {title.removeprefix("Fold ") for title in query.get("folds", ())}
        percent = pd.to_numeric(last("threshold"), errors="coerce")
        return cls(
            study=last("study"),
            validation=last("scheme"),
            method=last("method"),
            validations=names("validations", VALIDATION_TITLES),
            methods=names("methods", {name: method_title(name) for name in ALL_METHODS}),
            centres=names("centres", {}),
            folds=names("folds", {number: fold_title(number) for number in numbers}),
            recalibration=next((kind for kind, title in KIND_TITLES.items() if title == last("risks")), None),
            threshold=float(percent) / 100 if 0 < percent < 100 else None,
        )

    @property
    def query(self) -> dict[str, list[str]]:
        """The lists hold titles, as the controls that are bound to them write them."""
        values = {
            "study": [self.study],
            "scheme": [self.validation],
            "method": [self.method],
            "validations": [validation_title(name) for name in self.validations],
            "methods": [method_title(name) for name in self.methods],
            "centres": list(self.centres),
            "folds": [fold_title(name) for name in self.folds],
            "risks": [KIND_TITLES[self.recalibration]] if self.recalibration else [],
            "threshold": [] if self.threshold is None else [f"{100 * self.threshold:.10g}"],
        }
        return {key: each for key, each in values.items() if any(each)}

    def address(self, page: str = "", **more: str) -> str:
        """A link from any page to `page`, such as "calibration". The front page shows a `case`."""
        return f"./{page}?{urlencode(self.query | more, doseq=True)}"

    @property
    def restriction(self) -> str:
        """The chosen centres and folds, in words. Empty if all cases are kept."""
        return in_words([*self.centres, *map(fold_title, self.folds)])


def choices(predictions: pd.DataFrame, column: str) -> list[str]:
    return [value or NOT_RECORDED for value in natural_order(predictions[column].unique())]


def fold_title(fold: str) -> str:
    """Leaving one centre out names its folds after the centres."""
    return f"Fold {fold}" if fold.isdigit() else fold


def opening_methods(methods: Collection[str]) -> list[str]:
    """Those that a page opens on: the paper's contrast, and any that is not one of its seven."""
    if len(methods) <= len(_CONTRAST) + 1 or len(set(methods) & set(_CONTRAST)) < 2:
        return list(methods)
    return [name for name in methods if name not in _NEAR_TWINS]


def narrow(
    series: Sequence[Series], *, centres: Collection[str] = (), folds: Collection[str] = ()
) -> list[Series]:
    """An empty choice keeps all. A validation that has none of the chosen folds is left out."""
    narrowed = []
    for each in series:
        keep = _among(each, "center", centres) & _among(each, "fold", folds)
        if keep.any():
            narrowed.append(each if keep.all() else each.where(keep))
    return narrowed


def _among(series: Series, column: str, values: Collection[str]) -> np.ndarray:
    if not values:
        return np.ones(len(series.rows), dtype=bool)
    return series.rows[column].isin([*values, ""] if NOT_RECORDED in values else values).to_numpy()


def in_cell(series: Series, *, event: bool, called_positive: bool) -> Series:
    """The cases in one cell of the confusion matrix."""
    called = is_positive(series.rows["probability"], series.thresholds)
    return series.where((series.rows["label"] == event) & (called == called_positive))


def case_table(series: Series, label_names: tuple[str, str]) -> pd.DataFrame:
    """The most surprising cases first: those whose risk was furthest from their outcome."""
    rows = series.rows
    table = pd.DataFrame(
        {
            "Case": rows["id"],
            "Centre": rows["center"],
            "Outcome": np.array(label_names)[rows["label"]],
            "Risk": list(map(format_risk, rows["probability"], series.thresholds)),
        }
    ).iloc[np.argsort(-(rows["probability"] - rows["label"]).abs().to_numpy(), kind="stable")]
    table = table if series.is_risk else table.drop(columns="Risk")
    return table if table["Centre"].ne("").any() else table.drop(columns="Centre")
