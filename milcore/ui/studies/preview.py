"""The crop, as the model will see it, and the angles of radial scans."""

from dataclasses import replace
from pathlib import PurePosixPath

import pandas as pd
import streamlit as st
from PIL import Image, ImageDraw, ImageFilter, ImageOps

from milcore.cohort import Cohort
from milcore.cohort.audit.inspection import Inspection
from milcore.errors import MilcoreError
from milcore.imaging import Frame, Preprocessing, Source, crop_box, prepare, read
from milcore.mil.recipe import Recipe
from milcore.ui.studies.draft import Draft
from milcore.ui.text import plain

_SHOWN = 5
_MOST_FRAMES = 64
_TILE = (320, 240)
_OUTLINE = "#E69F00"
_USUAL_BOX = (0.05, 0.1, 0.95, 1.0)
_CROPS = {"auto": "Find the scan region", "none": "Whole frame", "box": "Fixed box"}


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


def _show(draft: Draft, cohort: Cohort, bag: str, recipe: Recipe) -> None:
    most = recipe.preprocessing.max_frames
    frames = draft.remember("sample", (cohort, bag, most), lambda: _sample(cohort, bag, most))
    for column, (path, frame) in zip(st.columns(_SHOWN), frames, strict=False):
        column.image(_outlined(frame, recipe.preprocessing), width="stretch", output_format="PNG")
        seen = prepare(frame, recipe.preprocessing)
        column.image(seen, plain(PurePosixPath(path).name), width="stretch", output_format="PNG")
    size = recipe.preprocessing.size
    st.caption(
        f"Above, each file with its crop outlined. Below, the {size} × {size} pixels that reach the model."
    )


def _sample(cohort: Cohort, bag: str, max_frames: int) -> list[tuple[str, Frame]]:
    """Read frames spread evenly over a bag, or over the table, which takes in each centre's scanner."""
    images = cohort.images[cohort.images["bag"] == bag] if bag else cohort.images
    paths = images["path"].iloc[[*dict.fromkeys(len(images) * n // _SHOWN for n in range(_SHOWN))]]
    scans = {
        path: read(Source.from_path(cohort.root / path), max_frames=max_frames, skip_blank=True)
        for path in paths
    }
    return [(path, frame) for path, scan in scans.items() for frame in scan.frames[: _SHOWN // len(scans)]]


def _box(draft: Draft, usual: tuple[float, ...]) -> tuple[float, float, float, float]:
    left, top, right, bottom = (round(100 * edge) for edge in usual)
    across, down = st.columns(2, gap="large")
    scale = {"min_value": 0, "max_value": 100, "format": "%d%%"}
    left, right = draft.enter("across", across.slider, "Left and right edge", (left, right), **scale)
    top, bottom = draft.enter("down", down.slider, "Top and bottom edge", (top, bottom), **scale)
    if left == right or top == bottom:
        raise MilcoreError("The box is empty. Move its edges apart.")
    return left / 100, top / 100, right / 100, bottom / 100


def _outlined(frame: Frame, preprocessing: Preprocessing) -> Image.Image:
    """Outline the crop on a frame. The rest is blurred, since a banner may spell the patient's name."""
    whole = ImageOps.contain(Image.fromarray(frame.pixels).convert("RGB"), _TILE)
    scale = whole.width / frame.whole.right
    left, top, right, bottom = (round(edge * scale) for edge in crop_box(frame, preprocessing))
    shown = whole.filter(ImageFilter.GaussianBlur(3))
    shown.paste(whole.crop((left, top, right, bottom)), (left, top))
    ImageDraw.Draw(shown).rectangle(
        (left, top, max(left, right - 1), max(top, bottom - 1)), None, _OUTLINE, 3
    )
    return ImageOps.pad(shown, _TILE)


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
