"""Results as tables: numbers for a spreadsheet, and text for a paper."""

from collections.abc import Iterable, Sequence

import pandas as pd

from milcore.analysis.evaluation import Evaluation
from milcore.analysis.measures import MEASURES, Quantity
from milcore.analysis.series import collected
from milcore.mil.methods import method_title, validation_title
from milcore.stats.measures import CURVE_ERRORS

CALIBRATION_ERRORS = ("ece", *CURVE_ERRORS)
IF_CALIBRATED = "if calibrated"
IF_CALIBRATED_MEANING = "What perfectly calibrated risks would show by chance alone, with this many cases."
BIAS_NOTE = (
    "Calibration errors such as the ECE are above 0 even for perfect risks, and near good calibration their "
    "intervals sit too high. Judge each against its value “if calibrated”, which chance alone would give."
)


def tidy_table(results: Sequence[Evaluation]) -> pd.DataFrame:
    """One row per method, validation and measure, at full precision."""
    return pd.DataFrame(
        {
            "validation": result.validation,
            "method": result.method,
            "n": result.n,
            "events": result.events,
            "measure": name,
            "estimate": metric.estimate,
            "lower": metric.lower,
            "upper": metric.upper,
            "if_calibrated": result.if_calibrated.get(name),
            "reason": metric.reason,
        }
        for result in results
        for name, metric in result.metrics.items()
    )


def paper_table(results: Sequence[Evaluation]) -> pd.DataFrame:
    """The papers' Table 1: a row per validation and method, and a `Quantity` in each cell."""
    return pd.DataFrame(
        {
            "Validation": validation_title(result.validation),
            "Method": method_title(result.method),
            "Cases": result.n,
            "Events": result.events,
            **_cells(result),
        }
        for result in results
    )


def _cells(result: Evaluation) -> dict[str, Quantity]:
    cells = {}
    for name, metric in result.metrics.items():
        cells[MEASURES[name].title] = Quantity(metric)
        if name in CALIBRATION_ERRORS:
            cells[f"{MEASURES[name].title} {IF_CALIBRATED}"] = Quantity.of(result.if_calibrated.get(name))
    return cells


def footnotes(results: Sequence[Evaluation], titles: Sequence[str] = ()) -> list[str]:
    """List each remark, with the measures that it concerns and, unless it holds for all, the `titles`."""
    owned = list(zip(results, titles or _titles(results), strict=True))
    by_measure = collected(
        ((", ".join(names), reason), title)
        for result, title in owned
        for reason, names in collected(
            (metric.reason, MEASURES[name].title) for name, metric in result.metrics.items() if metric.reason
        ).items()
    )
    notes = each_once([(title, result.notes) for result, title in owned])
    for (subject, reason), owners in by_measure.items():
        whose = f" ({'; '.join(owners)})" if len(owners) < len(results) else ""
        notes.append(f"{subject}{whose}: {reason}")
    return notes


def each_once(rows: Sequence[tuple[str, Iterable[str | None]]]) -> list[str]:
    """Merge the notes of titled rows. Each follows the rows that it concerns, unless those are all."""
    owners = collected((note, title) for title, notes in rows for note in notes if note)
    return [
        note if len(titles) == len(rows) else f"{'; '.join(dict.fromkeys(titles))}: {note}"
        for note, titles in owners.items()
    ]


def _titles(results: Sequence[Evaluation]) -> list[str]:
    if len({result.validation for result in results}) == 1:
        return [method_title(result.method) for result in results]
    return [f"{method_title(result.method)}, {validation_title(result.validation)}" for result in results]
