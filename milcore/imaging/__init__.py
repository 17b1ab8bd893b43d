"""Files to frames, and frames to what the model sees."""

from milcore.imaging.archives import unpack
from milcore.imaging.files import expand, play, read, read_frame, read_frames
from milcore.imaging.names import Side, angle_from_name, side_from_word
from milcore.imaging.preprocessing import Preprocessing, crop_box, digest, prepare
from milcore.imaging.regions import Boxes, Region
from milcore.imaging.scan import Box, Frame, Scan, Source, mixed_patient_warning

__all__ = [
    "Box",
    "Boxes",
    "Frame",
    "Preprocessing",
    "Region",
    "Scan",
    "Side",
    "Source",
    "angle_from_name",
    "crop_box",
    "digest",
    "expand",
    "mixed_patient_warning",
    "play",
    "prepare",
    "read",
    "read_frame",
    "read_frames",
    "side_from_word",
    "unpack",
]
