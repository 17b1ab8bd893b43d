"""The only way from a page to torch, taken when a user asks for something that needs the encoder."""

from typing import TYPE_CHECKING

import streamlit as st

from milcore.mil.encoders import is_downloaded
from milcore.study import Study
from milcore.ui.text import plain

if TYPE_CHECKING:
    from milcore.pipelines.inference.scorer import Scorer


def scorer(study: Study) -> "Scorer":
    recipe = study.manifest.recipe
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
