"""The case view: images first, the risks beside them, and the reasons below."""

import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import numpy as np
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from milcore.cases import markup
from milcore.cases.case import Case, columns_in_brief
from milcore.cases.context import Peers, peers, similar_cases
from milcore.cases.explanation import which_counted
from milcore.cases.markup import case_report
from milcore.cases.review import reviews
from milcore.cases.review.history import Call
from milcore.cases.thumbnails import Thumbnail, cohort_thumbnail
from milcore.cases.worklist import Worklist
from milcore.errors import MilcoreError
from milcore.imaging import Boxes
from milcore.mil.methods import CLINICAL_METHODS, METHODS, method_title
from milcore.outcome import CLASS
from milcore.study import ImageLibrary
from milcore.study.catalogue import is_shipped
from milcore.study.images import UNVERIFIED, chosen_folder
from milcore.ui import shell
from milcore.ui.case import encoding
from milcore.ui.case.clickable import clickable
from milcore.ui.case.pixels import Pixels, opening_order
from milcore.ui.choices import choose
from milcore.ui.review.record import record
from milcore.ui.text import plain
from milcore.ui.viewer import FilmstripRow, ImageScores, Tile
from milcore.words import counted

_SIDE_WIDTH = 300
_WARNINGS_SHOWN = 3


def apply_style() -> None:
    st.html(markup.STYLES)
    st.html(Path(__file__).parent / "page.css")


def heading(case_name: str, lead: str, *, simulated: bool) -> tuple[DeltaGenerator, DeltaGenerator]:
    """Return the place for the page's tools at the title's right, and the line that holds `lead`."""
    with st.container(key="case-heading", gap=None):
        with st.container(horizontal=True, vertical_alignment="center"):
            with st.container(gap=None, key="case-title"):
                shell.heading(plain(case_name), "", simulated=simulated)
            tools = st.container(horizontal=True, width="content", vertical_alignment="center", gap="xsmall")
        line = st.container(horizontal=True, vertical_alignment="center", key="case-lead")
        line.caption(plain(lead), width="content")
    return tools, line


def offer_columns(case: Case) -> None:
    """Offer the cohort's columns that the heading has no room for."""
    if len(columns_in_brief(case.study, case.columns)) < len(case.columns):
        with st.popover(f"All {len(case.columns)} columns", type="tertiary"):
            entries = ((case.study.dictionary[name], cell) for name, cell in case.columns.items())
            named = {entry.title: entry.value(cell) for entry, cell in entries}
            st.html(markup.render("columns", columns=named), width=420)


def show_case(
    ticked: Case,
    pixels: Pixels,
    worklist: Worklist | None,
    *,
    tools: DeltaGenerator,
    hint: str,
    on_method: Callable[[str], None],
    on_explain: Callable[[tuple[str, str]], None],
    on_open: Callable[[str], None],
    image: int = 0,
    frame: int = 0,
    on_step: Callable[[int], None] | None = None,
    on_draw: Callable[[str, list[Boxes]], None] | None = None,
    is_open: Callable[[], bool] = lambda: True,
) -> None:
    """Draw the quick parts first, then the slow ones in their places.

    `ticked` lacks unticked images. `image` and `frame` say what opens, as in a `Selection`.
    """
    viewer = pixels.viewer
    case = ticked if ticked.knows(ticked.method) else ticked.without(())
    order = opening_order(case, image)
    with st.container(horizontal=True, gap="medium", key="case-columns"):
        images = st.container(gap="xsmall")
        side = st.container(width=_SIDE_WIDTH, key="case-side", gap="xsmall")
    with images:
        if case.explained:
            _choose_classes(case, on_explain)
        viewer.show(
            _tiles(case, pixels),
            scores=_image_scores(case),
            explorable=True,
            first=order[0],
            first_frame=frame - 1 if frame else None,
            has_pixels=pixels.present,
            outlined=pixels.outlined,
            left_out=sorted(pixels.left_out),
            on_left_out=pixels.leave_out,
            on_step=on_step,
            on_method=on_method,
            on_draw=on_draw if case.regions else None,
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
        untick = " Untick an image to see the risk without it." if case.size > 1 else ""
        st.container(key="case-hint").caption(hint + untick)
    with notices:
        _warnings(case)
    card.html(f'<div class="case">{markup.risk_card(case, similar_risks)}</div>')
    if on_draw and case.uncorrected:
        verdict.button(
            "Go back to the model's box", icon=":material/undo:", type="tertiary", on_click=on_draw,
            args=(pixels.id, [{}] * case.size),
        )  # fmt: skip
    with methods:
        clickable(markup.method_table(case), key="case-methods", on_choice=on_method)
        if not all(map(ticked.knows, ticked.methods)):
            encoding.offer_update(ticked, pixels)
    if case.label is not None:
        with verdict:
            left_out, risk = pixels.left_out, case.risk()
            record(
                case.study,
                case.name,
                _call(case),
                lambda: is_open() and pixels.left_out == left_out,
                referred=risk.is_triaged and risk.zone == "refer",
            )
    why, similar = st.columns([11, 9], gap="large")
    with why:
        _explanation(case)
    if pixels.present:
        viewer.send_pictures((place, pixels.images.picture(place)) for place in order)
    if case.label is not None:
        with images:
            _folder_notice(shell.image_library(case.study), case.name)
    with similar:
        _lookalikes(case, worklist, on_open)
    if pixels.present and viewer.wants_heat:
        with side, shell.errors_as_messages():
            order.sort(key=lambda place: place != viewer.heat_first)
            viewer.send_heat(encoding.heat_maps(case, pixels, order))


def _choose_classes(case: Case, on_explain: Callable[[tuple[str, str]], None]) -> None:
    """Ask which class to explain, and against which. Choosing the second as the first swaps the two."""
    names, (one, other) = case.outcome.classes, case.explained
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", key="case-classes-choice"):
        st.caption("Explain", width="content")
        choose(
            "Explain", names, one, key="case-class-one", width=160, label_visibility="collapsed",
            on_change=lambda name: on_explain((name, one if name == other else other)),
        )  # fmt: skip
        st.caption("against", width="content")
        choose(
            "against", [name for name in names if name != one], other, key="case-class-other", width=160,
            label_visibility="collapsed", on_change=lambda name: on_explain((one, name)),
        )  # fmt: skip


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


def _tiles(case: Case, pixels: Pixels) -> list[Tile]:
    flagged: tuple[int, ...] = ()
    with suppress(MilcoreError):  # The verdict's form says why.
        flagged = () if case.label is None else reviews.review(case.study, case.name).flagged
    return [
        Tile(
            name=case.labels.get(image, ""),
            file=name,
            details=case.details.get(image, {}),
            clip=pixels.clip(image) if image in case.clips else None,
            angle=None if np.isnan(angle) else float(angle),
            flagged=image in flagged,
            unfamiliar=image in case.unfamiliar,
            regions=case.regions.get(image, {}),
        )
        for image, (name, angle) in enumerate(zip(case.image_names, case.angles, strict=True))
    ]


def _image_scores(case: Case) -> ImageScores:
    scores, attending = case.scores, case.attention_method
    borrowed = f"No image classifier was trained: probabilities are {method_title(scores.image_head)}'s own."
    notes = [] if case.probability_method else [borrowed]
    if case.recalibration:
        notes.append("Only the risks are recalibrated.")
    return ImageScores(
        probability=_row(case, case.shown_probabilities, case.probability_method),
        attention=_row(case, scores.attention(attending), attending) if attending else None,
        summary=which_counted(case),
        note=" ".join(notes),
        classes=case.explained,
        frames={
            image: dict(zip(indices, case.all_scores.frame_probabilities(image).tolist(), strict=True))
            for image, indices in case.clips.items()
        },
    )


def _row(case: Case, values: np.ndarray, name: str | None) -> FilmstripRow:
    if name is None:
        return FilmstripRow(case.per_image(values))
    method = METHODS[name]
    risk = case.of_class(case.risk(name))
    return FilmstripRow(
        case.per_image(values), name, method.title, risk.text, method.colour, name == case.method
    )


def _explanation(case: Case) -> None:
    risk = " ".join([case.of_class(case.risk()).text, *case.explained[:1]])
    title = f"Why {risk} under {method_title(case.method)}?"
    if case.explained and case.method != case.probability_method:
        title = f"{method_title(case.method)}: {' against '.join(case.explained)}"
    st.header(plain(title) if case.explained else title, anchor=False)
    st.html(f'<div class="case">{markup.reasons(case)}</div>')
    if lesion := markup.lesion_reasons(case):
        st.subheader("The lesion, and the rest", anchor=False)
        st.html(f'<div class="case">{lesion}</div>')
    if case.clinical and case.method not in CLINICAL_METHODS:
        st.subheader("With the clinical variables", anchor=False)
        st.html(f'<div class="case">{markup.clinical_reasons(case)}</div>')


def _lookalikes(case: Case, worklist: Worklist | None, on_open: Callable[[str], None]) -> None:
    st.header("Similar cases", anchor=False)
    if worklist is None:
        st.caption("This study holds a model only, so it has no cases to compare this one with.")
        return
    library = shell.image_library(case.study)
    others = [
        (other, _thumbnail(library, int(other.row), library.status(int(other.row))))
        for other in similar_cases(case, worklist).itertuples()
    ]
    classes = case.study.bags.set_index("bag").get(CLASS, {})
    html = markup.render("similar", others=others, names=case.study.manifest.label_names, classes=classes)
    if chosen := clickable(html, key="case-similar"):
        on_open(chosen)
    st.caption(
        "The other patients whose images look most like these to the model, with their held-out risk of "
        f"being {plain(case.study.manifest.label_names[1])} under {method_title(case.method)}, and their "
        "outcome. Likeness can come from the scanner or the view as much as from the lesion."
    )


@lru_cache(maxsize=256)
def _thumbnail(library: ImageLibrary, row: int, status: str) -> Thumbnail:
    """Made again when the file's `status` changes."""
    return cohort_thumbnail(library, row, size=320)


def _folder_notice(library: ImageLibrary, bag: str) -> None:
    """Say what is wrong with a cohort case's pictures, if anything, and offer another folder of scans."""
    study, rows = library.study, library.study.rows(bag)
    found = Counter(library.status(row) for row in range(rows.start, rows.stop))
    if found["verified"] == found.total():
        return
    nothing = found["missing"] == found.total()
    with st.container(border=True, key="case-folder", gap="xsmall"):
        if nothing:
            st.markdown("**This case's images are not on this machine**")
            st.caption(
                "A study holds its results but never its scans. If you have them, give their folder: files "
                f"are matched by name, such as {plain(study.images['name'].iloc[rows.start])}."
            )
        elif lacking := found["missing"] + found["unreadable"]:
            st.caption(f"Missing or unreadable in the folder of scans: {counted(lacking, 'image')}.")
        if found["mismatch"]:
            st.warning(
                f"Withheld as not the image that was scored: {counted(found['mismatch'], 'picture')}. The "
                "risks belong to the originals. The folder may hold another patient's or hospital's scans.",
                icon=":material/hide_image:",
            )
        if found["unverified"]:
            st.caption(UNVERIFIED)
        if nothing and is_shipped(study.folder):
            from milcore.ui.studies.images import fetch_button

            fetch_button(study, "case", bag=bag)
        with st.container(horizontal=True):
            chooses = st.button(
                "Choose the folder of scans",
                type="primary" if nothing and not is_shipped(study.folder) else "secondary",
                key="case-choose-folder",
            )
            reset = chosen_folder(study) and st.button("Reset the folder", key="case-reset-folder")
    if chooses or reset:
        # It brings the import of cohorts along, which browsing should not wait for.
        from milcore.ui.studies.images import confirm_reset, images_dialog

        (images_dialog if chooses else confirm_reset)(study)
