"""The case view: images first, the risks beside them, and the reasons below."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from milcore.cases import markup
from milcore.cases.case import Case
from milcore.cases.context import Peers, peers
from milcore.cases.report import case_report
from milcore.cases.worklist import Worklist
from milcore.errors import MilcoreError
from milcore.imaging import prepare
from milcore.methods import method_title
from milcore.review import reviews
from milcore.ui import shell
from milcore.ui.case import models, reasons
from milcore.ui.case.pixels import Pixels, ask_for_folder, most_suspicious_first
from milcore.ui.review.record import record
from milcore.ui.text import plain
from milcore.ui.viewer import Findings
from milcore.words import counted

_SIDE_WIDTH = 300
_WARNINGS_SHOWN = 3


def dress() -> None:
    st.html(markup.STYLES)
    st.html(Path(__file__).parent / "page.css")


def heading(title: str, lead: str, *, simulated: bool) -> DeltaGenerator:
    """Returns the place for the page's tools, at the title's right."""
    with st.container(key="case-heading", gap=None):
        with st.container(horizontal=True, vertical_alignment="center"):
            with st.container(gap=None):
                shell.heading(plain(title), "", simulated=simulated)
            tools = st.container(horizontal=True, width="content", vertical_alignment="center", gap="xsmall")
        st.caption(plain(lead))
    return tools


def show_case(
    case: Case,
    pixels: Pixels,
    worklist: Worklist,
    *,
    tools: DeltaGenerator,
    hint: str,
    on_open: Callable[[str], None],
    on_step: Callable[[int], None] | None = None,
) -> None:
    """The quick parts are drawn first, and the slow ones arrive in their places."""
    viewer = pixels.viewer
    case = _with_max_pooling(case.without(viewer.left_out), pixels)
    max_is_stale = bool(case.left_out) and "mil-max" in case.study.methods and case.max_pooled is None
    if max_is_stale and len(case.study.methods) == 1:
        case, hint = case.without(()), "The risk still counts every image, until MIL+Max is updated."
    order = most_suspicious_first(case.all_scores)
    with st.container(horizontal=True, gap="medium"):
        images = st.container(gap="xsmall")
        side = st.container(width=_SIDE_WIDTH, key="case-side", gap="xsmall")
    with images:
        viewer.show(
            case.image_names,
            angles=case.angles,
            findings=_findings(case),
            explorable=True,
            first=order[0],
            has_pixels=pixels.present,
            on_step=on_step,
        )
        if not pixels.present:
            ask_for_folder(case.study)
    similar_risks = peers(case, worklist)
    with tools:
        _offer_report(case, pixels, similar_risks)
    with side:
        _risks(case, similar_risks)
        if max_is_stale:
            _offer_max_pooling(case, pixels)
        if case.label is not None:
            whole = case.without(()).risk(case.headline)
            record(case.study, case.name, method=case.headline, risk=whole.value, positive=whole.positive)
        st.container(key="case-hint").caption(hint)
    why, similar = st.columns([11, 9], gap="large")
    with why:
        reasons.waterfall(case)
    if pixels.present:
        viewer.send_pictures((image, pixels.picture(image)) for image in order)
    with similar:
        reasons.lookalikes(case, worklist, on_open)
    if pixels.present and viewer.wants_heat:
        with side, shell.errors_as_messages():
            viewer.send_heat(_heat_maps(case, pixels, order))


def _findings(case: Case) -> Findings:
    scores = case.scores
    borrowed = f"No image classifier was trained: probabilities are {method_title(scores.image_head)}'s own."
    return Findings(
        case.per_image(scores.image_probabilities()),
        {method_title(name): case.per_image(scores.attention(name)) for name in scores.attention_methods},
        unfamiliar=sorted(case.unfamiliar),
        note="" if scores.image_head == "instance" else borrowed,
    )


def _risks(case: Case, similar: Peers | None) -> None:
    for warning in case.warnings[:_WARNINGS_SHOWN]:
        st.warning(plain(warning))
    if rest := case.warnings[_WARNINGS_SHOWN:]:
        with st.expander(counted(len(rest), "more warning"), icon=":material/warning:"):
            for warning in rest:
                st.warning(plain(warning))
    st.html(f'<div class="case">{markup.risk_card(case, similar)}{markup.method_table(case)}</div>')


def _offer_report(case: Case, pixels: Pixels, similar: Peers | None) -> None:
    def report() -> str:
        frames = [pixels.frame(image) for image in range(case.size)]
        return case_report(case, frames, similar, review="" if case.label is None else _review(case))

    stem = re.sub(r"[^0-9A-Za-z]+", "-", case.name).strip("-") or "case"
    st.download_button(
        "Report", report, f"{stem}-report.html", "text/html", on_click="ignore", icon=":material/print:",
        help="This case on one printable page", key="case-report",
    )  # fmt: skip


def _review(case: Case) -> str:
    try:
        saved = reviews.review(case.study, case.name)
    except MilcoreError as error:
        return str(error)
    verdict = saved.verdict and f"{saved.verdict.capitalize()}s with the model."
    flagged = saved.flagged and f"Flagged images: {', '.join(str(image + 1) for image in saved.flagged)}."
    return " ".join(part for part in (verdict, flagged, saved.note) if part)


def _with_max_pooling(case: Case, pixels: Pixels) -> Case:
    if case.left_out and pixels.encoded and case.has_weights and "mil-max" in case.all_scores.methods:
        return replace(
            case, max_pooled=models.scorer(case.study).score(pixels.encoded, case.kept).heads["mil-max"]
        )
    return case


def _offer_max_pooling(case: Case, pixels: Pixels) -> None:
    if not case.has_weights:
        st.caption("MIL+Max cannot be updated here: the study does not keep this validation's models.")
    elif not pixels.present:
        st.caption("MIL+Max cannot be updated without the images.")
    elif st.button("Update MIL+Max too", icon=":material/refresh:", type="tertiary", help=(
        "This method needs the images' features, so the case is encoded once. After that it updates at once."
    )):  # fmt: skip
        with shell.errors_as_messages():
            scorer = models.scorer(case.study)
            with st.spinner("Encoding the images"):
                prepared = np.stack([_prepared(case, pixels, image) for image in range(case.size)])
                pixels.encoded = scorer.encode(prepared, case.angles, folds=case.folds)
            st.rerun()


def _heat_maps(case: Case, pixels: Pixels, order: list[int]) -> Iterator[tuple[int, np.ndarray]]:
    scorer = models.scorer(case.study)
    from milcore.inference.heatmap import heat_map

    if not case.has_weights:
        st.caption(
            "Heat maps come from this case's cross-validation model, the only one that the study keeps."
        )
    for image in order:
        if image not in pixels.heat and not pixels.picture(image).problem:
            pixels.heat[image] = heat_map(
                scorer, _prepared(case, pixels, image), case.scores.image_head, folds=case.folds,
                angle=case.angles[image],
            )  # fmt: skip
        if image in pixels.heat:
            yield image, pixels.heat[image]


def _prepared(case: Case, pixels: Pixels, image: int) -> np.ndarray:
    if (frame := pixels.frame(image)) is None:
        raise MilcoreError(f"{pixels.picture(image).problem} Restore the file to score this case afresh.")
    return prepare(frame, case.study.manifest.recipe.preprocessing)
