"""The format of a saved case: lossless pictures, a report, and a record of what they cannot hold."""

import json
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from milcore.errors import unless_damaged
from milcore.imaging import Box, Frame, Region, Scan, Side, Source, digest, read
from milcore.imaging.bags import BagFile
from milcore.imaging.bags.from_files import Offered
from milcore.imaging.scan import MAX_ASPECT, MAX_RATE
from milcore.mil.methods import headline_method
from milcore.study.manifest import Manifest

RECORD = "milcore-case.json"
REPORT = "milcore-case-report.html"
_LARGEST_RECORD = 10_000_000
_DAMAGED = (
    "It is damaged, or from a newer milcore. Without it the images are cropped afresh, so the risk may "
    "differ from the saved one. Copy the saved case again, or upgrade milcore."
)

Mixture = Literal["several-patients", "both-eyes"]
MIXTURES: dict[Mixture, str] = {
    "several-patients": "The files that this case was saved from belonged to several patients, going by "
    "their DICOM patient ids. A risk is for one patient.",
    "both-eyes": "The files that this case was saved from were of both eyes. A risk is for one eye.",
}
"""Warnings that rest on headers and file names, which a saved case does not keep."""

_Millimetres = Annotated[float, Field(gt=0, allow_inf_nan=False)]
_Share = Annotated[float, Field(ge=0, le=1)]


class SavedFrame(BaseModel, frozen=True):
    digest: str
    """Of its pixels, by which it is known again under any name."""
    region: Box | None
    spacing_mm: tuple[_Millimetres, _Millimetres] | None
    aspect: float = Field(default=1, ge=1 / MAX_ASPECT, le=MAX_ASPECT)
    boxes: tuple[Box, ...] = ()
    """Where the user put the lesion."""


class SavedImage(BaseModel, frozen=True):
    """One instance: a PNG for a still, or a TIFF with a page for each scored frame of a clip."""

    file: str
    probability: float
    frames: tuple[SavedFrame, ...]
    is_clip: bool = False
    frame_rate: float | None = Field(default=None, gt=0, lt=MAX_RATE)
    """Of the saved frames, so that they take as long to play as the clip did."""
    side: Side | None = None


class SavedCase(BaseModel):
    """The risks are a record of what was shown. A case that is opened again is scored afresh."""

    format: Literal[2, 3] = 3
    """Format 2 had no boxes and no `classes`."""
    milcore: str
    study: str
    study_id: str
    build: str
    outcome: str
    method: str
    """The lead method."""
    risks: dict[str, _Share]
    classes: dict[str, dict[str, _Share]] = {}
    """With more than two, each one's risk by method."""
    recalibration: str | None
    values: dict[str, str] = {}
    """The clinical ones, as typed."""
    warnings: tuple[str, ...]
    mixtures: tuple[Mixture, ...]
    images: list[SavedImage]

    def is_from(self, manifest: Manifest) -> bool:
        """Whether these very weights scored it. Format 1 knew an external validation by its own id."""
        return self.build in (manifest.build, manifest.id if manifest.trained_on else None)


def read_record(source: Source) -> SavedCase:
    with unless_damaged(_DAMAGED), source.open() as file:
        document = json.loads(file.read(_LARGEST_RECORD))
        return SavedCase.model_validate(_upgraded(document) if document["format"] == 1 else document)


def marked(files: Iterable[Offered], records: Sequence[SavedCase], manifest: Manifest) -> Iterator[Offered]:
    """Give one file for each of the records' images its boxes. If these weights saved it, mark it too, so
    that the case reopens with just what it counted."""
    unclaimed = {
        image: number if record.is_from(manifest) else None
        for number, record in sorted(enumerate(records), key=lambda entry: entry[1].is_from(manifest))
        for image in record.images
    }
    for file in files:
        if unclaimed and isinstance(file, BagFile):
            scan = read(file.source, max_frames=manifest.recipe.preprocessing.max_frames)
            if image := _find(scan, unclaimed):
                file = replace(file, saved_in=unclaimed.pop(image), outline=partial(_outline, image))
        yield file


def _outline(image: SavedImage, frame: Frame) -> Region | None:
    saved = dict(enumerate(image.frames)).get(frame.index)
    boxes = [box for box in saved.boxes if _fits(box, frame)] if saved else []
    return Region.of_boxes(boxes) if boxes else None


def _fits(box: Box | None, frame: Frame) -> bool:
    return bool(box and box.area and Box.around([box, frame.whole]) == frame.whole)


def restored(scan: Scan, records: Sequence[SavedCase]) -> Scan:
    """Add what was known of a scan when it was saved, if it is one of the records' images."""
    image = _find(scan, [image for record in records for image in record.images])
    if image is None:
        return scan
    known = {frame.digest: frame for frame in image.frames}
    frames = tuple(_restored(frame, known[digest(frame.pixels)]) for frame in scan.frames)
    return replace(scan, frames=frames, is_clip=image.is_clip, frame_rate=image.frame_rate, side=image.side)


def _find(scan: Scan, images: Collection[SavedImage]) -> SavedImage | None:
    """Find a scan by its pixels. Between images that differ only in crop or scale, its name decides."""
    if not images or not scan.frames:
        return None
    digests = {digest(frame.pixels) for frame in scan.frames}
    alike = [
        image
        for image in images
        if digests <= {frame.digest for frame in image.frames}
        and (scan.total_frames > 1) == (len(image.frames) > 1)
    ]
    return max(alike, key=lambda image: scan.name.endswith(image.file), default=None)


def _restored(frame: Frame, saved: SavedFrame) -> Frame:
    region = saved.region if _fits(saved.region, frame) else None
    return replace(frame, region=region, spacing_mm=saved.spacing_mm, aspect=saved.aspect)


def _upgraded(document: dict[str, Any]) -> dict[str, Any]:
    """In format 1 every image was one frame, and a study's id named its weights too."""
    return document | {
        "format": 2,
        "build": document["study_id"],
        "method": headline_method(document["risks"]),
        "mixtures": ["several-patients"] if document["several_patients"] else [],
        "images": [image | {"frames": [image]} for image in document["images"]],
    }
