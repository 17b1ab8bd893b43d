"""The format of a saved case: PNG files, a printable report, and a record of what a PNG cannot hold."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from milcore.errors import MilcoreError
from milcore.imaging import Box, Frame, Source, digest

RECORD = "milcore-case.json"
REPORT = "milcore-case-report.html"
SEVERAL_PATIENTS = (
    "The files that this case was saved from belonged to several patients, going by their DICOM patient "
    "ids. A risk is for one patient."
)
_LARGEST_RECORD = 10_000_000

_Millimetres = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class SavedImage(BaseModel):
    file: str
    digest: str
    """Of its pixels, by which it is known again under any name."""
    region: Box | None
    spacing_mm: tuple[_Millimetres, _Millimetres] | None
    probability: float


class SavedCase(BaseModel):
    """The risks are a record of what was shown. A case that is opened again is scored afresh."""

    format: Literal[1] = 1
    milcore: str
    study: str
    study_id: str
    outcome: str
    risks: dict[str, float]
    recalibration: str | None
    warnings: tuple[str, ...]
    several_patients: bool
    images: list[SavedImage]


def image_names(angles: np.ndarray, stem: str) -> tuple[str, ...]:
    """Such as `image-2_22.5deg.png`, which gives its angle back to `angle_from_name`."""
    suffixes = (
        "" if np.isnan(angle) else f"_{np.format_float_positional(angle, trim='-')}deg" for angle in angles
    )
    return tuple(f"{stem}-{number}{suffix}.png" for number, suffix in enumerate(suffixes, 1))


def read_record(source: Source) -> SavedCase:
    try:
        with source.open() as file:
            return SavedCase.model_validate_json(file.read(_LARGEST_RECORD))
    except (ValidationError, OSError):
        raise MilcoreError(
            "It is damaged, or from a newer milcore. Without it the images are cropped afresh, so the risk "
            "may differ from the saved one. Copy the saved case again, or upgrade milcore."
        ) from None


def restored(frame: Frame, records: Sequence[SavedCase]) -> Frame:
    """With the scan region and the pixel spacing that it was saved with, if it is one of the records'."""
    images = {image.digest: image for record in records for image in record.images}
    if not images or (image := images.get(digest(frame.pixels))) is None:
        return frame
    region = image.region
    fits = region and region.area and Box.around([region, frame.whole]) == frame.whole
    return replace(frame, region=region if fits else None, spacing_mm=image.spacing_mm)
