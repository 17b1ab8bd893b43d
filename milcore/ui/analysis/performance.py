"""The sections of the Performance page."""

import streamlit as st

from milcore.analysis.answers import discrimination_answer
from milcore.analysis.comparison import compare, comparison_table
from milcore.analysis.evaluation import (
    ALL_MEASURES,
    NO_CUT_OFF,
    Intervals,
    Summary,
    evaluate_each,
    evaluate_series,
)
from milcore.analysis.figures.forest import difference_figure
from milcore.analysis.figures.performance import (
    distribution_figure,
    precision_recall_figure,
    roc_figure,
    trade_off_figure,
)
from milcore.analysis.measures import GEYSELS_TABLE, RHODE_TABLE, THRESHOLD_MEASURES
from milcore.analysis.selection import in_cell
from milcore.analysis.series import Series, grouped
from milcore.analysis.tables import tidy_table
from milcore.errors import MilcoreError
from milcore.mil.methods import method_title, validation_title
from milcore.stats.bootstrap import RESAMPLES
from milcore.stats.discrimination import youden_threshold
from milcore.stats.estimate import UndefinedError
from milcore.ui.analysis import display
from milcore.ui.analysis.controls import choose, choose_intervals, choose_series, choose_threshold
from milcore.ui.analysis.view import View, risks_only
from milcore.ui.text import plain

LAYOUTS = {
    GEYSELS_TABLE: "As in Geysels et al.",
    RHODE_TABLE: "As in Rhode et al.",
    ALL_MEASURES: "Every measure",
}
PAPER_LAYOUTS: dict[Summary, tuple[str, ...]] = {"pooled": GEYSELS_TABLE, "fold-mean": RHODE_TABLE}
SUMMARIES: dict[Summary, str] = {"pooled": "Pooled", "fold-mean": "Mean over folds"}
CELLS = {
    (True, True): "True positives",
    (True, False): "False negatives",
    (False, True): "False positives",
    (False, False): "True negatives",
}
"""By (has the outcome, called positive)."""


def answer(view: View) -> None:
    display.answers(
        [view.cached(discrimination_answer, *each) for each in grouped(view.series, "validation").values()]
    )
    if view.dataset.summary != "pooled":
        st.caption("This pools the folds, since an interval over folds is only descriptive.")


def summary_table(view: View) -> None:
    dataset = view.dataset
    layout = PAPER_LAYOUTS[dataset.summary] if dataset.study else ALL_MEASURES
    summary: Summary = "pooled"
    with st.container(horizontal=True, vertical_alignment="bottom"):
        measures = choose("Measures", LAYOUTS, key="measures", default=layout, width=190)
        if all(each.rows["fold"].ne("").all() for each in view.series):
            explanation = "Pooled treats all held-out risks as one set. The mean measures each fold apart."
            summary = choose(
                "Summary", SUMMARIES, key="summary", default=dataset.summary, help=explanation, width=160
            )
        intervals = choose_intervals() if summary == "pooled" else "bootstrap"
        threshold = choose_threshold(view.series)
        series = [each.at(threshold) for each in view.series]
        results = view.cached(evaluate_each, *series, measures=measures, summary=summary, intervals=intervals)
        settings = {"summary": summary, "intervals": intervals, "threshold": threshold or "as stored"}
        display.download(lambda: tidy_table(results).assign(**settings), "performance", view=view)
    display.results_table(view.dataset, view.series, results, summary)
    method = _interval_method(summary, intervals)
    st.caption(
        f"Held-out predictions. In brackets, 95% intervals {method}. Hover over a measure for its meaning."
    )
    risks = [each for each in view.series if each.is_risk]
    if len(risks) > 1:
        _trade_off(view, risks)


def _trade_off(view: View, series: list[Series]) -> None:
    fold = st.expander("Discrimination against calibration", key="trade_off", on_change="rerun")
    if fold.open:
        with fold:
            st.caption("The best methods lie at the top left. Pooled predictions, with 95% intervals.")
            results = [view.cached(evaluate_series, each, measures=("auroc", "ece")) for each in series]
            display.show_figure(
                trade_off_figure(series, results), name="trade-off", alt="AUROC against calibration error"
            )


def _interval_method(summary: Summary, intervals: Intervals) -> str:
    if summary == "fold-mean":
        caveat = "which share training data: read them as descriptive"
        return f"from {RESAMPLES:,} resamples of the folds, {caveat}"
    formulas = "; DeLong's for the AUROC and Wald's for the slope and intercepts"
    return f"from {RESAMPLES:,} resamples of the patients{formulas if intervals == 'formula' else ''}"


def curves(view: View) -> None:
    single = len({each.validation for each in view.series}) == 1
    roc, precision = st.columns(2) if single else (st.container(), st.container())
    with roc:
        st.subheader("ROC curves", help="Each point is one threshold. The dashed line is chance.")
        display.show_figure(
            roc_figure(view.series), name="roc", alt="Sensitivity against one minus specificity"
        )
    with precision:
        st.subheader(
            "Precision and recall", help="The dashed line is the prevalence, which is what chance gives."
        )
        display.show_figure(
            precision_recall_figure(view.series), name="precision-recall", alt="Precision against recall"
        )
    results = [view.cached(evaluate_series, each, measures=("auroc", "auprc")) for each in view.series]
    display.results_table(view.dataset, view.series, results)


def distributions(view: View) -> None:
    view = risks_only(view, "histogram of risks")
    st.caption(
        "Where the risks of each outcome lie. The less the two overlap, the better the model separates them."
    )
    for validation, members in grouped(view.series, "validation").items():
        sample = members[0].sample
        counts = f"{sample.n:,} cases, {sample.events:,} events"
        st.markdown(f"**{plain(validation_title(validation))}** · {counts}" if validation else counts)
        titles = [method_title(each.method) for each in members]
        figure = distribution_figure(
            members, view.dataset.label_names, titles=titles, height=150 if len(members) > 2 else 260
        )
        display.show_figure(figure, name=f"risks-{validation}", alt="Histograms of the risks, by outcome")


def threshold(view: View) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        calling = [each for each in view.offered if each.makes_calls]
        if not calling:
            raise MilcoreError(f"{NO_CUT_OFF} Choose another method.")
        series = choose_series(calling)
        cut = choose_threshold(view.series)
    view, series = view.including(series), series.at(cut)
    matrix, spread = st.columns(2, gap="large")
    with matrix:
        cell = _confusion_matrix(view, series)
    if series.is_risk:
        figure = distribution_figure([series], view.dataset.label_names, titles=[""], height=150)
        with spread:
            display.show_figure(
                figure, name="threshold", alt="Histograms of the risks by outcome, and the threshold"
            )
    if cell:
        cases = in_cell(series, event=cell[0], called_positive=cell[1])
        display.case_list(view, cases, f"{CELLS[cell]} of {method_title(series.method)}")
    measures = (*THRESHOLD_MEASURES, "accuracy")
    results = [view.cached(evaluate_series, each.at(cut), measures=measures) for each in view.series]
    display.results_table(view.dataset, view.series, results)
    display.download(tidy_table(results).assign(threshold=cut or "as stored"), "threshold", view=view)


def _confusion_matrix(view: View, series: Series) -> tuple[bool, bool] | None:
    """Returns the cell whose cases are wanted."""
    negative, positive = map(plain, view.dataset.label_names)
    chosen = st.session_state.get("_cell")
    with st.container(key="confusion", gap="xsmall"):
        _, *headings = st.columns([2, 3, 3], gap="xsmall")
        for heading, name in zip(headings, (positive, negative), strict=True):
            heading.caption(f"Called {name}", text_alignment="center")
        for event, name in ((True, positive), (False, negative)):
            side, *columns = st.columns([2, 3, 3], gap="xsmall", vertical_alignment="center")
            side.caption(f"Truly {name}")
            for column, called in zip(columns, (True, False), strict=True):
                cell, count = (event, called), len(in_cell(series, event=event, called_positive=called).rows)
                column.button(
                    f"**{count:,}** {CELLS[cell].lower()}",
                    type="primary" if cell == chosen else "secondary",
                    on_click=st.session_state.update,
                    kwargs={"_cell": None if cell == chosen else cell},
                    width="stretch",
                    wrap=True,
                )
    hint = "Click a cell for its cases."
    if series.is_risk and series.sample.rarer_outcome:
        youden = youden_threshold(series.sample)
        hint += f" Youden's threshold here is {youden:.1%}; being tuned on these cases, it flatters."
    st.caption(hint)
    return chosen


def differences(view: View) -> None:
    if len(view.series) < 2:
        st.info(
            "A comparison needs two sets of risks for the same cases. Select more methods, or upload a "
            "table with a second `probability_…` column."
        )
        return
    reference = choose_series(view.offered, "Compare with", key="reference")
    # Rivals differ from the reference in one way only: in the method, or in the validation.
    rivals = [
        s for s in view.series if (s.method == reference.method) != (s.validation == reference.validation)
    ]
    comparisons, problems = [], []
    for each in rivals:
        try:
            comparisons.append(view.cached(compare, each, reference))
        except UndefinedError as error:
            problems.append(str(error))
    if comparisons:
        st.caption(
            f"Each row minus {plain(reference.title)}, on the same patients. An interval that crosses 0 "
            "shows no clear difference. Nothing is adjusted for the number of comparisons."
        )
        names = [
            each.series.title if each.series.method == reference.method else method_title(each.series.method)
            for each in comparisons
        ]
        display.show_figure(
            difference_figure(comparisons, names), name="differences", alt="Paired differences with intervals"
        )
        table = comparison_table(comparisons)
        display.table(
            table.drop(columns="Minus").assign(Method=names),
            colours=[each.series.colour for each in comparisons],
        )
        display.download(table, "differences", view=view)
    elif not problems:
        st.info("No other selected method was validated in this way. Choose another to compare with.")
    display.notes([*problems, *(note for each in comparisons for note in each.notes)])
