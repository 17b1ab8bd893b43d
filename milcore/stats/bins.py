"""Right-closed risk bins, for reliability diagrams and the expected calibration error."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np

from milcore.stats.estimate import LEVEL, Estimate, wilson
from milcore.stats.sample import Sample

Binning = Literal["width", "quantile"]


@dataclass(frozen=True)
class Bin:
    lower: float
    upper: float
    n: int
    events: int
    mean_risk: float | None
    observed: Estimate
    rows: tuple[int, ...]
    """Where its bags stood in the input."""


def bin_edges(sample: Sample, count: int = 10, binning: Binning = "width") -> np.ndarray:
    """Place the edges. Quantiles are R's type 7, with duplicates merged so that equal risks share a bin."""
    steps = np.arange(count + 1)
    if binning == "width":
        return steps / count
    # Whole-number positions keep an edge that falls on a risk exactly on it.
    below, remainder = np.divmod((sample.n - 1) * steps, count)
    low, high = sample.risks[below], sample.risks[np.minimum(below + 1, sample.n - 1)]
    edges = np.unique(low + remainder / count * (high - low))
    return edges if len(edges) > 1 else np.repeat(edges, 2)


def reliability_bins(sample: Sample, edges: np.ndarray, *, level: float = LEVEL) -> list[Bin]:
    """Every bin, the empty ones too, with a Wilson interval for its observed share."""
    # Bins are (a, b]. The first is closed at both ends, so that a risk of 0 is not dropped.
    numbers, bins = edges[1:-1].searchsorted(sample.risks), []
    for number, (lower, upper) in enumerate(pairwise(edges.tolist())):
        inside = numbers == number
        n, events = int(inside.sum()), int(sample.labels[inside].sum())
        mean_risk = float(sample.risks[inside].mean()) if n else None
        rows = tuple(sample.rows[inside].tolist())
        bins.append(Bin(lower, upper, n, events, mean_risk, wilson(events, n, level=level), rows))
    return bins


def absolute_bin_sums(
    sample: Sample, edges: np.ndarray, table: np.ndarray, factors: np.ndarray
) -> np.ndarray:
    """Σ over bins |Σ table × factors|, for each row of `table`. The bags are sorted, so a bin is a slice."""
    ends = [0, *sample.risks.searchsorted(edges[1:-1], side="right"), sample.n]
    return np.abs([table[:, start:end] @ factors[start:end] for start, end in pairwise(ends)]).sum(axis=0)


def calibration_error(sample: Sample, weights: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """ECE = Σ over bins |Σ (label − risk)| / n, for the positive class and for each resample."""
    return absolute_bin_sums(sample, edges, weights, sample.labels - sample.risks) / weights.sum(axis=1)
