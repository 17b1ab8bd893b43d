"""Every measure with its interval, for each method and validation scheme."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from milcore.analysis.measures import CALL_MEASURES, MEASURES, RANK_MEASURES
from milcore.analysis.series import Scored, collected, split_series
from milcore.errors import MilcoreError
from milcore.outcome import MOST_CLASSES
from milcore.stats import delong
from milcore.stats.bootstrap import (
    RESAMPLES,
    bootstrap_mean,
    count_blocks,
    mean_over_folds,
    percentile_interval,
    replicate,
)
from milcore.stats.calibration import logistic_calibration
from milcore.stats.estimate import LEVEL, Estimate, undefined
from milcore.stats.flexible import Smoother
from milcore.stats.measures import CURVE_ERRORS, Measurer
from milcore.stats.polytomous import discrimination_index
from milcore.stats.sample import ONE_OUTCOME, Sample
from milcore.words import in_words, listing

Summary = Literal["pooled", "fold-mean"]
Intervals = Literal["bootstrap", "formula"]
"""`formula` gives DeLong's interval for the AUROC and Wald's for the slope and intercepts."""

FEW_EVENTS = 20
ALL_MEASURES = tuple(name for name in MEASURES if name != "pdi")
"""All those of a two-way question."""
CLASS_MEASURES = tuple(name for name in ALL_MEASURES if name not in (*CALL_MEASURES, *CURVE_ERRORS))
NOT_A_RISK = "A score that is no probability has no calibration."
NO_CUT_OFF = "This score was given no cut-off."


@dataclass(frozen=True)
class Evaluation:
    method: str
    validation: str
    n: int
    events: int
    patients: int
    metrics: dict[str, Estimate]
    if_calibrated: dict[str, float]
    """The ECE, ICI, E50, E90 and Emax that perfectly calibrated risks would show at this n, on average."""
    notes: tuple[str, ...]
    classes: dict[str, dict[str, Estimate]] = field(default_factory=dict)
    """With more than two, each one's measures against the rest."""


def evaluate(
    predictions: pd.DataFrame, *, threshold: float | None = None, **options: Any
) -> list[Evaluation]:
    """Measure each series. Without a `threshold`, each row's own is used, or else 0.5."""
    measure = evaluate_series if "measures" in options else evaluate_fully
    return [measure(series.at(threshold), **options) for series in split_series(predictions)]


def evaluate_fully(series: Scored, **options: Any) -> Evaluation:
    """Compute every measure. More than two classes add their index, and each one against the rest."""
    index = ["pdi"] if series.outcome.has_many else []
    classes = {
        name: evaluate_series(one, measures=CLASS_MEASURES, **options).metrics
        for name, one in series.by_class.items()
    }
    return replace(evaluate_series(series, measures=[*ALL_MEASURES, *index], **options), classes=classes)


def evaluate_series(
    series: Scored,
    *,
    measures: Sequence[str] = ALL_MEASURES,
    summary: Summary = "pooled",
    intervals: Intervals = "bootstrap",
    smoother: Smoother = "lowess",
    resamples: int = RESAMPLES,
    level: float = LEVEL,
    seed: int = 0,
) -> Evaluation:
    sample, asked, apart = series.sample, measures, inapplicable(series, measures)
    if "pdi" in asked and "pdi" not in apart:
        apart["pdi"] = _index(series, summary, resamples, level, seed)
    measures = [name for name in asked if name not in apart]
    if summary == "pooled":
        measurers = {"": Measurer(sample, smoother)}
        known = formula_estimates(sample, level) if intervals == "formula" else {}
        others = [name for name in measures if name not in known]
        known |= measurers[""].bootstrap(others, resamples=resamples, level=level, seed=seed)
        metrics = {name: known[name] for name in measures}
    else:
        measurers = {fold: Measurer(part.sample, smoother) for fold, part in _folds(series).items()}
        points = {fold: measurer.points(measures) for fold, measurer in measurers.items()}
        metrics = {name: _fold_mean(name, points, resamples, level, seed) for name in measures}
    return Evaluation(
        series.method,
        series.validation,
        sample.n,
        sample.events,
        sample.patient_count,
        {name: (metrics | apart)[name] for name in asked},
        _if_calibrated(list(measurers.values()), measures, seed),
        _notes(sample),
    )


def inapplicable(series: Scored, measures: Sequence[str]) -> dict[str, Estimate]:
    """Those of the measures that a mere score cannot have, each as undefined with the reason."""
    if series.is_risk:
        return {}
    applicable = (*RANK_MEASURES, *CALL_MEASURES) if series.makes_calls else RANK_MEASURES
    return {
        name: undefined(NO_CUT_OFF if name in CALL_MEASURES else NOT_A_RISK)
        for name in measures
        if name not in applicable
    }


def formula_estimates(sample: Sample, level: float = LEVEL) -> dict[str, Estimate]:
    coefficients = vars(logistic_calibration(sample, level=level))
    noted = {name: coefficient.noting(sample.clipping_note) for name, coefficient in coefficients.items()}
    return {"auroc": delong.auroc(sample, level=level), **noted}


def replicates_within(
    part: Scored, patients: pd.Index, measures: Sequence[str], resamples: int
) -> tuple[dict[str, Estimate], dict[str, np.ndarray]]:
    """A part's estimates, and the defined ones in each resample of all the `patients` of its cohort.

    Parts of one cohort share these resamples, so their means and differences have intervals too.
    """
    measurer = Measurer(part.sample)
    points = measurer.points(measures) | inapplicable(part, measures)
    defined = [name for name in measures if points[name].estimate is not None]
    if not defined:
        return points, {}
    owners = patients.get_indexer(part.rows["patient"])[part.sample.rows]
    blocks = count_blocks(len(patients), resamples=resamples, seed=0)
    with np.errstate(invalid="ignore"):
        values = [measurer.values(defined, block.take(owners, axis=1).astype(float)) for block in blocks]
    return points, dict(zip(defined, np.concatenate(values).T, strict=True))


def mean_over_cases(series: Scored, values: np.ndarray, resamples: int = RESAMPLES) -> Estimate:
    """Average a value for each of the series' rows, and resample its patients."""
    return bootstrap_mean(values[series.sample.rows], series.sample.patients, resamples=resamples)


def _index(series: Scored, summary: Summary, resamples: int, level: float, seed: int) -> Estimate:
    """Estimate the polytomous discrimination index, over the classes that have cases."""
    absent = [name for name, count in series.class_counts.items() if not count]
    present = len(series.outcome.classes) - len(absent)
    if present < 2:
        return undefined(ONE_OUTCOME)

    def statistic(part: Scored) -> Callable[[np.ndarray], np.ndarray]:
        return discrimination_index(part.codes[part.sample.rows], part.class_risks[part.sample.rows])

    def point(part: Scored) -> Estimate:
        if len(np.unique(part.codes)) < present:
            return undefined("A class has no case.")
        return Estimate(float(statistic(part)(part.sample.once)[0]))

    if summary == "pooled":
        replicates = replicate(series.sample, statistic(series), resamples=resamples, seed=seed)
        index = percentile_interval(point(series).estimate or 0, replicates, level=level)
    else:
        points = {fold: {"pdi": point(part)} for fold, part in _folds(series).items()}
        index = _fold_mean("pdi", points, resamples, level, seed)
    if absent:
        names = listing(absent, limit=MOST_CLASSES, last="or")
        index = index.noting(f"No case is {names}, so the index is over the other {present} classes.")
    if few := [name for name, count in series.class_counts.items() if 0 < count < FEW_EVENTS]:
        names = listing(few, limit=MOST_CLASSES)
        index = index.noting(f"Each class weighs the same, even those of under {FEW_EVENTS} cases: {names}.")
    return index


def _folds(series: Scored) -> dict[str, Scored]:
    if series.rows["fold"].eq("").any():
        raise MilcoreError("A mean over folds needs a fold for every row. Add a 'fold' column, or pool.")
    return series.by("fold")


def _fold_mean(
    name: str, points: Mapping[str, Mapping[str, Estimate]], resamples: int, level: float, seed: int
) -> Estimate:
    values = [point[name].estimate for point in points.values() if point[name].estimate is not None]
    concerned = collected((point[name].reason, fold) for fold, point in points.items() if point[name].reason)
    caveats = " ".join(
        f"Fold{'s' * (len(folds) > 1)} {in_words(folds)}: {reason}" for reason, folds in concerned.items()
    )
    if not values:
        return undefined(f"Undefined in every fold. {next(iter(points.values()))[name].reason}")
    mean = mean_over_folds(np.array(values), resamples=resamples, level=level, seed=seed)
    if len(values) < len(points):
        mean = mean.noting(f"The mean of {len(values)} of the {len(points)} folds.")
    return mean.noting(caveats)


def _if_calibrated(measurers: Sequence[Measurer], measures: Sequence[str], seed: int) -> dict[str, float]:
    parts = [measurer.if_calibrated(measures, seed=seed) for measurer in measurers]
    values = {name: [part[name] for part in parts if name in part] for name in measures}
    return {name: float(np.mean(value)) for name, value in values.items() if value}


def _notes(sample: Sample) -> tuple[str, ...]:
    if not 0 < sample.rarer_outcome < FEW_EVENTS:
        return ()
    return (
        f"The outcome is present in {sample.events} of {sample.n} cases. With fewer than {FEW_EVENTS} on "
        "one side, estimates are unstable and intervals may be too narrow.",
    )
