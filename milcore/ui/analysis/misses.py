"""The gallery of images in which the model missed the outline. It holds scans, so no report has it."""

from dataclasses import replace
from functools import lru_cache

import streamlit as st

from milcore.analysis.image_outputs import misses
from milcore.analysis.selected import Selected
from milcore.analysis.selection import Selection
from milcore.cases.markup import with_regions
from milcore.cases.regions import FrameRegions
from milcore.cases.thumbnails import Thumbnail, cohort_thumbnail
from milcore.cases.worklist import among
from milcore.study import ImageLibrary, Study
from milcore.ui import shell
from milcore.ui.analysis.display import MARKUP
from milcore.words import counted

_MOST_SHOWN = 12


def gallery(selected: Selected, study: Study) -> None:
    """Show the first selected validation's. Each opens its image, and Next then stays among the misses."""
    validation, cases = selected.first.validation, selected.first.rows["id"]
    missed = misses(study, validation)
    if (missed := missed[missed["bag"].isin(cases)]).empty:
        return
    shown, library = missed.head(_MOST_SHOWN), shell.image_library(study)
    address = Selection(validations=(validation,), positive=selected.selection.positive, misses=True)
    listed = among(study, missed["bag"].tolist(), address, title="The model missed the outline")
    figures = []
    for bag, image, frame, row, place in shown[["bag", "image", "frame", "row", "place"]].to_numpy():
        link = replace(listed, case=bag, image=image, frame=frame).address()
        title = f"{bag}, image {image}" if study.bag_sizes[bag] > 1 else bag
        figures.append((link, title, _picture(library, row, place, validation, library.status(row))))
    st.html(MARKUP.gallery(figures))
    which = f"The {len(shown)} with the least overlap of " if len(shown) < len(missed) else "The "
    st.caption(
        f"{which}{counted(len(missed), 'image')} whose peak is off the outline. Dashed: where the model "
        "looked, if it found a lesion. Solid: the outline. Click one to open it."
    )


@lru_cache(maxsize=4 * _MOST_SHOWN)
def _picture(library: ImageLibrary, row: int, place: int, validation: str, status: str) -> Thumbnail:
    """Made again when the file's `status` changes."""
    regions = FrameRegions.of(library.study.found(row, validation)[place])
    picture = cohort_thumbnail(library, row, size=320, place=place)
    return with_regions(picture, regions, library.outlines(row)[place])
