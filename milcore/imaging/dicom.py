"""DICOM files. Only the frames asked for are decoded, and only the modality and patient id are kept."""

import pydicom
from pydicom.pixels import apply_color_lut, apply_modality_lut, iter_pixels

from milcore.imaging import tones
from milcore.imaging.sampling import Sampling
from milcore.imaging.scan import Frame, Scan
from milcore.imaging.source import Source


def read_dicom(source: Source, sampling: Sampling) -> Scan:
    with source.open() as stream:
        header = pydicom.dcmread(stream, force=True)
    if "Rows" not in header:
        return Scan.skipped(source.name, "A DICOM file that holds no image.")
    total = int(header.get("NumberOfFrames") or 1)
    indices = sampling.indices(total)
    frames = []
    for index, pixels in zip(indices, iter_pixels(header, indices=indices), strict=True):
        if header.PhotometricInterpretation == "PALETTE COLOR":
            pixels = apply_color_lut(pixels, header)
        if pixels.dtype != "uint8":
            pixels = tones.stretch(apply_modality_lut(pixels, header))
        frames.append(Frame(pixels, index))
    return Scan(
        source.name, "image", "", tuple(frames), total, header.get("Modality"), header.get("PatientID")
    )
