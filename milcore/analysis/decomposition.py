"""How much of the difference between studies is due to the encoder, and how much to the pooling."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from milcore.analysis.measures import MEASURES, Quantity, clear_sign, format_estimate
from milcore.analysis.studies import SetUpResult, StudyComparison
from milcore.mil.methods import method_title
from milcore.stats.bootstrap import MOST_UNDEFINED, percentile_interval
from milcore.stats.estimate import LEVEL, Estimate, UndefinedError, ratio


@dataclass(frozen=True)
class Factor:
    name: str
    share: Estimate
    """Of the variation over the grid of set-ups and pooling heads."""
    gap: Estimate
    """Between its highest and its lowest level, each averaged over the other factor."""
    highest: str
    lowest: str

    @property
    def is_clear(self) -> bool:
        return clear_sign(self.gap) > 0


@dataclass(frozen=True)
class Decomposition:
    measure: str
    encoder: Factor
    """Each set-up is one of its levels: an encoder with its start and its freezing."""
    pooling: Factor
    interaction: Estimate
    """The share that belongs to particular pairings."""
    lead: Estimate
    """The encoder's share less the pooling's."""
    notes: tuple[str, ...]


def decompose(comparison: StudyComparison, measure: str = "auroc") -> Decomposition:
    """A two-way analysis of variance over the MIL heads that every set-up has. Controls take no part."""
    grid = _grid(comparison)
    results = [[row.results[measure] for row in line] for line in grid]
    points = np.array([[cell.mean.estimate for cell in line] for line in results], dtype=float)
    title = MEASURES[measure].title
    if np.isnan(points).any():
        raise UndefinedError(f"{title} is undefined for some of these models. Choose another measure.")
    if np.ptp(points) < 1e-12:
        raise UndefinedError(f"{title} is the same for all of these models: there is no gap to explain.")
    resampled = np.moveaxis(np.array([[cell.replicates for cell in line] for line in results]), -1, 0)
    shares, drawn = variance_shares(points), variance_shares(resampled)
    encoder, pooling, interaction = (percentile_interval(float(shares[k]), drawn[k]) for k in range(3))
    subject = "training set-up" if any(set_up.others for set_up in comparison.set_ups) else "encoder"
    set_ups, heads = [line[0].set_up.title for line in grid], [method_title(row.method) for row in grid[0]]
    left_out = {method_title(row.method) for row in comparison.rows if not row.is_control} - set(heads)
    notes = [f"Left out, because some studies lack them: {', '.join(sorted(left_out))}."] if left_out else []
    if encoder.reason:
        notes.append(encoder.reason)
    return Decomposition(
        measure,
        _factor(subject, encoder, set_ups, points.mean(axis=1), resampled.mean(axis=2)),
        _factor("pooling", pooling, heads, points.mean(axis=0), resampled.mean(axis=1)),
        interaction,
        percentile_interval(float(shares[0] - shares[1]), drawn[0] - drawn[1]),
        tuple(notes),
    )


def variance_shares(grids: np.ndarray) -> np.ndarray:
    """From (..., rows, columns) to (3, ...): the sums of squares of rows, columns and the rest, as shares."""
    centred = grids - grids.mean(axis=(-2, -1), keepdims=True)
    rows, columns = centred.mean(axis=-1, keepdims=True), centred.mean(axis=-2, keepdims=True)
    squares = np.stack(
        [np.mean(part**2, axis=(-2, -1)) for part in (rows, columns, centred - rows - columns)]
    )
    return ratio(squares, squares.sum(axis=0))


def _grid(comparison: StudyComparison) -> list[list[SetUpResult]]:
    if len(comparison.set_ups) < 2:
        raise UndefinedError("These studies share one set-up. Add a study with another encoder.")
    if len({row.cohort for row in comparison.rows}) > 1:
        raise UndefinedError("Encoder and pooling can be weighed only on the same cases. Choose one cohort.")
    lines = [
        {row.method: row for row in comparison.rows if row.set_up == set_up and not row.is_control}
        for set_up in comparison.set_ups
    ]
    heads = [method for method in lines[0] if all(method in line for line in lines)]
    if len(heads) < 2:
        raise UndefinedError(
            "These studies have fewer than two MIL pooling heads in common. Train them with more: the "
            "recipe's `methods` has all seven unless you change it."
        )
    return [[line[method] for method in heads] for line in lines]


def _factor(name: str, share: Estimate, levels: list[str], means: np.ndarray, drawn: np.ndarray) -> Factor:
    """Highest and lowest are picked after the fact, so the margin is Tukey's: it holds for all pairs."""
    gap, errors = float(np.ptp(means)), np.ptp(drawn - means, axis=1)
    estimate = Estimate(gap)
    if np.isnan(errors).mean() <= MOST_UNDEFINED:
        margin = float(np.nanquantile(errors, LEVEL))
        estimate = Estimate(gap, max(gap - margin, 0), gap + margin)
    return Factor(name, share, estimate, levels[means.argmax()], levels[means.argmin()])


def read_decomposition(result: Decomposition) -> tuple[str, str]:
    """A verdict that claims only what the intervals support, and the figures behind it."""
    encoder, pooling = result.encoder, result.pooling
    if not (encoder.is_clear or pooling.is_clear):
        verdict = f"Neither the {encoder.name} nor the pooling makes a clear difference in these cases."
    elif encoder.is_clear and clear_sign(result.lead) > 0:
        verdict = f"The {encoder.name} matters more than the pooling."
    elif pooling.is_clear and clear_sign(result.lead) < 0:
        verdict = f"The pooling matters more than the {encoder.name}."
    else:
        clear = " and ".join(f"the {factor.name}" for factor in (encoder, pooling) if factor.is_clear)
        verdict = f"There is a clear effect of {clear}, but these cases cannot tell which matters more."
    return verdict, (
        f"Changing the {encoder.name} moves the {MEASURES[result.measure].title} by up to "
        f"{format_estimate(encoder.gap)}, and changing the pooling by up to {format_estimate(pooling.gap)}."
    )


def decomposition_table(result: Decomposition) -> pd.DataFrame:
    percent = partial(Quantity, digits=0, percent=True)
    rows: list[tuple[object, ...]] = [
        (factor.name.capitalize(), percent(factor.share), Quantity(factor.gap), factor.highest, factor.lowest)
        for factor in (result.encoder, result.pooling)
    ]
    rows.append(("Their pairing", percent(result.interaction), "", "", ""))
    columns = ["Due to", "Share of the variation", "Largest gap", "Highest", "Lowest"]
    return pd.DataFrame(rows, columns=columns)
