"""A DICOM file to a scan, as a viewer shows it. There is one policy, and no options."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import BinaryIO

import numpy as np
from pydicom import Dataset, uid
from pydicom.multival import MultiValue
from pydicom.pixels import apply_color_lut, apply_modality_lut, apply_voi

from milcore.errors import MilcoreError
from milcore.imaging import limits
from milcore.imaging.dicom import facts
from milcore.imaging.dicom.pixel_data import CUT_SHORT, PixelData, embedded_video, open_pixel_data
from milcore.imaging.pictures import stretch, to_uint8
from milcore.imaging.scan import Frame, FrameSampling, Scan, Source, check_index, plausible_date
from milcore.imaging.video import play_video, read_video

# These have pixels, but are no picture of the patient.
DERIVED_MAPS = (uid.SegmentationStorage, uid.RTDoseStorage, uid.MRSpectroscopyStorage)


def read_dicom(source: Source, sampling: FrameSampling) -> Scan:
    with source.open() as file:
        header, stream = facts.read_header(file)
        if reason := _reason_to_skip(header):
            return Scan.skipped(source.name, reason)
        if video := embedded_video(source.name, header, stream):
            scan = read_video(video, sampling, stated=facts.stated_frames(header))
            scan = replace(scan, frames=tuple(_described(frame, header) for frame in scan.frames))
        else:
            scan = _read_frames(source.name, header, stream, sampling)
    modality = facts.text(header, "Modality")
    return replace(
        scan,
        modality=modality if modality and re.fullmatch(r"[A-Z]{2,10}", modality) else None,
        patient_id=facts.text(header, "PatientID"),
        side=facts.side(header),
        scanner=(facts.text(header, "ManufacturerModelName") or facts.text(header, "Manufacturer") or "")[:64]
        or None,
        date=plausible_date(facts.text(header, "StudyDate") or facts.text(header, "ContentDate")),
        frame_rate=(facts.frame_rate(header) or scan.frame_rate) if scan.is_clip else None,
    )


def play_dicom(source: Source, start: int) -> Iterator[Frame]:
    with source.open() as file:
        header, stream = facts.read_header(file)
        if video := embedded_video(source.name, header, stream):
            yield from (_described(frame, header) for frame in play_video(video, start))
            return
        data = open_pixel_data(header, stream)
        check_index(start, data.total)
        limits.check_frame_size(header.Columns, header.Rows)
        yield from _frames(header, data, facts.angles(header, data.total), range(start, data.total))


def _read_frames(name: str, header: Dataset, stream: BinaryIO, sampling: FrameSampling) -> Scan:
    stated, most = (
        facts.stated_frames(header),
        sampling.max_frames if sampling.only is None else len(sampling.only),
    )
    limits.check_frame_count(stated)
    limits.check_frame_size(header.Columns, header.Rows, frames=min(stated, most))
    data = open_pixel_data(header, stream)
    angles = facts.angles(header, data.total)
    indices = sampling.indices(data.total, stated=stated, radial=angles is not None)
    limits.check_frame_size(header.Columns, header.Rows, frames=len(indices))
    scan = sampling.take(name, indices, data.total, partial(_frames, header, data, angles))
    return replace(scan, is_clip=data.total > 1 and angles is None and facts.is_cine(header))


def _frames(
    header: Dataset, data: PixelData, angles: list[float] | None, indices: Iterable[int]
) -> Iterator[Frame]:
    for index in indices:
        pixels = _render(data.values(index), header, index)
        yield _described(Frame(pixels, index, angle=angles[index] if angles else None), header)


def _described(frame: Frame, header: Dataset) -> Frame:
    """Add to the frame what the header says of its geometry, unless that is for another size."""
    if frame.pixels.shape[:2] != (header.Rows, header.Columns):
        return frame
    return replace(
        frame,
        region=facts.region(header),
        spacing_mm=facts.spacing_mm(header, frame.index),
        aspect=facts.aspect(header, frame.index) or frame.aspect,
    )


def _reason_to_skip(header: Dataset) -> str | None:
    kind = facts.sop_class(header)
    if "Rows" in header and kind not in DERIVED_MAPS:
        is_localiser = header.get("Modality") == "OP" and "LOCALIZER" in (header.get("ImageType") or ())
        return "The localiser photograph of an OCT scan, not a B-scan." if is_localiser else None
    if "Image Storage" in kind.name or not re.fullmatch(r"(\d+\.){4,}\d+", kind) or not len(header):
        raise MilcoreError(CUT_SHORT)
    if kind == uid.MediaStorageDirectoryStorage:
        return "The index of a DICOM disc. Its images are in the folders beside it."
    contents = kind.name.removesuffix(" Storage") if kind.keyword else "a maker's own data"
    return f"A DICOM file that holds no scan ({contents})."


def _render(values: np.ndarray, header: Dataset, index: int) -> np.ndarray:
    if values.ndim == 3:
        return values if values.dtype == np.uint8 else to_uint8(values, 0, 2**header.BitsStored - 1)
    if header.PhotometricInterpretation == "PALETTE COLOR":
        return _through_palette(values, header)
    grey = _grey(values, header, index)
    # The two say the same thing, so a file that has both is inverted once.
    is_negative = header.PhotometricInterpretation == "MONOCHROME1"
    return 255 - grey if is_negative or header.get("PresentationLUTShape") == "INVERSE" else grey


def _through_palette(values: np.ndarray, header: Dataset) -> np.ndarray:
    palette = apply_color_lut(np.arange(np.iinfo(values.dtype).max + 1, dtype=values.dtype), header)[:, :3]
    # Entries are usually 16-bit, but some scanners declare 16 bits and fill only 8.
    return (palette >> 8 if palette.max() > 255 else palette).astype(np.uint8)[values]


def _grey(stored: np.ndarray, header: Dataset, index: int) -> np.ndarray:
    """Use the first window, else the look-up table, else 8-bit values as they are, else the range."""
    modality = facts.frame_attributes(header, index, "PixelValueTransformationSequence")
    values = apply_modality_lut(stored, modality)
    view = facts.frame_attributes(header, index, "FrameVOILUTSequence")
    centre, width = _first(view.get("WindowCenter")), _first(view.get("WindowWidth"))
    if centre is not None and width is not None and width > 0:
        return _window(values, centre, width, view.get("VOILUTFunction"))
    if view.get("VOILUTSequence"):
        bits = view.VOILUTSequence[0].LUTDescriptor[2]
        return to_uint8(apply_voi(values.astype(np.int64), view), 0, 2**bits - 1)
    if stored.dtype == np.uint8:
        return to_uint8(stored, 0, 2**header.BitsStored - 1)
    return stretch(values)


def _window(values: np.ndarray, centre: float, width: float, function: str | None) -> np.ndarray:
    """Apply one of the three window functions of DICOM PS3.3 C.11.2."""
    if function == "SIGMOID":
        return to_uint8(np.tanh(2 * (values - centre) / width), -1, 1)
    low = centre - width / 2
    return to_uint8(values, low, low + (width if function == "LINEAR_EXACT" or width <= 1 else width - 1))


def _first(value: MultiValue | float | str | None) -> float | None:
    try:
        return float(value[0] if isinstance(value, MultiValue) else value)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        return None
