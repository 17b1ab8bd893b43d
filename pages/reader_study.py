"""Reader study: does the model help clinicians to the right diagnosis?"""

import streamlit as st

from milcore.cases.readers.reader_study import reader_studies
from milcore.ui import shell
from milcore.ui.choices import choose
from milcore.ui.review import running
from milcore.ui.review.findings import findings
from milcore.ui.review.planning import plan
from milcore.ui.text import plain

NEW = "new"

study = shell.current_study()
shell.heading(
    "Reader study",
    "Does the model help? Readers diagnose each case blind, then see the model and answer again.",
    simulated=bool(study.manifest.simulation),
)

every = reader_studies(study)
known = {found.id: found for found in every if not found.archived}
titles = {
    key: f"{found.protocol.title} · {found.created.astimezone():%d %b %Y, %H:%M}"
    for key, found in known.items()
}
titles[NEW] = "Start a new one…"
# The page opens on the newest, and stays there when a colleague starts another.
choice_key = f"reader-study-{study.manifest.id}"
if st.session_state.get(choice_key) not in titles:
    st.session_state[choice_key] = next(iter(titles))
chosen = st.session_state[choice_key]
if known:
    with st.container(horizontal=True, vertical_alignment="center"):
        choose("Reader study", titles, chosen, key=choice_key, label_visibility="collapsed", width=340)
        if chosen != NEW:
            closed = known[chosen].closed is not None
            st.badge("Closed" if closed else "Open", color="gray" if closed else "green")
            st.caption(running.describe(known[chosen], study.dictionary))
            running.offer_archiving(known[chosen])
            st.button(
                "New", icon=":material/add:", on_click=st.session_state.update, args=({choice_key: NEW},)
            )

if chosen == NEW:
    with shell.errors_as_messages():
        if started := plan(study, number=len(every) + 1):
            st.session_state[choice_key] = started.id
            st.rerun()
else:
    reader_study = known[chosen]
    if reader_study.protocol.view:
        st.caption(plain(reader_study.protocol.two_way_note))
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
archived = [found for found in every if found.archived]
if archived and (restored := running.archive(archived, study.dictionary)):
    st.session_state[choice_key] = restored.id
    st.rerun()
