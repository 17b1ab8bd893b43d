"""The papers' Table 1, for any measures. Several sections show one."""

from collections.abc import Sequence

from milcore.analysis.blocks import TableBlock, numbered
from milcore.analysis.measures import CALL_MEASURES
from milcore.analysis.selected import Selected
from milcore.analysis.series import Scored
from milcore.analysis.tables import BIAS_NOTE, CALIBRATION_ERRORS, footnotes, paper_table, tidy_table
from milcore.stats.flexible import FLEXIBLE_RESAMPLES
from milcore.stats.measures import CURVE_ERRORS

_MOST_MEASURES_ACROSS, _MOST_SERIES_ACROSS = 8, 4


def measure_tables(
    selected: Selected, name: str, caption: str, series: Sequence[Scored], measures: Sequence[str]
) -> list[TableBlock]:
    """Tabulate a row for each series. Many measures run down the page instead, for a few series at a time."""
    selection = selected.selection
    results = [selected.evaluate(one, measures) for one in series]
    about: dict[str, object] = {"summary": selected.summary, "intervals": selection.intervals}
    if set(measures) & set(CALL_MEASURES):
        caption += f" A case is called positive at or above {selected.threshold_phrase}."
        about["threshold"] = selected.threshold or "as stored"
    if set(measures) & set(CURVE_ERRORS):
        about["smoother"] = selection.smoother
    notes = [interval_sentence(selected, measures), *footnotes(results)]
    notes += [BIAS_NOTE] if set(measures) & set(CALIBRATION_ERRORS) else []
    if len(measures) <= _MOST_MEASURES_ACROSS:
        frame, colours = paper_table(results), [one.colour for one in series]
        if selected.pooled(""):
            heading = "Pooled over folds" if selected.summary == "pooled" else "Mean over folds"
            frame = frame.rename(columns={"Method": heading})
        return [
            TableBlock(name, caption, frame, notes, colours=colours, numbers=tidy_table(results), about=about)
        ]
    starts, tables = range(0, len(series), _MOST_SERIES_ACROSS), []
    for number, start in enumerate(starts, 1):
        part = slice(start, start + _MOST_SERIES_ACROSS)
        frame = paper_table(results[part]).drop(columns=["Validation", "Method"])
        frame = frame.set_axis([one.title for one in series[part]]).T.reset_index(names="Measure")
        title, remarks = numbered(name, number, len(starts)), notes if number == len(starts) else notes[:1]
        numbers = tidy_table(results[part])
        tables.append(TableBlock(title, caption, frame, remarks, numbers=numbers, about=about))
    return tables


def interval_sentence(selected: Selected, measures: Sequence[str]) -> str:
    """Say how the estimates of these measures and their intervals were made."""
    resamples = selected.selection.resamples
    if selected.summary == "fold-mean":
        return (
            f"Estimates are means over folds, with 95% percentile intervals from {resamples:,} bootstrap "
            "resamples of the folds. Folds share training data, so these are descriptive."
        )
    text = (
        f"Estimates pool all cases, with 95% percentile intervals from {resamples:,} bootstrap resamples of "
        "the patients."
    )
    if set(measures) & set(CURVE_ERRORS) and resamples > FLEXIBLE_RESAMPLES:
        text += f" The distances from the flexible curve use the first {FLEXIBLE_RESAMPLES} of them."
    if selected.selection.intervals == "formula":
        text += " The AUROC has DeLong's interval instead, and the slope and intercepts have Wald's."
    return text
