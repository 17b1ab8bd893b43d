"""A register as the analysis sees it: cases in their order, with the risks that they were given then."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import pandas as pd

from milcore.cohort import Flow
from milcore.cohort.model import PENDING, Exclusion
from milcore.stats.cusum import Chart, Direction, monitor, simulated_limit
from milcore.study import Study

PROSPECTIVE = "prospective"
CALL = "Clinician's call"
TOLERATED_UNFAMILIAR = 0.05
"""The share of cases with an unfamiliar image whose odds the watch would see doubled. About 3% is usual."""


@dataclass(frozen=True)
class Change:
    """A signal, by dates as in 2026-03-06."""

    date: str
    direction: Direction
    since: str
    first: int
    """The place in `Prospective.cases` at which it seems to have begun."""
    last: int
    """And that of the case that signalled."""


@dataclass(frozen=True, eq=False)
class Prospective:
    name: str
    study: Study
    """Whose models scored the cases."""
    cases: pd.DataFrame
    """A row for each entry that stands, by date and then as they were scored.

    `id`, `patient`, `center`, `date`, `label` (-1 while pending), `method` and the `probability` and `zone`
    that it gave, `unfamiliar` (a count of images), `build`, `recalibration` and `blinding`. A risk that a
    silent trial hides is NaN. With more than two classes there are `CLASS` and each one's risk too.
    """
    predictions: pd.DataFrame
    """A predictions table of the cases with an outcome, with the risks as they were shown."""
    raw: Mapping[str, pd.DataFrame]
    """By method, those cases' risks before any recalibration: a column for each class, indexed as `cases`."""
    viewing: Callable[[Collection[str]], "Prospective"]
    """Gives the same entries with other classes as positive."""
    withdrawn: int = 0
    superseded: int = 0
    simulated: bool = False
    is_demo: bool = False
    """Whether it is the simulated year, which is kept apart from the user's register."""

    @cached_property
    def known(self) -> pd.DataFrame:
        """The `cases` that have an outcome."""
        return self.cases[self.cases["label"] >= 0]

    @property
    def pending(self) -> int:
        return len(self.cases) - len(self.known)

    @property
    def flow(self) -> Flow:
        """A withdrawn or superseded entry counts as a case, and not as a patient."""
        patients, gone = self.cases["patient"].nunique(), self.withdrawn + self.superseded
        steps = (
            Exclusion("withdrawn", "Entry withdrawn", 0, self.withdrawn),
            Exclusion("superseded", "Entry superseded by a later one", 0, self.superseded),
            Exclusion(PENDING, "Outcome pending", patients - self.known["patient"].nunique(), self.pending),
        )
        entries = len(self.cases) + gone
        return Flow(entries, patients, entries, tuple(step for step in steps if step.bags))

    @cached_property
    def chart(self) -> Chart | None:
        """The watch on the `known` cases, if there are any."""
        labels, risks = (self.known[name].to_numpy() for name in ("label", "probability"))
        return monitor(labels, risks, simulated_limit(risks)) if len(risks) else None

    @cached_property
    def signals(self) -> list[Change]:
        return _changes(self.chart, self.known) if self.chart else []

    @cached_property
    def unfamiliar_signals(self) -> list[Change]:
        """Where unfamiliar images became common, which needs no outcomes."""
        odd = self.cases["unfamiliar"].to_numpy() > 0
        chart = monitor(odd, np.full(len(odd), TOLERATED_UNFAMILIAR), _unfamiliar_limit())
        return [change for change in _changes(chart, self.cases) if change.direction == "up"]


@cache
def _unfamiliar_limit() -> float:
    return simulated_limit(np.array([TOLERATED_UNFAMILIAR]))


def _changes(chart: Chart, cases: pd.DataFrame) -> list[Change]:
    dates, places = cases["date"].tolist(), cases.index.tolist()
    return [
        Change(
            dates[signal.at], signal.direction, dates[signal.since], places[signal.since], places[signal.at]
        )
        for signal in chart.signals
    ]


def latest_run(signals: list[Change]) -> list[Change]:
    """Return the last signal with those that lead up to it, since a lasting change signals again and again.

    Two belong together if they agree, and the lull between them is no longer than either took to build up.
    """
    run = signals[-1:]
    for earlier in reversed(signals[:-1]):
        longest = max(change.last - change.first for change in (earlier, run[0]))
        if earlier.direction != run[0].direction or run[0].first - earlier.last > longest:
            break
        run.insert(0, earlier)
    return run
