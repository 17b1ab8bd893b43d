"""Train again: what a study has yet to learn from, and the one button that applies it."""

from pathlib import Path

import streamlit as st

from milcore.cases.outlining import Outlinable
from milcore.cases.review.corrections import corrections
from milcore.cases.review.outlines import drawn_outlines
from milcore.cases.revising import Pending, can_train_again
from milcore.study import Study
from milcore.ui import shell
from milcore.ui.studies import tabs
from milcore.ui.text import plain

AWAITED = "awaited-job"
"""The job whose end takes this visitor to Compare."""


def has_images(study: Study) -> bool:
    return bool(study.manifest.simulation or shell.image_library(study).folder)


def images_of(study: Study) -> Outlinable:
    return _images_of(study, shell.image_library(study).folder)


@shell.per_study
def _images_of(study: Study, folder: Path | None) -> Outlinable:
    return Outlinable.of_study(shell.image_library(study))


def offer(study: Study, *, key: str) -> None:
    """Say what is waiting, beside the button. With nothing waiting, draw nothing."""
    if not (can_train_again(study) and (corrections(study) or drawn_outlines())):
        return
    pending = Pending.of(study, images_of(study))
    if pending.note:
        st.caption(pending.note)
    if not pending.changes:
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        if result := pending.result:
            st.caption(plain(f"Trained again as {result.name}, with {pending.changes.description}."))
            if st.button("Before and after", f"compare-{key}", icon=":material/compare_arrows:"):
                shell.open_page("compare", result)
            return
        st.markdown(f"Not yet in the model: {pending.changes.description}.", width="stretch")
        hint = "Makes a new study on the same splits, and compares the two. This one stays."
        if not has_images(study):
            hint = "It needs the study's images. Give their folder under Studies, More, Images."
        is_running = bool((job := pending.job) and job.status().active)
        pressed = st.button(
            "Train again", f"again-{key}", hint, type="primary", icon=":material/model_training:",
            disabled=is_running or not has_images(study),
        )  # fmt: skip
    if pressed:
        st.session_state[AWAITED] = pending.start().name
        tabs.turn_to(tabs.ALL)
        st.switch_page("pages/studies.py", query_params={})
