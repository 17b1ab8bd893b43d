"""The only way from a page to torch: scoring, MIL+Max on fewer images, and heat maps."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import streamlit as st

from milcore.cases.case import Case
from milcore.cases.regions import HeatMap
from milcore.cases.thumbnails import poster
from milcore.imaging import Frame, Region, crop_box, prepare
from milcore.mil.encoders import is_downloaded
from milcore.mil.finder import GRID
from milcore.mil.methods import method_title
from milcore.study import Study
from milcore.ui import shell
from milcore.ui.case.pixels import Pixels
from milcore.ui.text import plain
from milcore.ui.viewer import HeatOf
from milcore.words import in_words

if TYPE_CHECKING:
    from milcore.pipelines.inference.scorer import Scorer


def with_ticks(case: Case, pixels: Pixels) -> Case:
    """Without the unticked images. MIL+Max follows only once the case has been encoded."""
    case = case.without(pixels.left_out)
    if pixels.encoded and case.has_weights and not all(map(case.knows, case.methods)):
        return replace(case, rescored=load_scorer(case.study).score(pixels.encoded, case.kept))
    return case


def offer_update(case: Case, pixels: Pixels) -> None:
    stale = in_words([method_title(name) for name in case.methods if not case.knows(name)])
    if not case.knows(case.method):
        st.warning("The risks above still count every image, the unticked ones too.")
    if not case.has_weights:
        st.caption(f"{stale} cannot be updated here: the study does not keep this validation's models.")
    elif not pixels.present:
        st.caption(f"{stale} cannot be updated without the images.")
    elif st.button(f"Update {stale}", icon=":material/refresh:", type="tertiary", help=(
        "This method needs the images' features, so the case is encoded once. After that it updates at once."
    )):  # fmt: skip
        with shell.errors_as_messages():
            scorer = load_scorer(case.study)
            with st.spinner("Encoding the images"):
                prepared = [_prepared(case, pixels.images.frames(image)) for image in range(case.size)]
                pixels.encoded = scorer.encode(prepared, case.angles, folds=case.folds)
            st.rerun()


def heat_maps(case: Case, pixels: Pixels, order: list[int]) -> Iterator[tuple[HeatOf, HeatMap]]:
    scorer = load_scorer(case.study)
    if not case.has_weights:
        st.caption(
            "Heat maps come from this case's cross-validation model, the only one that the study keeps."
        )
    for image in order:
        if not (picture := pixels.images.picture(image)).problem:
            boxes = case.regions[image][picture.frame].boxes if case.regions else None
            subject = HeatOf(image, picture.frame, case.explained, tuple(boxes or ()))
            if subject not in pixels.heat:
                pixels.heat[subject] = _heat_map(scorer, case, poster(pixels.images.frames(image)), subject)
            yield subject, pixels.heat[subject]


def _heat_map(scorer: "Scorer", case: Case, frame: Frame, subject: HeatOf) -> HeatMap:
    from milcore.pipelines.inference.heatmap import heat_map

    crop, (shown,) = crop_box(frame, scorer.recipe.preprocessing), _prepared(case, [frame])
    values = heat_map(
        scorer,
        shown,
        case.scores.image_head,
        folds=case.folds,
        angle=case.angles[subject.image],
        given=Region.of_boxes(subject.boxes).over(crop, GRID).ravel() if subject.boxes else None,
        pair=case.scores.pair,
    )
    return HeatMap.over(frame, crop, values)


def _prepared(case: Case, frames: list[Frame]) -> np.ndarray:
    return np.stack([prepare(frame, case.study.manifest.recipe.preprocessing) for frame in frames])


def load_scorer(study: Study) -> "Scorer":
    """Load a study's models. All views of its classes share them."""
    study, recipe = study.viewing(()), study.manifest.recipe
    if recipe.stores_encoder or recipe.encoder_weights or is_downloaded(recipe.encoder):
        with st.spinner("Loading the model. This takes a few seconds the first time."):
            return _load(study, id(study))
    notice = st.empty()
    notice.info(
        f"Downloading the image encoder {plain(recipe.encoder)} from Hugging Face. This happens once. "
        "Nothing about your images is sent.",
        icon=":material/download:",
    )
    try:
        with st.spinner("Downloading", show_time=True):
            return _load(study, id(study))
    finally:
        notice.empty()


@st.cache_resource(max_entries=2, show_spinner=False)
def _load(_study: Study, identity: int) -> "Scorer":
    from milcore.pipelines.inference.scorer import Scorer

    return Scorer(_study)
