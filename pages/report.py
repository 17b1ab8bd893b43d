"""Report: what the analysis pages show for the selection, ready for a paper."""

from pathlib import Path

import streamlit as st

from milcore.analysis.report.files import PAGE, WORD, report_files, zipped
from milcore.analysis.report.methods_text import methods_sections
from milcore.progress import Progress
from milcore.study.thresholds import THRESHOLDS
from milcore.ui import shell
from milcore.ui.analysis import controls, page
from milcore.ui.text import plain

MADE = "_report"

selected = page.open_page(
    "Report", "What the analysis pages show for the selection below, with a methods text, ready for a paper."
)
with st.container(horizontal=True, vertical_alignment="bottom"):
    for control in (controls.lead, controls.summary, controls.threshold, controls.act_at, controls.splits):
        control(selected)
with st.container(border=True):
    st.markdown(
        "One file to read, print or edit in Word: the participants, discrimination, calibration, clinical "
        "utility, added value, centres, subgroups, sample size and the TRIPOD+AI items that they cover. The "
        "zip adds each figure as SVG and PDF, each table as CSV, Excel and LaTeX, and every case's risks "
        "with its identifier."
    )
    actions, progress_bar, failure = st.container(horizontal=True), st.empty(), st.container()
st.subheader("Methods")
st.caption("Written from the settings that were really used. It is part of the report.")
for section in methods_sections(selected):
    items = f" :gray[(TRIPOD+AI {', '.join(section.items)})]" if section.items else ""
    st.markdown(f"**{section.title}.** {plain(section.blocks[0])}{items}", width=900)


def show(progress: Progress) -> None:
    text = f"{progress.stage}: {progress.done} of {progress.total}"
    progress_bar.progress(progress.done / progress.total, text)


thresholds = selected.dataset.study and THRESHOLDS.listed(selected.dataset.study)
identity = selected.dataset, selected.selection, thresholds
made_for, files = st.session_state.get(MADE, (None, None))
if made_for != identity:
    if actions.button("Make the report", type="primary", icon=":material/description:"):
        with failure, shell.errors_as_messages():
            try:
                st.session_state[MADE] = identity, report_files(selected, show)
            finally:
                progress_bar.empty()
            st.rerun()
    st.stop()

name = f"{Path(selected.dataset.name).stem}-report"
downloads = {
    "html": ("Download the report (HTML)", lambda: files[PAGE], "download"),
    "docx": ("Download for Word", lambda: files[WORD], "article"),
    "zip": ("Download everything (zip)", lambda: zipped(files), "folder_zip"),
}
for extension, (label, data, icon) in downloads.items():
    actions.download_button(
        label,
        data,
        f"{name}.{extension}",
        key=f"report-{extension}",
        type="primary" if extension == "html" else "secondary",
        on_click="ignore",
        icon=f":material/{icon}:",
    )
