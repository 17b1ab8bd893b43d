"""A closed reader study's results, for its organiser and for each reader."""

from dataclasses import replace
from functools import partial

import pandas as pd
import streamlit as st

from milcore.analysis.blocks import Download, Note
from milcore.analysis.percent import format_risk
from milcore.analysis.selection import Selection
from milcore.cases.readers.organising import unfinished
from milcore.cases.readers.protocol import Protocol
from milcore.cases.readers.reader_study import ReaderStudy, finished_cases, responses, unaided_only
from milcore.cases.readers.sections import ReaderResults
from milcore.study import Study
from milcore.ui.analysis import display
from milcore.ui.text import plain
from milcore.words import counted


def findings(reader_study: ReaderStudy, study: Study) -> None:
    answers = responses(reader_study.id)
    cases = _choose_readers(reader_study, finished_cases(answers))
    unaided = Download("reader-study-unaided-answers", "Unaided answers (CSV)", lambda: unaided_only(answers))
    if cases.empty:
        st.info("No case has both of a reader's answers, so there are no results. Start a new reader study.")
        display.blocks([] if answers.empty else [unaided])
        return
    warnings, aided = list(study.warnings), answers[answers["condition"] == "aided"]
    if 0 < (alone := aided["risk_alone"].sum()) < len(aided):
        warnings.append(
            f"The aid changed on the way: {alone:,} of {counted(len(aided), 'answer')} were given with the "
            "risk alone, without each image's values. The column risk_alone in “Every answer” marks them."
        )
    results = _results(reader_study.id, reader_study.protocol, cases)
    display.blocks([*(Note(warning, warns=True) for warning in warnings), *results.overview().blocks])
    with st.container(horizontal=True):
        every = Download("reader-study-answers", "Every answer (CSV)", lambda: answers)
        display.blocks([every, unaided, results.estimates()])
    sections = results.details()
    *tabs, last = st.tabs([*(section.title for section in sections), "Cases"])
    for tab, section in zip(tabs, sections, strict=True):
        with tab:
            display.blocks(section.blocks)
    with last:
        _case_by_case(reader_study.protocol, cases, study.name)


def own_findings(reader_study: ReaderStudy, reader: str) -> None:
    """Show a reader their own answers only, and cases by the numbers that they know them by."""
    cases = finished_cases(responses(reader_study.id)).query("reader == @reader")
    if cases.empty:
        return
    if note := reader_study.protocol.two_way_note:
        st.caption(plain(note))
    results = _results(reader_study.id, reader_study.protocol, cases)
    display.blocks(results.overview().blocks)
    table = results.performance_table()
    display.table(table.frame.drop(columns=table.heading), meanings=table.meanings)
    st.caption("In brackets are 95% intervals: the fewer the cases, the wider they are.")
    display.notes(table.notes[1:])  # Why some are missing.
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


def _choose_readers(reader_study: ReaderStudy, cases: pd.DataFrame) -> pd.DataFrame:
    """Offer to leave out those who stopped early, since they shrink the cases that all have in common."""
    if cases.empty or not (behind := unfinished(reader_study)):
        return cases
    counts = plain(", ".join(behind.values()))
    st.caption(f"Did not finish: {counts}. The average reader counts only the cases that all finished.")
    complete = cases[~cases["reader"].isin(list(behind))]
    if 0 < len(complete) < len(cases) and st.toggle("Leave out the readers who did not finish"):
        return complete
    return cases


def _case_by_case(protocol: Protocol, cases: pd.DataFrame, study_name: str) -> None:
    names = dict(enumerate(protocol.label_names))
    changed = cases["diagnosis_unaided"] != cases["diagnosis_aided"]
    effect = cases["correct_aided"].map({1: "Wrong to right", 0: "Right to wrong"}).where(changed, "")
    place = Selection(study_name, lead=protocol.method, validations=(protocol.validation,))
    place = place.viewing(protocol.view.positive if protocol.view else ())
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


@st.cache_resource(max_entries=16, show_spinner="Working out the results…")
def _results(key: str, _protocol: Protocol, cases: pd.DataFrame) -> ReaderResults:
    return ReaderResults(_protocol, cases)
