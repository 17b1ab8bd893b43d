"""The case view: images first, the risks beside them, and the reasons below."""

import re
from collections.abc import Callable
from pathlib import Path

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from milcore.cases import markup
from milcore.cases.case import Case, columns_in_brief
from milcore.cases.context import Peers, peers
from milcore.cases.report import case_report
from milcore.cases.review import reviews
from milcore.cases.review.history import Call
from milcore.cases.worklist import Worklist
from milcore.errors import MilcoreError
from milcore.ui import shell
from milcore.ui.case import encoding, filmstrip, reasons
from milcore.ui.case.clickable import clickable
from milcore.ui.case.folder import folder_notice
from milcore.ui.case.pixels import Pixels, most_suspicious_first
from milcore.ui.review.record import record
from milcore.ui.text import plain
from milcore.words import counted

_SIDE_WIDTH = 300
_WARNINGS_SHOWN = 3


def apply_style() -> None:
    st.html(markup.STYLES)
    st.html(Path(__file__).parent / "page.css")


def heading(case_name: str, lead: str, *, simulated: bool) -> tuple[DeltaGenerator, DeltaGenerator]:
    """Returns the place for the page's tools at the title's right, and the line that holds `lead`."""
    with st.container(key="case-heading", gap=None):
        with st.container(horizontal=True, vertical_alignment="center"):
            with st.container(gap=None, key="case-title"):
                shell.heading(plain(case_name), "", simulated=simulated)
            tools = st.container(horizontal=True, width="content", vertical_alignment="center", gap="xsmall")
        line = st.container(horizontal=True, vertical_alignment="center", key="case-lead")
        line.caption(plain(lead), width="content")
    return tools, line


def offer_columns(case: Case) -> None:
    """Those that the heading has no room for."""
    if len(columns_in_brief(case.study, case.columns)) < len(case.columns):
        with st.popover(f"All {len(case.columns)} columns", type="tertiary"):
            st.html(markup.render("columns", columns=case.columns), width=420)


def show_case(
    ticked: Case,
    pixels: Pixels,
    worklist: Worklist | None,
    *,
    tools: DeltaGenerator,
    hint: str,
    on_method: Callable[[str], None],
    on_open: Callable[[str], None],
    on_step: Callable[[int], None] | None = None,
    is_open: Callable[[], bool] = lambda: True,
) -> None:
    """`ticked` is without the unticked images. The quick parts are drawn first, and the slow ones arrive in
    their places."""
    viewer = pixels.viewer
    case = ticked if ticked.knows(ticked.method) else ticked.without(())
    order = most_suspicious_first(case.all_scores)
    with st.container(horizontal=True, gap="medium", key="case-columns"):
        images = st.container(gap="xsmall")
        side = st.container(width=_SIDE_WIDTH, key="case-side", gap="xsmall")
    with images:
        viewer.show(
            filmstrip.tiles(case, pixels, _flagged(case)),
            scores=filmstrip.image_scores(case),
            explorable=True,
            first=order[0],
            has_pixels=pixels.present,
            left_out=sorted(pixels.left_out),
            on_left_out=pixels.leave_out,
            on_step=on_step,
            on_method=on_method,
        )
    similar_risks = peers(case, worklist)
    with tools:
        _offer_report(case, pixels, similar_risks)
    # Each part keeps its place whether or not the others show, so that a redraw never remounts a control.
    with side:
        notices, card, methods, verdict = (
            st.container(gap="xsmall", key=f"case-{part}")
            for part in ("notices", "card", "choice", "verdict")
        )
        st.container(key="case-hint").caption(hint)
    with notices:
        _warnings(case)
    card.html(f'<div class="case">{markup.risk_card(case, similar_risks)}</div>')
    with methods:
        clickable(markup.method_table(case), key="case-methods", on_choice=on_method)
        if not all(map(ticked.knows, ticked.methods)):
            encoding.offer_update(ticked, pixels)
    if case.label is not None:
        with verdict:
            left_out = pixels.left_out
            record(case.study, case.name, _call(case), lambda: is_open() and pixels.left_out == left_out)
    why, similar = st.columns([11, 9], gap="large")
    with why:
        reasons.explanation(case)
    if pixels.present:
        viewer.send_pictures((image, pixels.images.picture(image)) for image in order)
    if case.label is not None:
        with images:
            folder_notice(shell.image_library(case.study), case.name)
    with similar:
        reasons.lookalikes(case, worklist, on_open)
    if pixels.present and viewer.wants_heat:
        with side, shell.errors_as_messages():
            first = order[0] if viewer.heat_first is None else viewer.heat_first
            viewer.send_heat(
                encoding.heat_maps(case, pixels, sorted(order, key=lambda image: image != first))
            )


def _warnings(case: Case) -> None:
    messages = [(st.warning, text) for text in case.warnings] + [(st.info, text) for text in case.notes]
    for show, text in messages[:_WARNINGS_SHOWN]:
        show(plain(text))
    if rest := messages[_WARNINGS_SHOWN:]:
        kind = "warning" if len(case.warnings) > _WARNINGS_SHOWN else "note"
        with st.expander(counted(len(rest), f"more {kind}")):
            for show, text in rest:
                show(plain(text))


def _offer_report(case: Case, pixels: Pixels, similar: Peers | None) -> None:
    def report() -> str:
        return case_report(
            case, pixels.images.printed, similar, review=[] if case.label is None else _review(case)
        )

    stem = re.sub(r"[^0-9A-Za-z]+", "-", case.name).strip("-") or "case"
    st.download_button(
        "Report", report, f"{stem}-report.html", "text/html", on_click="ignore", icon=":material/print:",
        help="This case on one printable page", key="case-report",
    )  # fmt: skip


def _call(case: Case) -> Call:
    """What the headline says, and so what a verdict is about."""
    risk = case.risk()
    return Call(case.method, case.validation, risk.value, risk.threshold, tuple(sorted(case.left_out)))


def _review(case: Case) -> list[str]:
    try:
        return reviews.sentences(case.study, case.name, _call(case))
    except MilcoreError as error:
        return [str(error)]


def _flagged(case: Case) -> tuple[int, ...]:
    try:
        return () if case.label is None else reviews.review(case.study, case.name).flagged
    except MilcoreError:  # The verdict's form says why.
        return ()
