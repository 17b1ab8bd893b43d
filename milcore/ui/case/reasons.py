"""Below the images: how they add up to the risk, and the cohort's most similar cases."""

from collections.abc import Callable
from functools import lru_cache

import streamlit as st

from milcore.cases import markup
from milcore.cases.case import Case
from milcore.cases.context import similar_cases
from milcore.cases.thumbnails import Thumbnail, cohort_thumbnail
from milcore.cases.worklist import Worklist
from milcore.mil.methods import CLINICAL_METHODS, method_title
from milcore.study import ImageLibrary
from milcore.ui import shell
from milcore.ui.case.clickable import clickable


def explanation(case: Case) -> None:
    st.header(f"Why {case.risk().text} under {method_title(case.method)}?", anchor=False)
    st.html(f'<div class="case">{markup.reasons(case)}</div>')
    if case.clinical and case.method not in CLINICAL_METHODS:
        st.subheader("With the clinical variables", anchor=False)
        st.html(f'<div class="case">{markup.clinical_reasons(case)}</div>')


def lookalikes(case: Case, worklist: Worklist | None, on_open: Callable[[str], None]) -> None:
    st.header("Similar cases", anchor=False)
    if worklist is None:
        st.caption("This study holds a model only, so it has no cases to compare this one with.")
        return
    library = shell.image_library(case.study)
    others = [
        (other, _thumbnail(library, int(other.row), library.status(int(other.row))))
        for other in similar_cases(case, worklist).itertuples()
    ]
    html = markup.render("similar", others=others, names=case.study.manifest.label_names)
    if chosen := clickable(html, key="case-similar"):
        on_open(chosen)
    st.caption(
        "The other patients whose images look most like these to the model, with their held-out risk under "
        f"{method_title(case.method)} and their outcome. Likeness can come from the scanner or the view as "
        "much as from the lesion."
    )


@lru_cache(maxsize=256)
def _thumbnail(library: ImageLibrary, row: int, status: str) -> Thumbnail:
    """Made again when the file's `status` changes."""
    return cohort_thumbnail(library, row, size=320)
