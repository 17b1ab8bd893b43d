"""What a file is, judged by its first bytes: scanners write DICOM with any extension or none."""

import re
from typing import Literal

from milcore.imaging import unread
from milcore.imaging.source import Source

Format = Literal["dicom", "picture", "video", "zip", "unread"]

PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".gif", ".webp")
VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".avi", ".wmv", ".mkv", ".webm", ".mpg", ".mpeg", ".mts", ".m2ts")
IMAGE_SUFFIXES = frozenset({".dcm", ".dicom", *PICTURE_SUFFIXES, *VIDEO_SUFFIXES})
SIGNATURE_BYTES = 400

# In order: a DICOM preamble may itself be a TIFF header.
SIGNATURES: tuple[tuple[Format, bytes], ...] = (
    ("dicom", rb".{128}DICM"),
    ("picture", rb"\x89PNG|\xff\xd8\xff|II[*+]\0|MM\0[*+]|BM.{4}\0{4}|GIF8[79]a|RIFF.{4}WEBP"),
    ("video", rb"RIFF.{4}AVI |.{4}(ftyp(?!M4A)|moov|mdat|wide)|\x30\x26\xb2\x75|\x1a\x45\xdf\xa3"),
    # MPEG's programme streams, and its transport streams with packets of 188 or 192 bytes.
    ("video", rb"\0\0\x01[\xba\xb3]|G[@-_].{186}G[\0-\x1f@-_].{186}G|.{4}G[@-_].{190}G.{191}G"),
    ("zip", rb"PK(\x03\x04|\x05\x06)"),
    # Without a preamble, a data set opens on an early element of group 0002 or 0008, in either byte order.
    ("dicom", rb"[\x02\x08]\0[\0-\x20]\0|\0\x08\0[\0-\x20][A-Z]{2}"),
)

# SOP classes, which stand near the start of a file and so can be found without parsing it.
B_SCAN = rb"1\.2\.840\.10008\.5\.1\.4\.1\.1\.77\.1\.5\.4(?![.\d])"
EYE_PHOTOGRAPH = rb"1\.2\.840\.10008\.5\.1\.4\.1\.1\.(77\.1\.5\.[12567]|8[12]\.1)(?![.\d])"


def identify(source: Source) -> Format | None:
    start = _start(source, SIGNATURE_BYTES)
    readable = _readable(start)
    return "unread" if _unread(start, readable, source.name) else readable


def unread_format(source: Source) -> unread.UnreadFormat | None:
    """The format of a scan or picture that milcore cannot read. The bytes count before the name."""
    start = _start(source, SIGNATURE_BYTES)
    return _unread(start, _readable(start), source.name)


def _unread(start: bytes, readable: Format | None, name: str) -> unread.UnreadFormat | None:
    if readable in ("dicom", "picture"):
        return None
    # HEIC and AVIF open as an MP4 does.
    return unread.by_signature(start) or (None if readable == "video" else unread.by_name(name))


def _readable(start: bytes) -> Format | None:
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
    if source.path and not source.path.is_file() and source.path.exists():
        return b""
    with source.open() as stream:
        return stream.read(length)
