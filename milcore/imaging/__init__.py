"""Files to frames, and frames to what the model sees."""

from milcore.imaging.archives import unpack
from milcore.imaging.blank import is_blank, is_mask
from milcore.imaging.containers import expand
from milcore.imaging.files import (
    patient_id,
    play,
    read,
    read_all,
    read_frame,
    read_frames,
    side,
)
from milcore.imaging.formats import unread_format
from milcore.imaging.names import angle_from_name
from milcore.imaging.preprocessing import Preprocessing, crop_box, digest, prepare
from milcore.imaging.scan import Box, Frame, Scan, mixed_patient_warning
from milcore.imaging.sides import Side, side_from_word
from milcore.imaging.source import Source

__all__ = [
    "Box",
    "Frame",
    "Preprocessing",
    "Scan",
    "Side",
    "Source",
    "angle_from_name",
    "crop_box",
    "digest",
    "expand",
    "is_blank",
    "is_mask",
    "mixed_patient_warning",
    "patient_id",
    "play",
    "prepare",
    "read",
    "read_all",
    "read_frame",
    "read_frames",
    "side",
    "side_from_word",
    "unpack",
    "unread_format",
]
