"""What a file is, judged by its first bytes: scanners write DICOM with any extension or none."""

import re
from typing import Literal

from milcore.imaging.source import Source

Format = Literal["dicom", "picture", "video", "zip"]

PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".gif", ".webp")
IMAGE_SUFFIXES = frozenset({".dcm", ".dicom", *PICTURE_SUFFIXES, ".mp4", ".avi", ".mov"})

# In order: a DICOM preamble may itself be a TIFF header.
SIGNATURES: tuple[tuple[Format, bytes], ...] = (
    ("dicom", rb".{128}DICM"),
    ("picture", rb"\x89PNG|\xff\xd8\xff|II[*+]\0|MM\0[*+]|BM.{4}\0{4}|GIF8[79]a|RIFF.{4}WEBP"),
    ("video", rb"RIFF.{4}AVI |.{4}(ftyp(?!hei|mif1|avif)|moov|mdat|wide)"),
    ("zip", rb"PK(\x03\x04|\x05\x06)"),
    # Without a preamble, a data set opens on an early element of group 0002 or 0008, in either byte order.
    ("dicom", rb"[\x02\x08]\0[\0-\x20]\0|\0\x08\0[\0-\x20][A-Z]{2}"),
)

# SOP classes, which stand near the start of a file and so can be found without parsing it.
B_SCAN = rb"1\.2\.840\.10008\.5\.1\.4\.1\.1\.77\.1\.5\.4(?![.\d])"
EYE_PHOTOGRAPH = rb"1\.2\.840\.10008\.5\.1\.4\.1\.1\.(77\.1\.5\.[12567]|8[12]\.1)(?![.\d])"


def identify(source: Source) -> Format | None:
    start = _start(source, 132)
    return next((name for name, pattern in SIGNATURES if re.match(pattern, start, re.DOTALL)), None)


def eye_role(source: Source) -> Literal["b-scan", "photograph"] | None:
    """Whether a file is an OCT B-scan, or one of the photographs and maps that are exported beside them."""
    try:
        start = _start(source, 256)
    except OSError:
        return None
    if re.search(B_SCAN, start):
        return "b-scan"
    return "photograph" if re.search(EYE_PHOTOGRAPH, start) else None


def _start(source: Source, length: int) -> bytes:
    # Opening a named pipe would wait for ever.
    if source.path and source.path.exists() and not source.path.is_file():
        return b""
    with source.open() as stream:
        return stream.read(length)
