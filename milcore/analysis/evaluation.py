"""Every measure with its interval, for each method and validation scheme."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from milcore.analysis.measures import CALL_MEASURES, MEASURES, RANK_MEASURES
from milcore.analysis.series import Scored, split_series
from milcore.errors import MilcoreError
from milcore.stats import delong
from milcore.stats.bootstrap import RESAMPLES, count_blocks, mean_over_folds
from milcore.stats.calibration import logistic_calibration
from milcore.stats.estimate import LEVEL, Estimate, undefined
from milcore.stats.flexible import Smoother
from milcore.stats.measures import Measurer
from milcore.stats.sample import Sample

Summary = Literal["pooled", "fold-mean"]
Intervals = Literal["bootstrap", "formula"]
"""`formula` gives DeLong's interval for the AUROC and Wald's for the slope and intercepts."""

FEW_EVENTS = 20
ALL_MEASURES = tuple(MEASURES)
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


def evaluate(
    predictions: pd.DataFrame, *, threshold: float | None = None, **options: Any
) -> list[Evaluation]:
    """Call `evaluate_series` on each series. Without a `threshold`, each row's own is used, or else 0.5."""
    return [evaluate_series(series.at(threshold), **options) for series in split_series(predictions)]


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
    sample, asked, lacking = series.sample, measures, inapplicable(series, measures)
    measures = [name for name in asked if name not in lacking]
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
        {name: (metrics | lacking)[name] for name in asked},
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


def _folds(series: Scored) -> dict[str, Scored]:
    if series.rows["fold"].eq("").any():
        raise MilcoreError("A mean over folds needs a fold for every row. Add a 'fold' column, or pool.")
    return series.by("fold")


def _fold_mean(
    name: str, points: Mapping[str, Mapping[str, Estimate]], resamples: int, level: float, seed: int
) -> Estimate:
    values = [point[name].estimate for point in points.values() if point[name].estimate is not None]
    caveats = " ".join(
        f"Fold {fold}: {point[name].reason}" for fold, point in points.items() if point[name].reason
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
