"""Reading: the only page that a reader's link opens."""

import streamlit as st

from milcore.errors import MilcoreError
from milcore.review.sitting import Sitting
from milcore.ui import guard
from milcore.ui.review.desk import current_desk, read_case, top_bar, welcome
from milcore.ui.review.findings import own_findings

link = guard.current_reader()
if link is None:
    raise MilcoreError("This page opens from a reader's link. Find the links on the Reader study page.")

sitting, desk = Sitting(link), current_desk(link)
closed = sitting.reader_study.closed is not None
step = None if closed else sitting.next_step(postponed=desk.postponed)
top_bar(sitting, desk, step)

if closed:
    st.subheader("The study is closed. Thank you for reading.")
    own_findings(sitting.reader_study, sitting.name)
elif step is None:
    st.success(
        "You have read every case, and all your answers are saved. Thank you. Once the organiser closes the "
        "study, this link shows how you did.",
        icon=":material/task_alt:",
    )
elif desk.is_reading:
    read_case(sitting, desk, step)
else:
    welcome(sitting, desk, step)
