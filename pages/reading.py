"""Reading: the only page that a reader's link opens."""

import streamlit as st

from milcore.cases.readers.participant import Participant
from milcore.errors import MilcoreError
from milcore.ui import visitors
from milcore.ui.review.answering import current_window, is_reading, read_case, top_bar, welcome
from milcore.ui.review.findings import own_findings

link = visitors.current_reader()
if link is None:
    raise MilcoreError("This page opens from a reader's link. Find the links on the Reader study page.")

participant, window = Participant(link), current_window(link)
closed = participant.reader_study.closed is not None
step = None if closed else participant.next_step(postponed=window.postponed)
top_bar(participant, window, step)

if closed:
    st.subheader("The study is closed. Thank you for reading.")
    own_findings(participant.reader_study, participant.name)
elif step is None:
    st.success(
        "You have read every case, and all your answers are saved. Thank you. Once the organiser closes the "
        "study, this link shows how you did.",
        icon=":material/task_alt:",
    )
elif is_reading():
    read_case(participant, window, step)
else:
    welcome(participant, window, step)
