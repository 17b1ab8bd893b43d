"""A closed reader study's results, for its organiser and for each reader."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import streamlit as st

from milcore.analysis.blocks import Answer, FigureBlock
from milcore.analysis.percent import format_risk
from milcore.analysis.selection import Selection
from milcore.cases.readers import results as tables
from milcore.cases.readers.organising import readers_of
from milcore.cases.readers.performance import Performance
from milcore.cases.readers.reader_study import ReaderStudy
from milcore.cases.readers.responses import finished_cases, responses, unaided_only
from milcore.cases.readers.results import ReaderResults, analyse, headline
from milcore.mil.methods import ALL_METHODS
from milcore.stats.estimate import Estimate
from milcore.study import Study
from milcore.ui.analysis import display
from milcore.ui.review.figure import readers_figure
from milcore.ui.review.widgets import download
from milcore.ui.text import plain
from milcore.words import counted

MEANINGS = {
    "Accuracy": "The share of cases diagnosed correctly.",
    "Sensitivity": "Of the cases with the outcome, the share diagnosed as having it.",
    "Specificity": "Of the cases without the outcome, the share diagnosed as not having it.",
    "AUROC": "How often a case with the outcome is ranked above one without. A reader's ranking is their "
    "diagnosis and confidence on one ten-point scale. 0.5 is chance.",
    tables.TALKED_INTO: "Of the cases where the reader was wrong and the model right, how often the "
    "reader changed the diagnosis.",
    tables.TALKED_OUT_OF: "Of the cases where the reader was right and the model wrong, how often the "
    "reader changed the diagnosis.",
    tables.AGAINST_MODEL: "Of the cases where the model agreed with the reader, how often the reader "
    "changed the diagnosis all the same.",
}


def findings(reader_study: ReaderStudy, study: Study) -> None:
    answers = responses(reader_study.id)
    cases = _choose_readers(reader_study, finished_cases(answers))
    if cases.empty:
        st.info("No case has both of a reader's answers, so there are no results. Start a new reader study.")
        if not answers.empty:
            _offer_unaided(answers)
        return
    for warning in study.manifest.warnings:
        st.warning(plain(warning), icon=":material/warning:")
    aided = answers[answers["condition"] == "aided"]
    if 0 < (alone := aided["risk_alone"].sum()) < len(aided):
        st.warning(
            f"The aid changed on the way: {alone:,} of {counted(len(aided), 'answer')} were given with the "
            "risk alone, without each image's values. The column `risk_alone` in *Every answer* marks them.",
            icon=":material/warning:",
        )
    results = _analyse(cases)
    _overview(reader_study, results)
    estimates = tables.estimate_table(results).assign(simulated=int(reader_study.protocol.simulated))
    with st.container(horizontal=True):
        download("Every answer (CSV)", "reader-study-answers", lambda: answers)
        _offer_unaided(answers)
        download("Every estimate (CSV)", "reader-study-estimates", lambda: estimates)
    tabs = {
        "Performance": lambda: _performance(reader_study, results.performances),
        "Differences": lambda: _differences(reader_study, results.performances),
        "Influence of the model": lambda: _influence(results),
        "Agreement": lambda: _agreement(results),
        "Time and confidence": lambda: _time(cases),
        "Cases": lambda: _case_by_case(reader_study, cases, study.name),
    }
    for tab, draw in zip(st.tabs(list(tabs)), tabs.values(), strict=True):
        with tab:
            draw()


def own_findings(reader_study: ReaderStudy, reader: str) -> None:
    """A reader sees their own answers only, and cases by the numbers that they know them by."""
    cases = finished_cases(responses(reader_study.id)).query("reader == @reader")
    if cases.empty:
        return
    results = _analyse(cases)
    _overview(reader_study, results)
    display.table(tables.performance_table(results.readers), meanings=MEANINGS)
    st.caption("In brackets are 95% intervals: the fewer the cases, the wider they are.")
    _reasons(value for arm in results.readers[0].measures.values() for value in arm.values())
    names = dict(enumerate(reader_study.protocol.label_names))
    risks = cases["model_risk"].combine(cases["model_threshold"], format_risk)
    shown = {
        "Case": cases["position"],
        "Outcome": cases["truth"].map(names),
        "You, unaided": _marked(cases, "diagnosis_unaided", names),
        "You, with the model": _marked(cases, "diagnosis_aided", names),
        "Model": _marked(cases, "model_diagnosis", names) + " · " + risks,
    }
    st.subheader("Case by case")
    display.table(pd.DataFrame(shown).astype(str))


def _offer_unaided(answers: pd.DataFrame) -> None:
    download("Unaided answers (CSV)", "reader-study-unaided-answers", lambda: unaided_only(answers))


def _choose_readers(reader_study: ReaderStudy, cases: pd.DataFrame) -> pd.DataFrame:
    """One reader who stopped early would otherwise shrink the set of cases that all have in common."""
    total = reader_study.protocol.sampling.size
    behind = [each for each in readers_of(reader_study.id) if each.finished < total]
    if not behind or cases.empty:
        return cases
    counts = ", ".join(f"{each.name} ({each.finished} of {total})" for each in behind)
    st.caption(
        f"Did not finish: {plain(counts)}. The average reader counts only the cases that all finished."
    )
    complete = cases[~cases["reader"].isin([each.name for each in behind])]
    if 0 < len(complete) < len(cases) and st.toggle("Leave out the readers who did not finish"):
        return complete
    return cases


def _overview(reader_study: ReaderStudy, results: ReaderResults) -> None:
    figure = readers_figure(results.performances, ALL_METHODS[reader_study.protocol.method].colour)
    caption = "Each reader unaided and with the model, beside the model alone."
    display.blocks([Answer("", headline(results)), FigureBlock("readers", caption, figure)])


def _performance(reader_study: ReaderStudy, performances: Sequence[Performance]) -> None:
    _by_reader(reader_study, performances, tables.performance_table(performances))
    st.caption(
        "95% intervals: Wilson's for shares and DeLong's for the AUROC. The average reader's allow for new "
        "readers as well as new cases (Obuchowski–Rockette), and are rough when readers are few."
    )
    _reasons(value for each in performances for arm in each.measures.values() for value in arm.values())


def _differences(reader_study: ReaderStudy, performances: Sequence[Performance]) -> None:
    _by_reader(reader_study, performances, tables.difference_table(performances))
    st.caption(
        "Paired on the same cases; shares are in percentage points. An interval that includes 0 leaves the "
        "direction open. Newcombe's 95% intervals for shares, DeLong's for the AUROC and Obuchowski and "
        "Rockette's for the average reader, not adjusted for there being many."
    )
    _reasons(
        t.difference for each in performances for pair in each.differences.values() for t in pair.values()
    )


def _influence(results: ReaderResults) -> None:
    display.table(tables.influence_table(results), meanings=MEANINGS)
    st.caption(
        "Each count is out of the cases where it could have happened, with its 95% interval. A second look "
        "may change a mind even without a model, and this design cannot tell the two apart."
    )
    _reasons(s.share for each in results.influence for s in tables.switches(each).values() if s.chances)


def _time(cases: pd.DataFrame) -> None:
    display.table(tables.time_table(cases))
    st.caption("Median seconds a case with quartiles, and mean confidence from 1 (guessing) to 5 (certain).")


def _by_reader(reader_study: ReaderStudy, performances: Sequence[Performance], table: pd.DataFrame) -> None:
    rows, positive = len(table) // len(performances), reader_study.protocol.label_names[1]
    readers = [f"{one.reader} · {counted(one.n, 'case')}, {one.events:,} {positive}" for one in performances]
    display.table(table.assign(heading=np.repeat(readers, rows)), heading="heading", meanings=MEANINGS)


def _agreement(results: ReaderResults) -> None:
    if not results.agreement:
        st.caption("Agreement needs two readers.")
        return
    display.table(tables.agreement_table(results))
    st.caption(
        "Kappa is agreement beyond chance: 0 is none and 1 is complete. It is Cohen's for a pair and "
        "Fleiss's for all readers, with 95% intervals from resampling the cases."
    )
    _reasons(value for each in results.agreement for value in each.kappa.values())


def _case_by_case(reader_study: ReaderStudy, cases: pd.DataFrame, study_name: str) -> None:
    names = dict(enumerate(reader_study.protocol.label_names))
    changed = cases["diagnosis_unaided"] != cases["diagnosis_aided"]
    effect = cases["correct_aided"].map({1: "Wrong to right", 0: "Right to wrong"}).where(changed, "")
    protocol = reader_study.protocol
    place = Selection(study_name, lead=protocol.method, validations=(protocol.validation,))
    shown = {
        "Images": [replace(place, case=case).address() for case in cases["case"]],
        "Case": cases["case"],
        "Reader": cases["reader"],
        "Outcome": cases["truth"].map(names),
        "Unaided": _marked(cases, "diagnosis_unaided", names),
        "Model's risk": cases["model_risk"],
        "With the model": _marked(cases, "diagnosis_aided", names),
        "Change": effect,
    }
    # The risks stay numbers, so that the column sorts.
    table = pd.DataFrame(shown).sort_values(["Change", "Case"], ascending=[False, True]).style
    for threshold, rows in cases.groupby("model_threshold").groups.items():
        table = table.format(partial(format_risk, threshold=threshold), subset=(rows, "Model's risk"))
    st.dataframe(
        table,
        hide_index=True,
        alt="Every reading, with changed diagnoses first",
        column_config={"Images": st.column_config.LinkColumn(display_text="Open", width=70)},
    )


def _marked(cases: pd.DataFrame, column: str, names: dict[int, str]) -> pd.Series:
    return (cases[column] == cases["truth"]).map({True: "✓ ", False: "✗ "}) + cases[column].map(names)


def _reasons(values: Iterable[Estimate]) -> None:
    display.notes(value.reason for value in values if value.reason)


@st.cache_resource(max_entries=16, show_spinner="Working out the results…")
def _analyse(cases: pd.DataFrame) -> ReaderResults:
    return analyse(cases)
