"""The predictions that follow from a selection. Every section starts from these."""

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from milcore.analysis.blocks import About
from milcore.analysis.comparators import default_scores, existing_score, refused_scores, score_series
from milcore.analysis.evaluation import Evaluation, Summary, evaluate_series
from milcore.analysis.grouping import groups_of, usual_subgroups
from milcore.analysis.percent import format_threshold
from milcore.analysis.prediction_set import PredictionSet
from milcore.analysis.recalibration import CROSS_FITTING_NOTE, cross_fitted
from milcore.analysis.selection import Selection
from milcore.analysis.series import Scored, fold_title, grouped, narrow
from milcore.errors import MilcoreError
from milcore.mil.clinical.scores import Score
from milcore.mil.methods import METHODS, headline_method, method_title
from milcore.stats.bootstrap import check_resamples
from milcore.stats.estimate import UndefinedError
from milcore.stats.recalibration import KIND_TITLES
from milcore.study.thresholds import cohort_thresholds, usual_recalibration
from milcore.words import in_words, listing

T = TypeVar("T")
ACTING_THRESHOLDS = np.arange(1, 100) / 100
_CONTRAST = ("instance-mean", "instance-max", "gated-uncertainty")
_NEAR_TWINS = ("mil-mean", "mil-max", "abmil", "gated")


@dataclass(frozen=True, eq=False)
class Selected:
    """A dataset under a selection. It holds no choice of its own, so no two of its readers can differ."""

    dataset: PredictionSet
    """It takes the selection's view here, so nothing that follows need know of more than two classes."""
    selection: Selection

    def __post_init__(self) -> None:
        selection, act_at = self.selection, self.selection.act_at
        object.__setattr__(self, "dataset", self.dataset.viewing(selection.positive))
        check_resamples(selection.resamples)
        if act_at is not None and not np.isclose(act_at, ACTING_THRESHOLDS).any():
            raise MilcoreError(
                f"The risk to act at is {act_at:g}. Give a fraction from 0.01 to 0.99, in steps of 0.01."
            )
        known = [*self.dataset.options["methods"], *self.score_titles]
        if selection.lead and selection.lead not in known:
            raise MilcoreError(
                f"{self.dataset.name} has no method '{selection.lead}'. Choose from {', '.join(known)}."
            )

    def cached(self, function: Callable[..., T], *arguments: Hashable, **options: Hashable) -> T:
        return self.dataset.cached(function, *arguments, **options)

    # The sets of risks, from the most to the fewest

    @cached_property
    def raw(self) -> list[Scored]:
        """Every method and score, on the chosen cases, before any recalibration or threshold."""
        selection, found = self.selection, []
        for validation, members in grouped(self.dataset.series, "validation").items():
            if validation not in (selection.validations or [validation]):
                continue
            for number, score in enumerate(self.scores):
                with suppress(UndefinedError):
                    members.append(self.cached(score_series, members[0], score, number=number))
            for series in members:
                kept = self.cached(narrow, series, centres=selection.centres, folds=selection.folds)
                for column, group in selection.subgroup:
                    kept = kept and self.split(kept, column).get(group)
                found += [kept] if kept else []
        if not any(series.is_risk for series in found):
            raise MilcoreError("No case matches this selection. Clear its centres, folds or subgroup.")
        return found

    @cached_property
    def every(self) -> list[Scored]:
        """`raw`, recalibrated and at its threshold."""
        return [self.cached(Scored.at, series, self.threshold) for series in self._recalibrated[0]]

    @cached_property
    def offered(self) -> list[Scored]:
        """Of `every`, the chosen methods and the scores."""
        return [series for series in self.every if series.method in self._methods]

    @cached_property
    def _methods(self) -> list[str]:
        chosen = self.selection.methods
        wanted = {*chosen, *(score.title for score in self.scores)}
        offered = [series for series in self._recalibrated[0] if not chosen or series.method in wanted]
        if not any(series.is_risk for series in offered):
            raise MilcoreError("The chosen methods have no risks for these cases. Choose others.")
        return list(grouped(offered, "method"))

    @cached_property
    def series(self) -> list[Scored]:
        """Of `offered`, those that stand side by side: by default, the main ones and the lead."""
        selection = self.selection
        folded = () if selection.methods or selection.all_methods else folded_methods(self.dataset)
        return [s for s in self.offered if s.method not in folded or s.method == self.lead]

    @property
    def risks(self) -> list[Scored]:
        """`series` without the scores that are no probabilities."""
        return [series for series in self.series if series.is_risk]

    @cached_property
    def lead(self) -> str:
        methods = self._methods
        asked = self.score_titles.get(self.selection.lead, self.selection.lead)
        for wanted in (asked, self.dataset.recipe.lead_method):
            if wanted in methods:
                return wanted
        if set(methods) & set(METHODS):
            return headline_method(methods)
        return "combined" if "combined" in methods else methods[0]

    def leads(self, among: Sequence[Scored]) -> list[Scored]:
        """Pick one for each validation: the lead method, or the first where that is absent."""
        return [
            min(members, key=lambda series: series.method != self.lead)
            for members in grouped(among, "validation").values()
        ]

    @property
    def first(self) -> Scored:
        """The lead's risks under the first validation, for a question that takes only one series."""
        return self.leads(self.risks)[0]

    @property
    def first_raw(self) -> Scored:
        """`first`, before any recalibration or threshold."""
        return next(series for series in self.raw if series.title == self.first.title)

    @cached_property
    def _recalibrated(self) -> tuple[list[Scored], list[str]]:
        """With the reasons why some could not be."""
        if (kind := self.selection.recalibration) is None:
            return self.raw, []
        done, failures = [], []
        for series in self.raw:
            try:
                done.append(self.cached(cross_fitted, series, kind))
            except UndefinedError as error:
                failures.append(f"{series.title} is left out. {error}")
        if not any(series.is_risk for series in done):
            raise MilcoreError(f"{failures[0]} Set Risks to Raw, or select more cases.")
        return done, failures

    # The cases

    @cached_property
    def cases(self) -> Scored:
        """Every case that any of the selected methods scored, once, to be counted."""
        return self.cached(_distinct_cases, *self.series)

    @cached_property
    def splits(self) -> tuple[str, ...]:
        chosen = self.selection.splits
        return self.cached(usual_subgroups, self.dataset) if chosen is None else chosen

    def split(self, series: Scored, column: str) -> dict[str, Scored]:
        """Split into a column's groups. They are those of the whole dataset, whatever else is selected."""
        return self.cached(_split, self.dataset, series, column, dict(self.selection.cuts).get(column, ""))

    def named_split(self, series: Scored, column: str) -> dict[str, Scored]:
        """`split`, with the groups under the dictionary's names."""
        entry, parts = self.dataset.dictionary[column], self.split(series, column)
        # A code may be named like a group that has no name of its own, such as "Not recorded".
        names = {group: entry.value(group) for group in parts}
        uses = Counter(names.values())
        return {
            f"{name} ({group})" if uses[name] > 1 and name != group else name: parts[group]
            for group, name in names.items()
        }

    # The choices, with the data's defaults filled in

    @cached_property
    def scores(self) -> list[Score]:
        chosen, cutoffs = self.selection.scores, dict(self.selection.cutoffs)
        columns = self.cached(default_scores, self.dataset) if chosen is None else chosen
        return [self.cached(existing_score, self.dataset, name, cutoffs.get(name)) for name in columns]

    @cached_property
    def score_titles(self) -> dict[str, str]:
        """By what an address calls each score, the `method` of its series."""
        return {score.key: score.title for score in self.scores}

    def key(self, method: str) -> str:
        """Name a series' method for an address or a program, on which no label may have a bearing."""
        return next((key for key, title in self.score_titles.items() if title == method), method)

    @property
    def summary(self) -> Summary:
        return self.selection.summary or self.dataset.summary

    @cached_property
    def saved_threshold(self) -> float | None:
        """The lowest of the lead's thresholds for triage. A cross-fitted recalibration has none."""
        study = self.dataset.study
        saved = study and not self.selection.recalibration and cohort_thresholds(study, self.lead)
        return saved.lowest if saved else None

    @property
    def threshold(self) -> float | None:
        """None stands for the thresholds that came with the risks."""
        return self.saved_threshold if self.selection.threshold is None else self.selection.threshold

    @cached_property
    def act_at(self) -> float:
        """By default the prevalence. Far from it a model may decide nothing, so no fixed one would do."""
        return self.selection.act_at or nearest_acting_risk(self.cases.rows["label"].mean())

    def evaluate(self, series: Scored, measures: Sequence[str], **options: Any) -> Evaluation:
        """Measure as the selection says, unless `options` say otherwise."""
        chosen: dict[str, Any] = {"summary": self.summary, "intervals": self.selection.intervals}
        chosen |= {"smoother": self.selection.smoother, "resamples": self.selection.resamples, **options}
        return self.cached(evaluate_series, series, measures=tuple(measures), **chosen)

    # In words

    @property
    def restriction(self) -> str:
        """The chosen centres, folds and subgroup. Empty if all cases are kept."""
        selection = self.selection
        entries = ((self.dataset.dictionary[column], group) for column, group in selection.subgroup)
        groups = (f"{entry.title} “{entry.value(group)}”" for entry, group in entries)
        return in_words([*selection.centres, *map(fold_title, selection.folds), *groups])

    @property
    def notices(self) -> Iterator[str]:
        """What the selection did to the risks."""
        if self.dataset.outcome.has_many:
            yield self.dataset.outcome.in_words
        if self.restriction:
            yield f"The analysis was restricted to {self.restriction}."
        if kind := self.selection.recalibration:
            yield f"All risks are recalibrated ({KIND_TITLES[kind].lower()}). {CROSS_FITTING_NOTE}"
        yield from self.omissions

    @property
    def omissions(self) -> Iterator[str]:
        """Why a method or score is not where it was asked for."""
        yield from self._recalibrated[1]
        yield from self.cached(refused_scores, self.dataset, only_defaults=True).values()
        if self.lead in [score.title for score in self.scores]:
            yield f"{self.lead} is an existing score, so a method leads instead wherever a model is needed."
        present = grouped(self.raw, "method")
        if absent := [score.title for score in self.scores if score.title not in present]:
            yield f"None of the selected cases has a value of {in_words(absent, last='or')}."

    @property
    def threshold_phrase(self) -> str:
        thresholds = np.unique(np.concatenate([series.thresholds for series in self.risks]))
        study = self.dataset.study
        if self.selection.threshold is None and self.saved_threshold:
            raw = " before recalibration" if study and usual_recalibration(study, self.lead) else ""
            whose = f"the triage threshold of {method_title(self.lead)}{raw}"
            return f"{format_threshold(self.saved_threshold)}, {whose}"
        is_tuned = study and study.has_own_view and study.manifest.recipe.threshold == "youden"
        if self.selection.threshold is None and study and is_tuned:
            where = "in the development data" if study.manifest.trained_on else "on each fold's tuning cases"
            return f"the threshold that maximised Youden's index {where}"
        return format_threshold(thresholds[0]) if len(thresholds) == 1 else "each risk's stored threshold"

    @property
    def at_threshold(self) -> str:
        """The opening of a sentence on sensitivity and specificity."""
        phrase, study = self.threshold_phrase, self.dataset.study
        is_saved = self.selection.threshold is None and self.saved_threshold
        if is_saved and study and not study.manifest.trained_on:
            phrase += " (chosen on these same cases, so the result was optimistic)"
        return f"At a threshold of {phrase}" if phrase.endswith("%") else f"At {phrase}"

    def pooled(self, subject: str) -> str:
        """Say of a subject that it pools the folds, wherever other figures are means over them."""
        if self.summary == self.dataset.summary == "pooled":
            return subject
        return f"{subject}, pooled over folds" if subject else "Pooled over folds"

    def summarised(self, series: Scored) -> str:
        """Name a series as the subject of what `evaluate` measured, which may be a mean over folds."""
        return self.pooled(series.title) if self.summary == "pooled" else f"{series.title}, mean over folds"

    def without_scores(self, lacking: str) -> list[str]:
        """Name the scores that are no probabilities, and so have no such thing as `lacking`."""
        scores = list(dict.fromkeys(series.method for series in self.series if not series.is_risk))
        note = f"Left out: {listing(scores)}. A score that is no probability has no {lacking}."
        return [note] if scores else []

    def context(self, about: About) -> About:
        """Add to what a table is `about` whatever the selection did to it."""
        kind = self.selection.recalibration
        return {
            "analysed": self.dataset.name,
            "selection": self.restriction or "all cases",
            "recalibration": f"{kind}, cross-fitted" if kind else "none",
            "positive": self.dataset.label_names[1] if self.dataset.outcome.has_many else None,
            "data": "simulated" if self.dataset.simulated else None,
            **about,
        }

    def scope(self, about: About) -> str:
        """Put into words, for a caption, those parts of the `context` that differ from the usual."""
        kind, has_view = self.selection.recalibration, self.dataset.outcome.has_many
        sentences = {
            "positive": has_view and f"The positive outcome was “{self.dataset.label_names[1]}”.",
            "selection": self.restriction and f"Cases were restricted to {self.restriction}.",
            "recalibration": kind and f"Risks were recalibrated ({KIND_TITLES[kind].lower()}, cross-fitted).",
        }
        return " ".join(text for name, text in sentences.items() if text and name not in about)


def folded_methods(dataset: PredictionSet) -> Collection[str]:
    """Return those that are shown only when asked for, which leaves the contrast of Geysels et al."""
    methods = dataset.options["methods"]
    if len(methods) <= len(_CONTRAST) + 1 or len(set(methods) & set(_CONTRAST)) < 2:
        return ()
    return [name for name in methods if name in _NEAR_TWINS]


def nearest_acting_risk(risk: float) -> float:
    return float(ACTING_THRESHOLDS[abs(ACTING_THRESHOLDS - risk).argmin()])


def _distinct_cases(*series: Scored) -> Scored:
    rows = pd.concat([one.rows for one in series]).drop_duplicates(["id", "patient", "label"])
    return Scored("", "", series[0].colour, rows, outcome=series[0].outcome)


def _split(dataset: PredictionSet, series: Scored, column: str, cuts: str) -> dict[str, Scored]:
    groups = dataset.cached(groups_of, dataset, column, cuts).loc[series.rows.index]
    return {
        name: series.where(groups == name) for name in groups.cat.remove_unused_categories().cat.categories
    }
