"""The crop and the outlines, as the model will see them, and the angles of radial scans."""

from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import TypeVar

import numpy as np
import pandas as pd
import streamlit as st
from PIL import Image, ImageChops, ImageDraw, ImageFilter, ImageOps

from milcore.cohort import Cohort
from milcore.cohort.audit.inspection import Inspection
from milcore.errors import MilcoreError
from milcore.imaging import Frame, Preprocessing, Region, Source, crop_box, prepare, read
from milcore.imaging.outlines import marks_a_lesion, read_outline
from milcore.imaging.scan import DEFAULT_MAX_FRAMES
from milcore.mil.recipe import Recipe
from milcore.ui.studies.draft import Draft
from milcore.ui.text import plain
from milcore.ui.viewer.picture import png_bytes

_SHOWN = 5
_MOST_FRAMES = 64
_TILE = (320, 240)
_CROP_COLOUR, _LESION_COLOUR = "#E69F00", "#56B4E9"
_USUAL_BOX = (0.05, 0.1, 0.95, 1.0)
_CROPS = {"auto": "Find the scan region", "none": "Whole frame", "box": "Fixed box"}

T = TypeVar("T")
_Shown = tuple[str, Frame, Region | None]


def choose_crop(draft: Draft, cohort: Cohort, inspection: Inspection, recipe: Recipe) -> dict[str, object]:
    """Return the crop, and the frames to take of a clip if there is one, as settings of the recipe."""
    usual = recipe.preprocessing.crop
    proposal, box = (usual, _USUAL_BOX) if isinstance(usual, str) else ("box", usual)
    with st.container(horizontal=True):
        bag = _case(draft, cohort)
        hint = "Applies to every image, now and in new cases. Cropping is not certified de-identification."
        crop = draft.pick("crop", "Crop", _CROPS, proposal, widget=st.segmented_control, help=hint)
        setting: dict[str, object] = {}
        if any(inspection.scans[path].is_clip for path in cohort.images["path"]):
            setting["preprocessing.max_frames"] = _frames_per_clip(draft, recipe.preprocessing.max_frames)
    setting["preprocessing.crop"] = _box(draft, box) if crop == "box" else crop
    _show(draft, cohort, bag, recipe.changed(setting))
    return setting


def _frames_per_clip(draft: Draft, usual: int) -> int:
    hint = "Evenly spaced. More frames miss fewer brief findings, and take longer to train and to score."
    field = {"min_value": 1, "max_value": max(usual, _MOST_FRAMES), "width": 160, "help": hint}
    return draft.enter(f"frames in place of {usual}", st.number_input, "Frames per clip", usual, **field)


def show_crop(draft: Draft, cohort: Cohort, recipe: Recipe) -> None:
    """Show the crop of a study that is validated. It is locked with its models."""
    _show(draft, cohort, _case(draft, cohort), recipe)


def _case(draft: Draft, cohort: Cohort) -> str:
    return draft.pick_or_none("case", "Case", cohort.bags["bag"], "A sample of the cohort", width=280)


def show_outlines(draft: Draft, root: Path, cells: dict[str, str]) -> None:
    """Show a few outlines on their images, so that a wrong pairing is seen before any training."""

    def pictures() -> list[tuple[bytes, str]]:
        tried = _spread(list(cells), 4 * _SHOWN)
        paths = [path for path in tried if marks_a_lesion(cells[path], root)] or tried
        sample = _sample(root, {path: cells[path] for path in _spread(paths, _SHOWN)}, DEFAULT_MAX_FRAMES)
        return [
            (
                _outlined(frame, Preprocessing(), outline, with_crop=False),
                plain(PurePosixPath(path).name) + (" (outline not usable)" if outline is None else ""),
            )
            for path, frame, outline in sample
        ]

    shown = draft.remember("outlined sample", (root, cells), pictures)
    for column, (picture, caption) in zip(st.columns(_SHOWN), shown, strict=False):
        column.image(picture, caption, width="stretch", output_format="PNG")


def _show(draft: Draft, cohort: Cohort, bag: str, recipe: Recipe) -> None:
    def sample() -> list[_Shown]:
        """Spread it over a bag, or over the table, which takes in each centre's scanner."""
        images = cohort.images[cohort.images["bag"] == bag] if bag else cohort.images
        rows = _spread(images.to_dict("records"), _SHOWN)
        return _sample(cohort.root, {row["path"]: row.get("region", "") for row in rows}, most)

    def pictures() -> list[tuple[str, bytes, bytes]]:
        return [
            (path, _outlined(frame, preprocessing, outline), png_bytes(prepare(frame, preprocessing)))
            for path, frame, outline in draft.remember("sample", (cohort, bag, most), sample)
        ]

    preprocessing, most = recipe.preprocessing, recipe.preprocessing.max_frames
    shown = draft.remember("cropped sample", (cohort, bag, preprocessing), pictures)
    for column, (path, whole, seen) in zip(st.columns(_SHOWN), shown, strict=False):
        column.image(whole, width="stretch", output_format="PNG")
        column.image(seen, plain(PurePosixPath(path).name), width="stretch", output_format="PNG")
    size = preprocessing.size
    st.caption(
        f"Above, each file with its crop outlined. Below, the {size} × {size} pixels that reach the model."
    )


def _spread(items: list[T], count: int) -> list[T]:
    return [items[place] for place in dict.fromkeys(len(items) * n // count for n in range(count))]


def _sample(root: Path, cells: dict[str, str], max_frames: int) -> list[_Shown]:
    """Read a few frames of these files, the outlined ones first."""
    shown: list[_Shown] = []
    for path, cell in cells.items():
        own = []
        for frame in read(Source.from_path(root / path), max_frames=max_frames, skip_blank=True).frames:
            try:
                own.append((path, frame, read_outline(cell, root, frame)))
            except MilcoreError:  # The audit says why.
                own.append((path, frame, None))
        shown += sorted(own, key=lambda shown: shown[2] is None)[: _SHOWN // len(cells)]
    return shown


def _box(draft: Draft, usual: tuple[float, ...]) -> tuple[float, float, float, float]:
    left, top, right, bottom = (round(100 * edge) for edge in usual)
    across, down = st.columns(2, gap="large")
    scale = {"min_value": 0, "max_value": 100, "format": "%d%%"}
    left, right = draft.enter("across", across.slider, "Left and right edge", (left, right), **scale)
    top, bottom = draft.enter("down", down.slider, "Top and bottom edge", (top, bottom), **scale)
    if left == right or top == bottom:
        raise MilcoreError("The box is empty. Move its edges apart.")
    return left / 100, top / 100, right / 100, bottom / 100


def _outlined(
    frame: Frame, preprocessing: Preprocessing, outline: Region | None, *, with_crop: bool = True
) -> bytes:
    """Draw the crop and the lesion. The rest is blurred, since a banner may spell the patient's name."""
    whole = ImageOps.contain(Image.fromarray(frame.pixels).convert("RGB"), _TILE)
    scale = whole.width / frame.whole.right
    left, top, right, bottom = (round(edge * scale) for edge in crop_box(frame, preprocessing))
    shown = whole.filter(ImageFilter.GaussianBlur(3))
    shown.paste(whole.crop((left, top, right, bottom)), (left, top))
    if with_crop:
        corners = left, top, max(left, right - 1), max(top, bottom - 1)
        ImageDraw.Draw(shown).rectangle(corners, None, _CROP_COLOUR, 3)
    if outline:
        inside = Image.fromarray(outline.over(frame.whole, max(_TILE)) > 0.5).resize(whole.size).convert("L")
        edge = ImageChops.subtract(inside.filter(ImageFilter.MaxFilter(7)), inside)
        shown.paste(_LESION_COLOUR, mask=edge)
    return png_bytes(np.asarray(ImageOps.pad(shown, _TILE)))


def correct_angles(draft: Draft, cohort: Cohort, inspection: Inspection, recipe: Recipe) -> Cohort:
    images = cohort.images
    first_angles = {path: angles[0] for path, angles in inspection.angles.items()}
    found = images["angle"].fillna(images["path"].map(first_angles).astype(float))
    needed = recipe.angle_encoding != "none" or recipe.normalisation == "z-score-per-angle"
    if found.isna().all() and not needed:
        return cohort
    with st.expander(f"Scan angles: known for {found.count():,} of {len(found):,} files", expanded=needed):
        st.caption(
            "From the table, the file name or the DICOM file. Double-click an angle to correct it. For a "
            "file of several scans it is the first scan's, and the others turn with it."
        )
        edited = _edit_angles(draft, cohort, found)
    return replace(cohort, images=images.assign(angle=images["angle"].where(edited == found, edited)))


def _edit_angles(draft: Draft, cohort: Cohort, found: pd.Series) -> pd.Series:
    """Corrections are kept by file, because the editor forgets its own whenever its rows change."""
    paths = cohort.images["path"]
    corrections: dict[str, float] = draft.answers.setdefault(f"angles of {cohort.root}", {})
    key = f"angles-{draft.name}-{hash((cohort.root, *paths, found.to_numpy().tobytes()))}"
    if key not in st.session_state:
        angles = found.mask(paths.isin(corrections), paths.map(corrections)).astype(float)
        st.session_state["angles-shown"] = pd.DataFrame(
            {"Case": cohort.images["bag"], "File": paths, "Angle": angles}
        )
    angle = st.column_config.NumberColumn(min_value=0, max_value=360, format="%g°")
    shown, locked = st.session_state["angles-shown"], ["Case", "File"]
    table = st.data_editor(shown, key=key, disabled=locked, hide_index=True, column_config={"Angle": angle})
    edited = table["Angle"].astype(float).fillna(found)
    changed = edited.notna() & ((edited != found) | paths.isin(corrections))
    corrections.update(zip(paths[changed], edited[changed], strict=True))
    return edited
