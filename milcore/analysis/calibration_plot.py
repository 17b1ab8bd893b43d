"""Everything that one calibration plot shows."""

from dataclasses import dataclass

from milcore.analysis.selection import CurveKind, Parts
from milcore.analysis.series import Series, fold_title
from milcore.analysis.verdict import FEWEST_EVENTS
from milcore.stats.calibration import Bin, Binning, bin_edges, logistic_curve, reliability_bins
from milcore.stats.estimate import Curve, UndefinedError
from milcore.stats.flexible import smooth
from milcore.words import listing

CURVE_TITLES: dict[CurveKind, str] = {
    "logistic": "Logistic",
    "lowess": "Lowess",
    "spline3": "Spline, 3 knots",
    "spline4": "Spline, 4 knots",
    "spline5": "Spline, 5 knots",
}
HISTOGRAM_BINS = 25


@dataclass(frozen=True)
class CalibrationPlot:
    series: Series
    pooled: Curve | None
    parts: dict[str, Curve]
    """A logistic curve for each fold or centre, as in Figure 2 of Geysels et al."""
    bins: list[Bin]
    histogram: list[Bin]
    notes: tuple[str, ...]
    """Why a curve is missing."""


def calibration_plot(
    series: Series,
    *,
    curve: CurveKind = "logistic",
    parts: Parts = "fold",
    bins: int = 10,
    binning: Binning = "width",
) -> CalibrationPlot:
    sample, notes, pooled, part_curves = series.sample, [], None, {}
    try:
        pooled = logistic_curve(sample) if curve == "logistic" else smooth(sample, curve).curve()
    except UndefinedError as error:
        notes.append(f"No curve. {error}")
    pieces, small = {} if parts == "none" else series.samples_by(parts), []
    for name, piece in pieces.items() if len(pieces) > 1 else ():
        title = fold_title(name) if parts == "fold" else name
        if piece.rarer_outcome < FEWEST_EVENTS:
            small.append(title)
            continue
        try:
            part_curves[title] = logistic_curve(piece)
        except UndefinedError as error:
            notes.append(f"No curve for {title}. {error}")
    if small:
        notes.append(f"Under {FEWEST_EVENTS} cases of one outcome, so no thin curve: {listing(small)}.")
    return CalibrationPlot(
        series,
        pooled,
        part_curves,
        reliability_bins(sample, bin_edges(sample, bins, binning)),
        reliability_bins(sample, bin_edges(sample, HISTOGRAM_BINS)),
        tuple(notes),
    )
