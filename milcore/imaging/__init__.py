"""Files to frames, and frames to what the model sees."""

from milcore.imaging.containers import expand, natural_key
from milcore.imaging.preprocessing import Preprocessing, crop_box, digest, prepare
from milcore.imaging.reading import read, read_all, read_frame
from milcore.imaging.scan import Box, Frame, Scan, mixed_patient_warning
from milcore.imaging.source import Source

__all__ = [
    "Box",
    "Frame",
    "Preprocessing",
    "Scan",
    "Source",
    "crop_box",
    "digest",
    "expand",
    "mixed_patient_warning",
    "natural_key",
    "prepare",
    "read",
    "read_all",
    "read_frame",
]
