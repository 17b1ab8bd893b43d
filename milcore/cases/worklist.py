"""A study's cases as a list to search, filter and sort."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import expit

from milcore.cases.case import headline_method
from milcore.methods import METHODS
from milcore.stats.classification import is_positive
from milcore.study import Study, layout
from milcore.words import natural_key

# Each order's column, and whether it ascends.
ORDERS = {
    "Case": ("place", True),
    "Highest risk": ("risk", False),
    "Lowest risk": ("risk", True),
    "Largest error": ("error", False),
    "Most disagreement": ("spread", False),
    "Most images": ("images", False),
}
SEVERAL_IMAGES = (4, 6)
_MOST_CHOICES = 12


@dataclass(frozen=True)
class Query:
    """Empty fields select everything."""

    text: str = ""
    centres: tuple[str, ...] = ()
    folds: tuple[str, ...] = ()
    labels: tuple[int, ...] = ()
    errors: bool = False
    disagreements: bool = False
    values: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Allowed values of the cohort's own columns."""
    ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    reviewed: bool | None = None
    order: str = "Case"


@dataclass(frozen=True, eq=False)
class Worklist:
    study: Study
    validation: str

    @cached_property
    def cases(self) -> pd.DataFrame:
        """By bag. `risk`, `wrong` and `error` are the headline method's; `spread` is the methods' range."""
        study, headline = self.study, headline_method(self.study)
        rows = study.predictions[study.predictions["validation"] == self.validation]
        thresholds = (
            rows["threshold"] if "threshold" in rows else rows["method"].map(study.manifest.thresholds)
        )
        rows = rows[layout.PREDICTION_COLUMNS].assign(call=is_positive(rows["probability"], thresholds))
        by_bag = rows.groupby("id", sort=False)
        main = rows[rows["method"] == headline].set_index("id")
        ordered = sorted(main.index, key=natural_key)
        return main[["patient", "center", "fold", "label"]].assign(
            place=pd.Series(range(len(ordered)), ordered),
            images=study.bag_sizes,
            risk=main["probability"],
            wrong=main["call"] != main["label"].astype(bool),
            error=(main["probability"] - main["label"]).abs(),
            disagree=by_bag["call"].nunique() > 1,
            spread=by_bag["probability"].max() - by_bag["probability"].min(),
        )

    @cached_property
    def columns(self) -> pd.DataFrame:
        """The cohort's own columns, as text, in the order of `cases`."""
        return self.study.bags.set_index("bag").drop(columns=layout.BAG_COLUMNS[1:]).loc[self.cases.index]

    @cached_property
    def numbers(self) -> pd.DataFrame:
        """Those of `columns` that are better filtered by a range than by a list."""
        parsed = {name: pd.to_numeric(text, errors="coerce") for name, text in self.columns.items()}
        numeric = {
            name: values
            for name, values in parsed.items()
            if (np.isfinite(values) == (self.columns[name] != "")).all() and values.nunique() > _MOST_CHOICES
        }
        return pd.DataFrame(numeric, index=self.cases.index)

    def select(self, query: Query, reviewed: Mapping[str, object] | None = None) -> pd.DataFrame:
        cases = self.cases
        wanted = (cases["wrong"] | (not query.errors)) & (cases["disagree"] | (not query.disagreements))
        choices = [
            (cases["center"], query.centres),
            (cases["fold"], query.folds),
            (cases["label"], query.labels),
        ]
        for column, allowed in [*choices, *((self.columns[name], v) for name, v in query.values.items())]:
            if allowed:
                wanted &= column.isin(allowed)
        for name, (low, high) in query.ranges.items():
            wanted &= self.numbers[name].between(low, high)
        for word in query.text.casefold().split():
            wanted &= self._searchable.str.contains(word, regex=False)
        if query.reviewed is not None:
            wanted &= cases.index.isin(list(reviewed or ())) == query.reviewed
        key, ascending = ORDERS[query.order]
        return cases[wanted].sort_values(key, ascending=ascending, kind="stable")

    @cached_property
    def telling_case(self) -> str:
        """A first case that shows what the app is for: a positive one of several images that the model got
        right, whose images differ in probability and whose attention falls on the suspicious ones."""
        study = self.study
        sample = study.scores(self.cases.index[0], self.validation)
        attending = METHODS[(sample.attention_methods or study.methods)[0]].head
        probability = expit(study.output(self.validation, sample.image_head).image_logits.astype(float)).mean(
            0
        )
        attention = np.exp(study.output(self.validation, attending).log_weights.astype(float)).mean(0)
        by_bag = pd.DataFrame({"alone": probability, "weighted": probability * attention}).groupby(
            study.images["bag"].to_numpy()
        )
        contrast = by_bag["alone"].max() - by_bag["alone"].min()
        lift = by_bag["weighted"].sum() - by_bag["alone"].mean()
        ranking = pd.DataFrame(
            {
                "one image": self.cases["images"] == 1,
                "negative or wrong": (self.cases["label"] == 0) | self.cases["wrong"],
                "awkward size": ~self.cases["images"].between(*SEVERAL_IMAGES),
                "dull": -(contrast + lift + self.cases["risk"]),
            }
        )
        return ranking.sort_values(list(ranking)).index[0]

    @cached_property
    def _searchable(self) -> pd.Series:
        fields = [self.cases["patient"], self.cases["center"], *(text for _, text in self.columns.items())]
        return self.cases.index.to_series().str.cat(fields, sep="\n").str.casefold()
