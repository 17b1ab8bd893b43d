"""Register: new cases with the risks that they were given, their outcomes, and a watch on calibration."""

import streamlit as st

from milcore.cases.register.store import Register
from milcore.ui import shell
from milcore.ui.analysis.page import tabs
from milcore.ui.choices import choose
from milcore.ui.register import batches, entries, shared, watching
from milcore.ui.studies.jobs import job_cards
from milcore.words import counted

ENTRIES, OUTCOMES, WATCH, PROGRESS, BATCH = "Entries", "Outcomes", "Watch", "Progress", "Add a batch"
SOURCES = {"own": "Your register", "simulated": "Simulated cases"}
EMPTY = "The register is empty. Score a case on **New case** and keep it, or **add a batch**."

study = shell.current_study()
own, demo = Register(study), Register(study, is_demo=True)
has_demo = demo.counts().total > 0
asked = st.query_params.get("register") or ("own" if own.counts().total else "simulated")
register = demo if has_demo and asked == "simulated" else own
counts = register.counts()

shell.heading(
    "Register",
    "New cases keep the risk that they were given. As outcomes come in, see whether the risks still hold.",
    simulated=counts.simulated > 0,
)
with st.container(horizontal=True, vertical_alignment="bottom"):
    if has_demo:
        choose(
            "Cases", SOURCES, "simulated" if register is demo else "own",
            key="register-shown", on_change=lambda name: st.query_params.update(register=name), width=200,
        )  # fmt: skip
    if register is demo:
        batches.offer_removal(demo)
    else:
        shared.blinding_control(own)
    batches.offer_the_year(study)
job_cards(batches.jobs_of(study))
if counts.total:
    gone = counts.total - counts.standing
    st.markdown(
        f"**{counted(counts.standing, 'case')}**: {counts.standing - counts.pending:,} with an outcome and "
        f"{counts.pending:,} pending." + (f" Withdrawn or superseded: {gone:,}." if gone else "")
    )

titles = ENTRIES, OUTCOMES, WATCH, PROGRESS, *([BATCH] if register is own else [])
with tabs("view", *titles) as tab, shell.errors_as_messages():
    if tab == BATCH:
        batches.add_a_batch(study)
    elif not (counts.total if tab == ENTRIES else counts.standing):
        st.info(EMPTY)
    elif tab == ENTRIES:
        entries.listed(register, "all")
    elif tab == OUTCOMES:
        with st.container(border=True), shell.errors_as_messages():
            entries.from_a_spreadsheet(register)
        entries.listed(register, "pending")
    else:
        (watching.watch if tab == WATCH else watching.progress)(register)
