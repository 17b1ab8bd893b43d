"""What a reader sees. It holds no case id and no outcome: `Participant` hands out neither."""

from dataclasses import dataclass, field, replace

import streamlit as st

from milcore.access import ReaderPass
from milcore.analysis.percent import format_risk, format_threshold
from milcore.cases.readers.participant import CONFIDENCE, Advice, Answer, Participant, ReaderTask
from milcore.errors import MilcoreError
from milcore.study import Study
from milcore.ui import shell
from milcore.ui.review.widgets import offline_notice
from milcore.ui.text import plain
from milcore.ui.viewer import Clip, FilmstripRow, ImageScores, Picture, Tile, Viewer

READING = "reading"
"""In the address while cases are on show, so that a restarted server draws the same form."""


@dataclass
class Window:
    """One browser window's state. Losing it loses no answer."""

    resumed: bool
    """Whether it opened on a case, after a reload or a restart, and no answer has been given since."""
    clocked: ReaderTask | None = None
    """The step whose clock this window has started."""
    case: "_OpenCase | None" = None
    postponed: list[int] = field(default_factory=list)
    failure: str = ""
    study: Study | None = None


@dataclass(frozen=True)
class _OpenCase:
    """The case on show, kept so that the reveal need not decode it again."""

    position: int
    tiles: list[Tile]
    pictures: list[Picture]
    values: list[tuple[str, str]]


def current_window(link: ReaderPass) -> Window:
    return st.session_state.setdefault(f"window-{link.reader}", Window(resumed=is_reading()))


def is_reading() -> bool:
    return READING in st.query_params


def top_bar(participant: Participant, window: Window, step: ReaderTask | None) -> None:
    protocol = participant.reader_study.protocol
    title, progress = st.columns([5, 2], vertical_alignment="center", gap="medium")
    with title.container(gap=None, key="reader-title"):
        lead = f"Reader: {plain(participant.name)} · For research use only. Not a medical device."
        shell.heading(plain(protocol.title), lead, simulated=protocol.simulated)
    with progress.container(horizontal=True, vertical_alignment="center", wrap=False):
        st.progress(
            participant.finished / participant.total,
            f"{participant.finished:,} of {participant.total:,} cases saved",
        )
        if is_reading() and step:
            st.button("Pause", icon=":material/pause:", on_click=_pause)
    if failure := window.failure:
        window.failure = ""
        st.error(plain(failure), icon=":material/error:")


def welcome(participant: Participant, window: Window, step: ReaderTask) -> None:
    _stop_clock(participant, window)
    protocol = participant.reader_study.protocol
    negative, positive = map(plain, protocol.label_names)
    begun = participant.finished > 0 or step.locked is not None
    with st.container(border=True, width=720):
        st.subheader("Carry on when you are ready" if begun else f"You will read {participant.total:,} cases")
        st.markdown(
            f"1. Look through the images. Choose between **{negative}** and **{positive}**, and say how sure "
            "you are.\n"
            "2. Lock that answer. It cannot be changed afterwards.\n"
            "3. See what the model thinks, and answer again. The model can be wrong.\n\n"
            "Every answer is saved as you give it, with the time that it took. Pause whenever you like: this "
            "same link brings you back. The outcomes stay hidden until the organiser closes the study."
        )
        if protocol.view:
            st.markdown(plain(protocol.two_way_note))
        if protocol.instructions:
            st.info(_instructions(participant), icon=":material/assignment:")
        label = "Continue" if begun else "Start"
        st.button(label, type="primary", on_click=lambda: st.query_params.update({READING: "1"}))


def read_case(participant: Participant, window: Window, step: ReaderTask) -> None:
    # Everything slow comes first, so that one case's images never stand beside another's answers.
    try:
        study = window.study = window.study or participant.find_study()
        if window.case is None or window.case.position != step.position:
            window.case = _open(participant, step.position, study)
        advice = participant.advice(step.position, study) if step.locked else None
    except MilcoreError as error:
        _trouble(window, step, error)
        return
    case = window.case
    images, panel = st.columns([5, 2], gap="medium")
    with images, st.container(gap=None):
        viewer = Viewer("reading", str(step.position))
        viewer.show(case.tiles, scores=_scores(advice) if advice else None, height=640)
        viewer.send_pictures(enumerate(case.pictures))
    with panel.container(key="reader-panel"):
        st.subheader(f"Case {step.position:,} of {participant.total:,}")
        if case.values:
            st.markdown(" · ".join(f"{plain(name)}: **{plain(value)}**" for name, value in case.values))
        if step.locked and advice:
            _reveal(participant, step.locked, advice)
        _answer_form(participant, window, step, advice)
        if not step.locked:
            st.caption("The model's opinion appears once your answer is locked.")
            if participant.reader_study.protocol.instructions:
                st.expander("Instructions").markdown(_instructions(participant))
    if window.clocked != step:
        participant.clock(step, "shown")
        window.clocked = step


def _pause() -> None:
    st.query_params.pop(READING, None)


def _open(participant: Participant, position: int, study: Study) -> _OpenCase:
    tiles, pictures = [], []
    for image in participant.images(position, shell.image_library(study)):
        clip = None
        if image.clip:
            clip = Clip(
                image.clip, image.frame_count, image.frame_rate, participant.may_see_images, image.surround
            )
        tiles.append(Tile(angle=image.frame.angle, clip=clip))
        pictures.append(replace(Picture.of(image.frame), note="" if image.is_verified else "Unverified"))
    return _OpenCase(position, tiles, pictures, participant.clinical_values(position, study))


def _scores(advice: Advice) -> ImageScores | None:
    if advice.image_risks is None:
        return None
    attention = None if advice.attention is None else FilmstripRow(advice.attention)
    return ImageScores(FilmstripRow(advice.image_risks), attention, frames=advice.frames)


def _reveal(participant: Participant, locked: Answer, advice: Advice) -> None:
    names = [plain(name) for name in participant.reader_study.protocol.label_names]
    confidence = CONFIDENCE[locked.confidence].lower()
    st.markdown(f":material/lock: Saved and locked: **{names[locked.diagnosis]}**, {confidence}")
    with st.container(border=True, key="advice", gap=None):
        st.metric(f"Model's risk of being {names[1]}", format_risk(advice.risk, advice.threshold))
        side = "At or above" if advice.diagnosis else "Below"
        threshold = format_threshold(advice.threshold)
        st.markdown(f":small[{side} its threshold of {threshold}, so it says **{names[advice.diagnosis]}**.]")


def _answer_form(participant: Participant, window: Window, step: ReaderTask, advice: Advice | None) -> None:
    names, locked = participant.reader_study.protocol.label_names, step.locked
    key = f"{step.position}-{step.stage}"

    def save() -> None:
        diagnosis, confidence = st.session_state[f"diagnosis-{key}"], st.session_state[f"confidence-{key}"]
        window.resumed = False
        try:
            risk_alone = advice is not None and advice.image_risks is None
            participant.answer(step, Answer(diagnosis, confidence), risk_alone=risk_alone)
        except MilcoreError as error:
            window.failure = f"Not saved. {error}"

    with st.form(f"answer-{key}", border=False):
        st.segmented_control(
            "Your diagnosis now" if locked else "Your diagnosis", [0, 1], key=f"diagnosis-{key}",
            default=locked.diagnosis if locked else None, required=True, width="stretch",
            format_func=lambda label: plain(names[label][:1].upper() + names[label][1:]),
        )  # fmt: skip
        st.radio(
            "How sure are you?", CONFIDENCE, locked.confidence - 1 if locked else None,
            format_func=CONFIDENCE.__getitem__, key=f"confidence-{key}",
        )  # fmt: skip
        label, icon = ("Save and go on", "arrow_forward") if locked else ("Lock and see the model", "lock")
        st.form_submit_button(
            label, type="primary", icon=f":material/{icon}:", width="stretch", on_click=save
        )
    offline_notice("answer", "this answer")
    if window.resumed:
        st.info("You are back where you were. Not saved yet: this answer.", icon=":material/history:")


def _trouble(window: Window, step: ReaderTask, error: MilcoreError) -> None:
    st.error(f"Case {step.position}: {plain(error)}", icon=":material/hide_image:")
    window.study = None
    with st.container(horizontal=True):
        st.button("Try again")
        st.button("Leave it for later", on_click=window.postponed.append, args=(step.position,))


def _stop_clock(participant: Participant, window: Window) -> None:
    step, window.clocked, window.case, window.resumed = window.clocked, None, None, False
    if step:
        with shell.errors_as_messages():
            participant.clock(step, "paused")


def _instructions(participant: Participant) -> str:
    return "  \n".join(map(plain, participant.reader_study.protocol.instructions.splitlines()))
