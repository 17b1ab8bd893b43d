"""The organiser's view of a reader study: readers' links and progress, closing, and the history."""

import streamlit as st

from milcore import access
from milcore.methods import method_title, validation_title
from milcore.review import organising
from milcore.review.organising import Reader, ReaderStudy
from milcore.ui import guard, shell
from milcore.ui.review.planning import SCHEMES
from milcore.ui.review.record import local_time
from milcore.ui.text import plain

REFRESH_SECONDS = 10


def describe(reader_study: ReaderStudy) -> str:
    protocol, sampling = reader_study.protocol, reader_study.protocol.sampling
    parts = [
        f"{sampling.size:,} cases",
        f"{SCHEMES[sampling.scheme].lower()}, seed {sampling.seed}",
        *(f"{column}: {', '.join(values)}" for column, values in sampling.where.items()),
        f"{method_title(protocol.method)}, {validation_title(protocol.validation).lower()}",
    ]
    return plain(" · ".join(parts))


def who_is_blinded() -> None:
    if access.is_shared():
        st.info(
            "A reader's link opens only their own reading, so send each one privately. **Anyone with the "
            "access token, you included, can see outcomes and risks on the other pages** and is not blinded.",
            icon=":material/visibility_off:",
        )
    else:
        st.warning(
            "**The app is not shared, so blinding rests on trust.** The links work on this computer only, "
            "and a reader who opens the app's main address can see outcomes and risks. To enforce blinding, "
            "start it with `milcore app --host 0.0.0.0`, or with `MILCORE_TOKEN` set, and give readers only "
            "their links.",
            icon=":material/visibility:",
        )


@st.fragment(run_every=REFRESH_SECONDS)
def live_readers(reader_study: ReaderStudy) -> None:
    with shell.errors_as_messages():
        readers(reader_study)
        problems = [event for event in organising.events_of(reader_study.id) if event.is_problem]
        if problems:
            with st.expander(f"Cases that readers could not open ({len(problems)})", icon=":material/error:"):
                st.markdown("\n".join(f"- {plain(local_time(e.at))}: {plain(e.text)}" for e in problems))


def readers(reader_study: ReaderStudy) -> None:
    st.caption("Send each reader their own link. Point at a link to copy it.")
    for reader in organising.readers_of(reader_study.id):
        with st.container(border=True, key=f"reader-{reader.id}"):
            _reader(reader, reader_study.protocol.sampling.size)


def actions(reader_study: ReaderStudy) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        if st.button("Close and see the results", type="primary", icon=":material/lock_open:"):
            _confirm_closing(reader_study)
        with (
            st.popover("Add a reader", icon=":material/person_add:"),
            st.form("add-reader", True, border=False),
        ):
            name = st.text_input("Name", max_chars=organising.LONGEST_NAME)
            if st.form_submit_button("Add"):
                with shell.errors_as_messages():
                    organising.add_reader(reader_study.id, name)
                    st.rerun()
        st.caption("Results stay hidden until you close the study.")


def history(reader_study: ReaderStudy) -> None:
    with st.expander("History", icon=":material/history:"):
        events = organising.events_of(reader_study.id)
        st.markdown("  \n".join(f":gray[{plain(local_time(e.at))}] · {plain(e.text)}" for e in events))


def _reader(reader: Reader, total: int) -> None:
    who, progress, address, buttons = st.columns([1.6, 3.4, 3.6, 2.4], vertical_alignment="center")
    who.markdown(f"**{plain(reader.name)}**")
    last = f"last answer {local_time(reader.last_answer)}" if reader.last_answer else "not started"
    progress.progress(reader.finished / total, f"{reader.finished:,} of {total:,} · {plain(last)}")
    link = guard.reader_link(reader.link)
    address.code(link, language=None)
    with buttons.container(horizontal=True, horizontal_alignment="right", wrap=False):
        st.link_button("Open", link, icon=":material/open_in_new:")
        with st.popover("Replace", key=f"link-{reader.id}", type="tertiary"):
            st.markdown("If this link went astray, replace it. The old one stops working; the answers stay.")
            if st.button("Replace the link", key=f"renew-{reader.id}"):
                organising.renew_link(reader)
                st.rerun()


@st.dialog("Close this reader study?")
def _confirm_closing(reader_study: ReaderStudy) -> None:
    st.markdown("It will take no more answers, and readers will see the outcomes. This cannot be undone.")
    total = reader_study.protocol.sampling.size
    with shell.errors_as_messages():
        if behind := [each for each in organising.readers_of(reader_study.id) if each.finished < total]:
            names = ", ".join(f"{each.name} ({each.finished} of {total})" for each in behind)
            st.warning(f"Not finished: {plain(names)}. Only cases with both answers will count.")
        if st.button("Close for good", type="primary"):
            organising.close(reader_study.id)
            st.rerun()
