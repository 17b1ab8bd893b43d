"""The organiser's view of a reader study: readers' links and progress, closing, archiving, history."""

from functools import partial

import streamlit as st

from milcore import access
from milcore.cases.readers import organising
from milcore.cases.readers.organising import Reader
from milcore.cases.readers.reader_study import ReaderStudy, events_of, has_same_model
from milcore.mil.methods import method_title, validation_title
from milcore.study import Study
from milcore.tables.dictionary import Dictionary
from milcore.ui import shell, visitors
from milcore.ui.confirm import confirm
from milcore.ui.review.planning import SCHEMES
from milcore.ui.review.widgets import local_time
from milcore.ui.text import plain
from milcore.words import in_words

REFRESH_SECONDS = 10


def describe(reader_study: ReaderStudy, dictionary: Dictionary) -> str:
    protocol, sampling = reader_study.protocol, reader_study.protocol.sampling
    parts = [
        f"{sampling.size:,} cases",
        f"{SCHEMES[sampling.scheme].lower()}, seed {sampling.seed}",
        *(": ".join(dictionary.condition(*kept)) for kept in sampling.where.items()),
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
            "and a reader who uses your account can open the app and see outcomes and risks. To enforce "
            "blinding, start it with `milcore app --host 0.0.0.0`, or with `MILCORE_TOKEN` set, and give "
            "readers only their links.",
            icon=":material/visibility:",
        )


def warn_of_another_model(reader_study: ReaderStudy, study: Study) -> None:
    if has_same_model(reader_study, study):
        return
    outlook = (
        "The results use those risks; the Cases page shows today's."
        if reader_study.closed
        else "Readers go on seeing those risks, but no longer each image's values, which went with the old "
        "model. For one and the same aid throughout, close this reader study and start another."
    )
    st.warning(
        f"**This reader study began on an earlier build of the model**, whose risks it keeps. {outlook}",
        icon=":material/history:",
    )


def readers(reader_study: ReaderStudy) -> None:
    st.caption("Send each reader their own link. Point at a link to copy it.")
    for reader in organising.readers_of(reader_study.id):
        with st.container(border=True, key=f"reader-{reader.id}"):
            _reader(reader, reader_study)


@st.fragment(run_every=REFRESH_SECONDS)
def problems(reader_study: ReaderStudy) -> None:
    with shell.errors_as_messages():
        if met := [event for event in events_of(reader_study.id) if event.is_problem]:
            with st.expander(f"Cases that readers could not open ({len(met)})", icon=":material/error:"):
                st.markdown("\n".join(f"- {plain(local_time(e.at))}: {plain(e.text)}" for e in met))


def actions(reader_study: ReaderStudy) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        if st.button(
            "Close and see the results",
            f"close-{reader_study.id}",
            type="primary",
            icon=":material/lock_open:",
        ):
            _confirm_closing(reader_study)
        with (
            st.popover("Add a reader", icon=":material/person_add:"),
            st.form(f"add-reader-{reader_study.id}", True, border=False),
        ):
            name = st.text_input("Name", max_chars=organising.LONGEST_NAME)
            if st.form_submit_button("Add"):
                with shell.errors_as_messages():
                    organising.add_reader(reader_study.id, name)
                    st.rerun()
        st.caption("Results stay hidden until you close the study.")


def offer_archiving(reader_study: ReaderStudy) -> None:
    if not st.button("Archive", f"archive-{reader_study.id}", icon=":material/archive:"):
        return
    title = reader_study.protocol.title
    consequences = [
        _identify(reader_study),
        "It leaves the list, and its readers' links stop working.",
        *([] if reader_study.closed else _unfinished(reader_study)),
        "Every answer is kept. You can restore it from the foot of this page.",
    ]
    confirm(
        f"Archive {title}?", verb="Archive", action=partial(organising.set_archived, reader_study.id, True),
        done=f"Archived {title}.", consequences=consequences,
    )  # fmt: skip


def archive(archived: list[ReaderStudy], dictionary: Dictionary) -> ReaderStudy | None:
    """List them, and return one that was just restored."""
    with st.expander(f"Archived reader studies ({len(archived)})", icon=":material/archive:"):
        for reader_study in archived:
            with st.container(horizontal=True, vertical_alignment="center"):
                st.markdown(f"**{plain(reader_study.protocol.title)}**", width="content")
                created = reader_study.created.astimezone()
                st.caption(f"{created:%d %b %Y} · {describe(reader_study, dictionary)}")
                if st.button("Restore", key=f"restore-{reader_study.id}"):
                    organising.set_archived(reader_study.id, False)
                    return reader_study
    return None


def history(reader_study: ReaderStudy) -> None:
    with st.expander("History", icon=":material/history:"):
        events = events_of(reader_study.id)
        st.markdown("  \n".join(f":gray[{plain(local_time(e.at))}] · {plain(e.text)}" for e in events))


def _reader(reader: Reader, reader_study: ReaderStudy) -> None:
    who, progress, address, buttons = st.columns([1.6, 3.2, 3.2, 3], vertical_alignment="center")
    who.markdown(f"**{plain(reader.name)}**")
    with progress:
        # Only the bar refreshes itself. A refresh of the whole row would close a dialog opened from it.
        every = None if reader_study.closed else REFRESH_SECONDS
        st.fragment(_progress, run_every=every)(reader, reader_study.protocol.sampling.size)
    link = visitors.reader_link(reader.link)
    address.code(link, language=None)
    changes = {"Replace the link": _confirm_new_link}
    if reader.last_answer is None:
        changes |= {"Correct the name": _ask_for_name, "Remove": _confirm_removal}
    with buttons.container(horizontal=True, horizontal_alignment="right", wrap=False, gap="xsmall"):
        st.link_button("Open", link, icon=":material/open_in_new:")
        chosen = st.menu_button("Change", list(changes), key=f"change-{reader.id}", type="tertiary")
    if chosen:
        changes[chosen](reader)


def _progress(reader: Reader, total: int) -> None:
    with shell.errors_as_messages():
        now = {found.id: found for found in organising.readers_of(reader.link.study)}.get(reader.id, reader)
        last = f"last answer {local_time(now.last_answer)}" if now.last_answer else "not started"
        st.progress(now.finished / total, f"{now.finished:,} of {total:,} · {plain(last)}")


def _confirm_new_link(reader: Reader) -> None:
    confirm(
        f"Replace the link of {reader.name}?", verb="Replace the link",
        action=partial(organising.renew_link, reader), done=f"{reader.name} has a new link. Send it to them.",
        consequences=["The old link stops working, even in a window that is open.", "The answers stay."],
    )  # fmt: skip


def _confirm_removal(reader: Reader) -> None:
    confirm(
        f"Remove the reader {reader.name}?", verb="Remove", action=partial(organising.remove_reader, reader),
        done=f"Removed {reader.name}.",
        consequences=["They have given no answer.", "Their link stops working."],
    )  # fmt: skip


@st.dialog("Correct a reader's name")
def _ask_for_name(reader: Reader) -> None:
    with st.form("rename-reader", border=False):
        name = st.text_input("Name", reader.name, max_chars=organising.LONGEST_NAME)
        if st.form_submit_button("Save the name", type="primary"):
            with shell.errors_as_messages():
                organising.rename_reader(reader, name)
                st.rerun()


def _confirm_closing(reader_study: ReaderStudy) -> None:
    title = reader_study.protocol.title
    consequences = [
        _identify(reader_study),
        "It will take no more answers, and readers will see the outcomes. This cannot be undone.",
        *_unfinished(reader_study),
        "Only cases with both of a reader's answers count in the results.",
    ]
    confirm(
        f"Close {title}?", verb="Close for good", action=partial(organising.close, reader_study.id),
        done=f"Closed {title}.", consequences=consequences,
    )  # fmt: skip


def _identify(reader_study: ReaderStudy) -> str:
    """Tell it from another of the same title."""
    names = [reader.name for reader in organising.readers_of(reader_study.id)]
    return f"Started on {local_time(reader_study.created)}, and read by {in_words(names) or 'no one'}."


def _unfinished(reader_study: ReaderStudy) -> list[str]:
    behind = organising.unfinished(reader_study)
    return [f"Not finished: {', '.join(behind.values())}."] if behind else []
