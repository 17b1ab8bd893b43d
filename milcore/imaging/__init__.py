"""Files to frames, and frames to what the model sees."""

from milcore.imaging.archives import unpack
from milcore.imaging.containers import expand
from milcore.imaging.names import angle_from_name
from milcore.imaging.preprocessing import Preprocessing, crop_box, digest, prepare
from milcore.imaging.reading import patient_id, read, read_all, read_frame, read_listed
from milcore.imaging.scan import Box, Frame, Scan, mixed_patient_warning
from milcore.imaging.source import Source

__all__ = [
    "Box",
    "Frame",
    "Preprocessing",
    "Scan",
    "Source",
    "angle_from_name",
    "crop_box",
    "digest",
    "expand",
    "mixed_patient_warning",
    "patient_id",
    "prepare",
    "read",
    "read_all",
    "read_frame",
    "read_listed",
    "unpack",
]
