"""Results as tables: numbers for a spreadsheet, and text for a paper."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from milcore.analysis.evaluation import Evaluation
from milcore.analysis.measures import MEASURES, Quantity
from milcore.analysis.prediction_set import PredictionSet
from milcore.analysis.selection import Selection
from milcore.analysis.verdict import CalibrationVerdict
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


def paper_table(results: Sequence[Evaluation], *, if_calibrated: bool = True) -> pd.DataFrame:
    """The papers' Table 1: a row per validation and method, and a `Quantity` in each cell."""
    table = pd.DataFrame(
        {
            "Validation": validation_title(result.validation),
            "Method": method_title(result.method),
            "Cases": result.n,
            "Events": result.events,
            **_cells(result, if_calibrated),
        }
        for result in results
    )
    return table if table["Validation"].ne("").any() else table.drop(columns="Validation")


def _cells(result: Evaluation, if_calibrated: bool) -> dict[str, Quantity]:
    cells = {}
    for name, metric in result.metrics.items():
        cells[MEASURES[name].title] = Quantity(metric)
        if if_calibrated and name in CALIBRATION_ERRORS:
            cells[f"{MEASURES[name].title} {IF_CALIBRATED}"] = Quantity.of(result.if_calibrated.get(name))
    return cells


def keeping(results: Sequence[Evaluation], measures: Sequence[str]) -> list[Evaluation]:
    return [replace(each, metrics={name: each.metrics[name] for name in measures}) for each in results]


def verdict_table(verdicts: Sequence[CalibrationVerdict]) -> pd.DataFrame:
    """Each verdict beside the numbers that it rests on."""
    table = paper_table([each.evidence for each in verdicts])
    table.insert(table.columns.get_loc("Method") + 1, "Verdict", [each.sentence for each in verdicts])
    return table


def in_sections(table: pd.DataFrame) -> tuple[pd.DataFrame, dict[int, str]]:
    """A table without its `Validation` column, and the heading that stands above some rows instead.

    The heading takes the counts too, if all of a validation's methods share them.
    """
    names = table["Validation"] if "Validation" in table else pd.Series("", table.index)
    table, starts, counts = table.drop(columns="Validation", errors="ignore"), names.drop_duplicates(), []
    if {"Method", "Cases", "Events"} <= set(table):
        counts = table[["Cases", "Events"]].assign(name=names).drop_duplicates().to_numpy().tolist()
    if len(counts) != len(starts):
        return table, {row: name for row, name in starts.items() if name}
    headings = [
        " · ".join(filter(None, (name, f"{n:,} cases, {events:,} events"))) for n, events, name in counts
    ]
    return table.drop(columns=["Cases", "Events"]), dict(zip(starts.index, headings, strict=True))


def as_numbers(table: pd.DataFrame) -> pd.DataFrame:
    """Each column of `Quantity` at full precision, followed by its limits if it has any."""
    columns = {}
    for name, cells in table.items():
        if not any(isinstance(cell, Quantity) for cell in cells):
            columns[name] = cells.tolist()
            continue
        for part, title in {"estimate": name, "lower": f"{name} lower", "upper": f"{name} upper"}.items():
            values = [getattr(cell.estimate, part) if isinstance(cell, Quantity) else None for cell in cells]
            if part == "estimate" or any(value is not None for value in values):
                columns[title] = values
    return pd.DataFrame(columns)


def as_text(table: pd.DataFrame) -> pd.DataFrame:
    """Each `Quantity` as it is printed."""
    return table.map(lambda cell: str(cell) if isinstance(cell, Quantity) else cell)


def with_context(table: pd.DataFrame, dataset: PredictionSet, selection: Selection) -> pd.DataFrame:
    """Columns that say what the numbers are of, since a file outlives the page that it came from."""
    kind = selection.recalibration
    context = {
        "analysed": dataset.name,
        "selection": selection.restriction or "all cases",
        "recalibration": f"{kind}, cross-fitted" if kind else "none",
    }
    return table.assign(**context, data="simulated") if dataset.simulated else table.assign(**context)


def footnotes(results: Sequence[Evaluation], titles: Sequence[str] = ()) -> list[str]:
    """Each reason with the measures that it concerns and, unless it holds for all, the results' `titles`."""
    titles = titles or _titles(results)
    concerned: dict[tuple[str, str], list[str]] = {}
    for result, title in zip(results, titles, strict=True):
        measures: dict[str, list[str]] = {}
        for name, metric in result.metrics.items():
            if metric.reason:
                measures.setdefault(metric.reason, []).append(MEASURES[name].title)
        for reason, names in measures.items():
            concerned.setdefault((", ".join(names), reason), []).append(title)
    notes = list(dict.fromkeys(note for result in results for note in result.notes))
    for (subject, reason), owners in concerned.items():
        whose = f" ({'; '.join(owners)})" if len(owners) < len(results) else ""
        notes.append(f"{subject}{whose}: {reason}")
    return notes


def _titles(results: Sequence[Evaluation]) -> list[str]:
    if len({result.validation for result in results}) == 1:
        return [method_title(each.method) for each in results]
    return [f"{method_title(each.method)}, {validation_title(each.validation)}" for each in results]
