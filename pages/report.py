"""Report: a manuscript for the selection, and what the analysis pages show as its supplement."""

from functools import partial
from pathlib import Path

import streamlit as st

from milcore.analysis.report.files import MANUSCRIPT, PAGE, WORD, report_files, zipped
from milcore.analysis.report.methods_text import methods_sections
from milcore.progress import Progress
from milcore.study.authors import LONGEST_ANSWER, QUESTIONS, read_form, save_answers
from milcore.study.thresholds import THRESHOLDS
from milcore.ui import shell
from milcore.ui.analysis import controls, page
from milcore.ui.choices import bind
from milcore.ui.text import plain

MADE = "_report"

selected = page.open_page("Report", "A manuscript for the selection below, with its supplement.")
ids = selected.dataset.ids
form = read_form(ids)


def save(key: str, text: str) -> None:
    with shell.errors_as_messages():
        save_answers(ids, {key: text})


with st.container(horizontal=True, vertical_alignment="bottom"):
    controls.lead(selected)
    controls.act_at(selected)
    with st.popover("More settings", icon=":material/tune:", type="tertiary").container(width=380):
        for control in (controls.threshold, controls.summary, controls.splits):
            control(selected)
with st.expander("What only the authors know", icon=":material/edit_note:", key="authors"):
    st.caption(
        f"{len(form.answers)} of {len(QUESTIONS)} answered. Write whole sentences: each is saved, and goes "
        "into the manuscript as it is. What is left blank stands there as a marked gap."
    )
    for key, question in QUESTIONS.items():
        answer = form.answers.get(key, "")
        st.text_area(
            question.label,
            answer,
            height=68,
            max_chars=LONGEST_ANSWER,
            placeholder=question.wanted,
            **bind(f"authors-{ids[0]}-{key}", answer, partial(save, key)),
        )
with st.container(border=True):
    st.markdown(
        "The **manuscript** reports the lead method and its comparators, with at most four tables and five "
        "figures, one of which shows scans. Its **supplement** holds all that the analysis pages show, and "
        "the TRIPOD+AI checklist. The zip adds each figure and table alone, and every case's risks with its "
        "identifier."
    )
    actions, progress_bar, failure = st.container(horizontal=True), st.empty(), st.container()
st.subheader("Methods")
st.caption("Written from the settings that were really used. It is part of both documents.")
for section in methods_sections(selected):
    items = f" :gray[(TRIPOD+AI {', '.join(section.items)})]" if section.items else ""
    st.markdown(f"**{section.title}.** {plain(section.blocks[0])}{items}", width=900)


def show(progress: Progress) -> None:
    text = f"{progress.stage}: {progress.done} of {progress.total}"
    progress_bar.progress(progress.done / progress.total, text)


thresholds = selected.dataset.study and THRESHOLDS.listed(selected.dataset.study)
identity = selected.dataset, selected.selection, thresholds, form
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

downloads = {
    "manuscript.docx": ("Download the manuscript (Word)", lambda: files[MANUSCRIPT], "download"),
    "report.docx": ("Download the supplement (Word)", lambda: files[WORD], "article"),
    "report.html": ("Download the report (HTML)", lambda: files[PAGE], "language"),
    "report.zip": ("Download everything (zip)", lambda: zipped(files), "folder_zip"),
}
for name, (label, data, icon) in downloads.items():
    actions.download_button(
        label,
        data,
        f"{Path(selected.dataset.name).stem}-{name}",
        key=name.replace(".", "-"),
        type="primary" if name == MANUSCRIPT else "secondary",
        on_click="ignore",
        icon=f":material/{icon}:",
    )
