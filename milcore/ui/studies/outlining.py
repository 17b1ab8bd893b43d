"""Show the model where to look: the walk through some images, from a study or from the New study form."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import streamlit as st

from milcore.cases.outlining import MORE_IMAGES, Outlinable, Walk, why_unused
from milcore.cases.review.outlines import drawn_outlines
from milcore.cases.revising import can_train_again, too_few
from milcore.cohort import Cohort
from milcore.cohort.audit.inspection import Inspection
from milcore.errors import MilcoreError
from milcore.imaging import Box
from milcore.mil.finder import FEWEST_OUTLINES
from milcore.mil.recipe import Recipe
from milcore.study import Study, list_studies
from milcore.ui import shell
from milcore.ui.choices import choose
from milcore.ui.review.widgets import offline_notice
from milcore.ui.studies import again, tabs
from milcore.ui.studies.draft import Draft
from milcore.ui.text import plain
from milcore.ui.viewer import Boxes, Picture, outline_image
from milcore.words import counted

if TYPE_CHECKING:
    from milcore.pipelines.training.proposals import Proposer

TITLE = "Show the model where to look"
ICON = ":material/highlight_alt:"
_FORM = "(new study)"
"""In the address, in place of a study's name."""
_WALK, _FAILURE, _PROPOSALS = "outlining-walk", "outlining-failure", "outlining-proposals"
_MOST_EXAMPLES = 40
_HEIGHT = 560


def why_not(study: Study) -> str:
    """Say why a study's images cannot be outlined. Empty if they can."""
    if not can_train_again(study):
        return f"'{study.name}' cannot be trained again, so it has no use for outlines."
    if not again.has_images(study):
        return "The study's images are not on this computer. Give their folder under More, Images."
    return why_unused(study.manifest.recipe)


def invite(study: Study) -> None:
    """Offer the walk on the card of a study that has yet to learn where to look."""
    if study.manifest.finds_lesions or why_not(study):
        return
    if st.button(f":primary[{TITLE}]", f"outline-{study.name}", type="tertiary", icon=ICON):
        open_walk(study)


def open_walk(study: Study, bag: str | None = None) -> None:
    """Go to a study's walk. With a `bag`, it opens on that case's images."""
    if not why_not(study):
        _begin(study.name, Walk.through(again.images_of(study), bag))
    st.switch_page("pages/studies.py", query_params={tabs.OUTLINING_KEY: study.name})


def in_form(draft: Draft, cohort: Cohort, inspection: Inspection, recipe: Recipe) -> Cohort:
    """Offer the walk, and give the cohort with the drawn outlines among its `region` cells."""

    def images() -> Outlinable:
        inputs = cohort.bags["bag"].tolist(), cohort.bags["label"].tolist(), cohort.images["path"].tolist()
        build = partial(Outlinable.of_cohort, cohort, inspection, recipe)
        return draft.remember("outlinable", (inputs, cohort.regions.tolist(), inspection, recipe), build)

    if reason := why_unused(recipe):
        st.caption(plain(reason))
        return cohort
    with st.container(horizontal=True, vertical_alignment="center"):
        if st.button(
            TITLE, icon=ICON, help="Optional. A few boxes round lesions usually give a better model."
        ):
            _begin(_FORM, Walk.through(images()))
            st.query_params[tabs.OUTLINING_KEY] = _FORM
            st.rerun()
        if not (cells := images().new_cells() if drawn_outlines() else {}):
            return cohort
        if needed := images().lesions_needed(cells):
            st.caption(f"The drawn outlines will not be used yet. {too_few(needed)}")
            return cohort
        label = f"Use the outlines drawn on {counted(len(cells), 'image')}"
        is_wanted = draft.enter("drawn outlines", st.checkbox, label, True)
        return cohort.with_regions(cells) if is_wanted else cohort


def walk_page(name: str) -> None:
    """Draw the walk of the study with this name, or of the form."""
    study = Study(folder, name) if (folder := list_studies().get(name)) else None
    with st.container(horizontal=True, vertical_alignment="center"):
        with st.container(gap=None):
            lead = "Draw a box round each lesion. It is saved at once. The outcome and risk are hidden."
            shell.heading(TITLE, lead, simulated=bool(study and study.manifest.simulation))
        tab, label = (tabs.NEW, "Back to the form") if name == _FORM else (tabs.ALL, "Back to the studies")
        st.button(label, icon=":material/arrow_back:", on_click=tabs.turn_to, args=(tab,))
    if not (walk := _walk(name, study)):
        return
    _steps(walk)
    with st.container():
        if failure := st.session_state.pop(_FAILURE, None):
            st.error(f"Not saved. {plain(failure)}", icon=":material/error:")
        offline_notice("outlining", "any box that you draw now")
    with st.container(), shell.errors_as_messages():
        if walk.path:
            _image(walk, walk.path)
        else:
            _ending(walk, study)
    if study:
        again.offer(study, key="walk")


def _begin(name: str, walk: Walk) -> None:
    st.session_state[_WALK], st.session_state[_PROPOSALS] = (name, walk), {}


def _walk(name: str, study: Study | None) -> Walk | None:
    """Take up this visitor's walk or, as after a reload, start the study's again. Else say why not."""
    held_for, walk = st.session_state.get(_WALK, ("", None))
    if study is None and held_for == name == _FORM:
        return walk
    if study is None:
        go_back = f"Your outlines are saved. To draw more, go back to the form and press *{TITLE}*."
        st.info(go_back if name == _FORM else plain(f"There is no study '{name}'."))
        return None
    if reason := why_not(study):
        st.info(plain(reason))
        return None
    if held_for != name or walk.source.pictures != again.images_of(study).pictures:
        _begin(name, Walk.through(again.images_of(study)))
    return st.session_state[_WALK][1]


def _steps(walk: Walk) -> None:
    outlined, total = walk.source.outlined(), len(walk.paths)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.button(
            "Back", icon=":material/chevron_left:", disabled=not walk.place, on_click=walk.step, args=(-1,)
        )
        st.button(
            "Next" if walk.path in outlined else "Skip", "outlining-next", icon=":material/chevron_right:",
            disabled=not walk.path, on_click=walk.step, args=(1,),
        )  # fmt: skip
        place = f"Image {walk.place + 1} of {total} · " if walk.path else ""
        st.progress(walk.place / max(total, 1), f"{place}{len(outlined):,} outlined")


def _image(walk: Walk, path: str) -> None:
    def save(picture: str, boxes: Boxes) -> None:
        try:
            walk.save(picture, next(iter(boxes.values()), None))
        except MilcoreError as error:
            st.session_state[_FAILURE] = str(error)

    def finish(picture: str) -> None:
        if _FAILURE not in st.session_state:
            walk.finish(picture)

    with st.container():
        if len(frames := walk.source.pictures[path]) > 1:
            choose(
                "Frame, of those that the model sees", {index: str(index + 1) for index in frames},
                walk.frame_of(path), key=f"outlining-frame-{walk.place}", widget=st.segmented_control,
                on_change=partial(walk.frames.__setitem__, path),
            )  # fmt: skip
    try:
        picture, frame, boxes = walk.show(path)
    except MilcoreError as error:  # Its message names the file, and the name may tell the outcome.
        raise MilcoreError(
            "This image is missing, unreadable or not the one that was scored. Skip it."
        ) from error
    with st.container():
        proposed = _proposal(walk.source, picture) if boxes is None else None
        if boxes is None and walk.source.files["region"][path]:
            st.caption("The cohort's table outlines this image already. A box takes that outline's place.")
    saved: dict[int, Sequence[Box]] = {} if boxes is None else {frame.index: boxes}
    outline_image(
        picture, Picture.of(frame), saved, on_change=save, on_done=finish, proposed=proposed, height=_HEIGHT
    )


def _proposal(source: Outlinable, picture: str) -> Box | None:
    """Propose a box once a few lesions are outlined. It stays the same while the visitor works on it."""
    examples = {name: drawn.outline for name, drawn in source.drawn().items() if drawn.outline}
    examples = dict(list(examples.items())[-_MOST_EXAMPLES:])
    if sum(bool(outline.boxes) for outline in examples.values()) < FEWEST_OUTLINES:
        return None
    proposals = st.session_state[_PROPOSALS]
    if picture not in proposals:
        try:
            with st.spinner("Learning from your boxes"):
                proposer = _proposer(source.recipe.model_dump_json())
                proposals[picture] = proposer.propose(picture, examples, source.read_picture)
        except MilcoreError as error:
            st.caption(f"No box can be proposed. {plain(error)}")
    return proposals.get(picture)


@st.cache_resource(max_entries=1, show_spinner=False)
def _proposer(recipe: str) -> "Proposer":
    from milcore.pipelines.training.proposals import Proposer

    return Proposer(Recipe.model_validate_json(recipe))


def _ending(walk: Walk, study: Study | None) -> None:
    then = "train again" if study else "go back to the form and train"
    st.success(f"That was the last of these images. Outline more, or {then}.", icon=":material/check_circle:")
    if len(walk.paths) < len(walk.source.files):
        st.button(f"{MORE_IMAGES} more images", icon=":material/add:", on_click=walk.extend)
    if not study and (needed := walk.source.lesions_needed(walk.source.new_cells())):
        st.caption(too_few(needed))
