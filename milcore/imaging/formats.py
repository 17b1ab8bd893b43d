"""What a file is, judged by its first bytes: scanners write DICOM with any extension or none."""

import re
from typing import Literal

from milcore.imaging.source import Source

Format = Literal["dicom", "picture", "video", "zip"]

# In order: a DICOM preamble may itself be a TIFF header.
SIGNATURES: tuple[tuple[Format, bytes], ...] = (
    ("dicom", rb".{128}DICM"),
    ("picture", rb"\x89PNG|\xff\xd8\xff|II[*+]\0|MM\0[*+]|BM.{4}\0{4}|GIF8[79]a|RIFF.{4}WEBP"),
    ("video", rb"RIFF.{4}AVI |.{4}(ftyp(?!hei|mif1|avif)|moov|mdat|wide)"),
    ("zip", rb"PK(\x03\x04|\x05\x06)"),
    # Without a preamble, a data set opens on an early element of group 0002 or 0008, in either byte order.
    ("dicom", rb"[\x02\x08]\0[\0-\x20]\0|\0\x08\0[\0-\x20][A-Z]{2}"),
)


def identify(source: Source) -> Format | None:
    with source.open() as stream:
        start = stream.read(132)
    return next((name for name, pattern in SIGNATURES if re.match(pattern, start, re.DOTALL)), None)
