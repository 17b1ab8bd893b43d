"""Report: the chosen data's results, ready for a paper."""

from pathlib import Path

import streamlit as st

from milcore.analysis.evaluation import Summary
from milcore.analysis.report import PAGE, WORD, Scope, report_files, zipped
from milcore.analysis.report.methods_text import methods_sections
from milcore.mil.methods import method_title
from milcore.progress import Progress
from milcore.ui.analysis.controls import choose, choose_act_at, choose_threshold
from milcore.ui.analysis.groups import choose_subgroups
from milcore.ui.analysis.performance import SUMMARIES
from milcore.ui.analysis.view import open_view
from milcore.ui.text import plain

MADE = "_report"

view = open_view(
    "Report", "Figures, tables and a methods text for the selection below, ready for a paper.", methods="all"
)
dataset = view.dataset

with st.container(horizontal=True, vertical_alignment="bottom"):
    titles = {each.method: method_title(each.method) for each in view.series if each.is_risk}
    explanation = "The report summarises this method, follows it by centre, and compares the others with it."
    lead = choose("Lead method", titles, key="lead", help=explanation) if len(titles) > 1 else None
    summary: Summary = "pooled"
    if all(each.rows["fold"].ne("").all() for each in view.series):
        summary = choose("Summary", SUMMARIES, key="summary", default=dataset.summary, width=160)
    threshold = choose_threshold(view.series)
    act_at, is_default = choose_act_at(dataset)
with st.container(horizontal=True, vertical_alignment="bottom"):
    subgroups = choose_subgroups(view)
scope = Scope(
    dataset,
    [each.at(threshold) for each in view.series],
    summary,
    view.selection,
    lead=lead,
    act_at=None if is_default else act_at,
    subgroups=subgroups,
    scores=view.scores,
)

identity = (
    view.cached.key,
    [each.digest for each in scope.series],
    summary,
    view.selection,
    lead,
    act_at,
    subgroups,
)
with st.container(border=True):
    st.markdown(
        "One file to read, print or edit in Word: the participants, discrimination, calibration, clinical "
        "utility, added value, centres, subgroups, sample size and the TRIPOD+AI items that they cover. The "
        "zip adds each figure as SVG and PDF, each table as CSV, Excel and LaTeX, and every case's risks "
        "with its identifier."
    )
    actions = st.empty()
st.subheader("Methods")
st.caption("Written from the settings that were really used. It is part of the report.")
for section in methods_sections(scope):
    items = f" :gray[(TRIPOD+AI {', '.join(section.items)})]" if section.items else ""
    st.markdown(f"**{section.title}.** {plain(section.blocks[0])}{items}", width=900)


def show(progress: Progress) -> None:
    actions.progress(progress.done / progress.total, f"{progress.stage}: {progress.done} of {progress.total}")


made, files = st.session_state.get(MADE, (None, None))
if made != identity:
    if not actions.button("Make the report", type="primary", icon=":material/description:"):
        st.stop()
    files = report_files(scope, show)
    st.session_state[MADE] = identity, files

name = f"{Path(dataset.name).stem}-report"
with actions.container(horizontal=True):
    st.download_button(
        "Download the report (HTML)", files[PAGE], f"{name}.html", "text/html", type="primary",
        on_click="ignore", icon=":material/download:",
    )  # fmt: skip
    st.download_button(
        "Download for Word", files[WORD], f"{name}.docx", on_click="ignore", icon=":material/article:"
    )
    st.download_button(
        "Download everything (zip)", lambda: zipped(files), f"{name}.zip", "application/zip",
        on_click="ignore", icon=":material/folder_zip:",
    )  # fmt: skip
