"""A DICOM file to a scan."""

import re
from collections.abc import Iterable
from typing import BinaryIO

import numpy as np
from pydicom import Dataset, uid

from milcore.errors import MilcoreError
from milcore.imaging import limits
from milcore.imaging.dicom import geometry
from milcore.imaging.dicom.header import read_header, sop_class
from milcore.imaging.dicom.pixel_data import CUT_SHORT, embedded_video, stored_frames
from milcore.imaging.dicom.rendering import render
from milcore.imaging.sampling import Sampling
from milcore.imaging.scan import Frame, Scan
from milcore.imaging.source import Source
from milcore.imaging.video import decode_video

# These have pixels, but are no picture of the patient.
DERIVED_MAPS = (uid.SegmentationStorage, uid.RTDoseStorage, uid.MRSpectroscopyStorage)


def read_dicom(source: Source, sampling: Sampling) -> Scan:
    with source.open() as file:
        header, stream = read_header(file)
        if reason := _reason_to_skip(header):
            return Scan.skipped(source.name, reason)
        total = max(int(header.get("NumberOfFrames") or 1), 1)
        limits.check_frame_count(total)
        angles = geometry.angles(header, total)
        indices = sampling.indices(total, radial=angles is not None)
        limits.check_frame_size(header.Columns, header.Rows, frames=len(indices))
        region = geometry.region(header)
        frames = tuple(
            Frame(
                pixels, index, region, geometry.spacing_mm(header, index), angles[index] if angles else None
            )
            for index, pixels in zip(indices, _pictures(header, stream, indices), strict=True)
        )
    modality = _text(header, "Modality")
    return Scan(
        source.name,
        "image",
        frames=frames,
        total_frames=total,
        modality=modality if modality and re.fullmatch(r"[A-Z]{2,10}", modality) else None,
        patient_id=_text(header, "PatientID"),
    )


def read_patient_id(source: Source) -> str | None:
    with source.open() as file:
        return _text(read_header(file)[0], "PatientID")


def _pictures(header: Dataset, stream: BinaryIO, indices: list[int]) -> Iterable[np.ndarray]:
    if header.file_meta.TransferSyntaxUID in uid.MPEGTransferSyntaxes:
        return decode_video(Source.from_bytes("video", embedded_video(header, stream)), indices)
    stored = stored_frames(header, stream, indices)
    return (render(values, header, index) for index, values in zip(indices, stored, strict=True))


def _reason_to_skip(header: Dataset) -> str | None:
    kind = sop_class(header)
    if "Rows" in header and kind not in DERIVED_MAPS:
        is_localiser = header.get("Modality") == "OP" and "LOCALIZER" in (header.get("ImageType") or ())
        return "The localiser photograph of an OCT scan, not a B-scan." if is_localiser else None
    if "Image Storage" in kind.name or not re.fullmatch(r"(\d+\.){4,}\d+", kind) or not len(header):
        raise MilcoreError(CUT_SHORT)
    if kind == uid.MediaStorageDirectoryStorage:
        return "The index of a DICOM disc. Its images are in the folders beside it."
    contents = kind.name.removesuffix(" Storage") if kind.keyword else "a maker's own data"
    return f"A DICOM file that holds no scan ({contents})."


def _text(header: Dataset, keyword: str) -> str | None:
    return str(header.get(keyword) or "").strip() or None
