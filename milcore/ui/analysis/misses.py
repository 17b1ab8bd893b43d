"""The gallery of images in which the model missed the outline. It holds scans, so no report has it."""

from functools import lru_cache

import streamlit as st

from milcore.analysis.sections.localisation import misses
from milcore.analysis.selected import Selected
from milcore.analysis.selection import Selection
from milcore.cases.markup import with_regions
from milcore.cases.regions import FrameRegions
from milcore.cases.thumbnails import Thumbnail, cohort_thumbnail
from milcore.cases.worklist import case_links
from milcore.study import ImageLibrary, Study
from milcore.ui import shell
from milcore.ui.analysis.display import MARKUP
from milcore.words import counted

_MOST_SHOWN = 12


def gallery(selected: Selected, study: Study) -> None:
    """Show the first selected validation's. Each opens its case, and Next then stays among the misses."""
    series = selected.leads(selected.risks)[0]
    if (missed := misses(series, study)).empty:
        return
    shown, library = missed.head(_MOST_SHOWN), shell.image_library(study)
    address = Selection(validations=(series.validation,), positive=selected.selection.positive)
    links = case_links(study, missed["bag"].tolist(), address, title="The model missed the outline")
    figures = [
        (link, _title(study, bag, row), _picture(library, row, place, series.validation, library.status(row)))
        for link, (bag, row, place) in zip(links, shown[["bag", "row", "place"]].to_numpy(), strict=False)
    ]
    st.html(MARKUP.gallery(figures))
    which = f"The {len(shown)} with the least overlap of " if len(shown) < len(missed) else "The "
    st.caption(
        f"{which}{counted(len(missed), 'image')} whose peak is off the outline. Dashed: where the model "
        "looked, if it found a lesion. Solid: the outline. Click one to open its case."
    )


def _title(study: Study, bag: str, row: int) -> str:
    rows = study.rows(bag)
    return bag if rows.stop - rows.start == 1 else f"{bag}, image {row - rows.start + 1}"


@lru_cache(maxsize=4 * _MOST_SHOWN)
def _picture(library: ImageLibrary, row: int, place: int, validation: str, status: str) -> Thumbnail:
    """Made again when the file's `status` changes."""
    regions = FrameRegions.of(library.study.found(row, validation)[place])
    picture = cohort_thumbnail(library, row, size=320, place=place)
    return with_regions(picture, regions, library.outlines(row)[place])
