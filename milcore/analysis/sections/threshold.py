"""Who is called positive at the threshold, and how often is that right?"""

import pandas as pd

from milcore.analysis.blocks import Section, TableBlock
from milcore.analysis.measures import CALL_MEASURES
from milcore.analysis.sections.measure_tables import measure_tables
from milcore.analysis.selected import Selected
from milcore.analysis.series import Series
from milcore.mil.methods import method_title
from milcore.stats.classification import is_positive
from milcore.stats.discrimination import youden_threshold

_CELLS = (("true positives", "false negatives"), ("false positives", "true negatives"))


def at_the_threshold(selected: Selected) -> Section:
    lead = selected.leads([series for series in selected.series if series.makes_calls])[0]
    tables = measure_tables(selected, "classification", "Classification.", selected.series, CALL_MEASURES)
    return Section("At the threshold", [_confusion_matrix(selected, lead), *tables], ("23a",))


def _confusion_matrix(selected: Selected, series: Series) -> TableBlock:
    called, event = is_positive(series.rows["probability"], series.thresholds), series.rows["label"] == 1

    def cases_at(row: int, column: int) -> tuple[str, Series]:
        title = f"{_CELLS[row][column].capitalize()} of {method_title(series.method)}"
        return title, series.where((event != row) & (called != column))

    names = selected.dataset.label_names[::-1]
    counts = [[len(cases_at(row, column)[1].rows) for column in (0, 1)] for row in (0, 1)]
    rows = [
        [
            f"Truly {name}",
            *(f"{count:,} {cell}" for count, cell in zip(counts[row], _CELLS[row], strict=True)),
        ]
        for row, name in enumerate(names)
    ]
    frame = pd.DataFrame(rows, columns=["Outcome", *(f"Called {name}" for name in names)])
    notes = []
    if series.is_risk and series.sample.rarer_outcome:
        youden = youden_threshold(series.sample)
        notes.append(f"Youden's threshold here is {youden:.1%}. Being tuned on these cases, it flatters.")
    threshold = selected.threshold_phrase if series.is_risk else "its cut-off"
    return TableBlock(
        "confusion-matrix",
        f"The calls of {series.title}, at {threshold}.",
        frame,
        notes,
        numbers=pd.DataFrame(counts, frame["Outcome"], frame.columns[1:]).reset_index(),
        about={"method": series.method, "validation": series.validation, "threshold": threshold},
        cases_at=cases_at,
    )
