"""Reader study: does the model help clinicians to the right diagnosis?"""

import streamlit as st

from milcore.cases.readers.reader_study import reader_studies
from milcore.ui import shell
from milcore.ui.review import running
from milcore.ui.review.findings import findings
from milcore.ui.review.planning import plan

NEW = "new"

study = shell.current_study()
shell.heading(
    "Reader study",
    "Does the model help? Readers diagnose each case blind, then see the model and answer again.",
    simulated=bool(study.manifest.simulation),
)

every = reader_studies(study)
known = {each.id: each for each in every if not each.archived}
titles = {key: f"{each.protocol.title} · {each.created.astimezone():%d %b %Y}" for key, each in known.items()}
# Keyed by their number, so that the list opens on a reader study that has just been started.
choice_key = f"reader-study-{study.manifest.id}-{len(known)}"
chosen = NEW
if known:
    with st.container(horizontal=True, vertical_alignment="center"):
        chosen = st.selectbox(
            "Reader study", [*known, NEW], format_func=lambda key: titles.get(key, "Start a new one…"),
            key=choice_key, label_visibility="collapsed", width=300,
        )  # fmt: skip
        if chosen != NEW:
            closed = known[chosen].closed is not None
            st.badge("Closed" if closed else "Open", color="gray" if closed else "green")
            st.caption(running.describe(known[chosen]))
            running.offer_archiving(known[chosen])
            st.button(
                "New", icon=":material/add:", on_click=st.session_state.update, args=({choice_key: NEW},)
            )

if chosen == NEW:
    with shell.errors_as_messages():
        if plan(study, number=len(every) + 1):
            st.rerun()
else:
    reader_study = known[chosen]
    running.warn_of_another_model(reader_study, study)
    if reader_study.closed:
        findings(reader_study, study)
        with st.expander("Readers' links, which now show each their own results", icon=":material/link:"):
            running.readers(reader_study)
    else:
        running.who_is_blinded()
        running.readers(reader_study)
        running.problems(reader_study)
        running.actions(reader_study)
    running.history(reader_study)
if archived := [each for each in every if each.archived]:
    running.archive(archived)
