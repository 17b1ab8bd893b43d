"""Stored values to the picture that a viewer shows. There is one policy, and no options."""

import numpy as np
from pydicom import Dataset
from pydicom.multival import MultiValue
from pydicom.pixels import apply_color_lut, apply_modality_lut, apply_voi

from milcore.imaging import tones
from milcore.imaging.dicom.header import frame_attributes


def render(values: np.ndarray, header: Dataset, index: int) -> np.ndarray:
    if values.ndim == 3:
        return values if values.dtype == np.uint8 else tones.to_uint8(values, 0, 2**header.BitsStored - 1)
    if header.PhotometricInterpretation == "PALETTE COLOR":
        return _through_palette(values, header)
    grey = _grey(values, header, index)
    # The two say the same thing, so a file that has both is inverted once.
    inverse = (
        header.PhotometricInterpretation == "MONOCHROME1" or header.get("PresentationLUTShape") == "INVERSE"
    )
    return 255 - grey if inverse else grey


def _through_palette(values: np.ndarray, header: Dataset) -> np.ndarray:
    palette = apply_color_lut(np.arange(np.iinfo(values.dtype).max + 1, dtype=values.dtype), header)[:, :3]
    # Entries are usually 16-bit, but some scanners declare 16 bits and fill only 8.
    return (palette >> 8 if palette.max() > 255 else palette).astype(np.uint8)[values]


def _grey(stored: np.ndarray, header: Dataset, index: int) -> np.ndarray:
    """The first window, else the look-up table, else 8-bit values as they are, else the frame's range."""
    values = apply_modality_lut(stored, frame_attributes(header, index, "PixelValueTransformationSequence"))
    view = frame_attributes(header, index, "FrameVOILUTSequence")
    centre, width = _first(view.get("WindowCenter")), _first(view.get("WindowWidth"))
    if centre is not None and width is not None and width > 0:
        return _window(values, centre, width, view.get("VOILUTFunction"))
    if view.get("VOILUTSequence"):
        bits = view.VOILUTSequence[0].LUTDescriptor[2]
        return tones.to_uint8(apply_voi(values.astype(np.int64), view), 0, 2**bits - 1)
    if stored.dtype == np.uint8:
        return tones.to_uint8(stored, 0, 2**header.BitsStored - 1)
    return tones.stretch(values)


def _window(values: np.ndarray, centre: float, width: float, function: str | None) -> np.ndarray:
    """The three window functions of DICOM PS3.3 C.11.2."""
    if function == "SIGMOID":
        return tones.to_uint8(np.tanh(2 * (values - centre) / width), -1, 1)
    low = centre - width / 2
    return tones.to_uint8(
        values, low, low + (width if function == "LINEAR_EXACT" or width <= 1 else width - 1)
    )


def _first(value: MultiValue | float | str | None) -> float | None:
    try:
        return float(value[0] if isinstance(value, MultiValue) else value)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        return None
