"""What a file is, judged by its first bytes: scanners write DICOM with any extension or none."""

import re
from dataclasses import dataclass
from typing import Literal

from milcore.imaging.scan import Source

FROM_VIEWER = "Export the scans as DICOM or PNG from the scanner's own software."
FROM_HEYEX = "Export the scans as DICOM or PNG from Heidelberg Eye Explorer."
SLICES = "Use the DICOM files that it was made from, or save its slices as PNG, for example in 3D Slicer."
FIELDS = "Export the fields of interest as PNG or TIFF, for example in QuPath or Fiji."
PICTURE = "Open it in a photo viewer, and save it as PNG or JPEG."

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


@dataclass(frozen=True)
class UnreadFormat:
    """A format of scan or picture that milcore does not read, and the export to use in its place."""

    name: str
    hint: str
    suffixes: tuple[str, ...]
    signature: bytes | None = None  # a pattern for the first bytes

    @property
    def reason(self) -> str:
        return f"This is in {self.name} format, which milcore cannot read. {self.hint}"


UNREAD = (
    UnreadFormat("Heidelberg E2E", FROM_HEYEX, (".e2e", ".sdb"), rb"CMDb"),
    UnreadFormat("Heidelberg VOL", FROM_HEYEX, (), rb"HSF-OCT"),
    UnreadFormat("GE Voluson VOL", FROM_VIEWER, (".4dv",), rb"KRETZFILE"),
    UnreadFormat("VOL", FROM_VIEWER, (".vol",)),
    UnreadFormat("Samsung MVL", FROM_VIEWER, (".mvl",)),
    UnreadFormat("Topcon FDA or FDS", FROM_VIEWER, (".fda", ".fds"), rb"FOCT"),
    UnreadFormat("raw OCT", FROM_VIEWER, (".oct",)),
    UnreadFormat(
        "NIfTI", SLICES, (".nii", ".nii.gz"), rb".{344}n[+i]1\0|(\x1c\x02\0\0|\0\0\x02\x1c)n[+i]2\0"
    ),
    UnreadFormat("Analyze or raw IMG", FROM_VIEWER, (".img",)),
    UnreadFormat("NRRD", SLICES, (".nrrd", ".nhdr"), rb"NRRD000"),
    UnreadFormat("MetaImage", SLICES, (".mha", ".mhd"), rb"ObjectType = Image"),
    UnreadFormat("MINC", SLICES, (".mnc",)),
    UnreadFormat("FreeSurfer MGH", SLICES, (".mgh", ".mgz")),
    UnreadFormat("Zeiss CZI", FIELDS, (".czi",), rb"ZISRAWFILE"),
    UnreadFormat("microscope or slide scanner", FIELDS, (".nd2", ".lif", ".mrxs", ".isyntax")),
    UnreadFormat("AVIF", PICTURE, (".avif",), rb".{4}ftyp(avi[fs]|mif1.{4,16}avif)"),
    UnreadFormat(
        "HEIC",
        f"{PICTURE} An iPhone takes JPEG when Settings > Camera > Formats is Most Compatible.",
        (".heic", ".heif"),
        rb".{4}ftyp(hei[cxms]|hev[cx]|m[is]f1)",
    ),
    UnreadFormat("camera raw", PICTURE, (".cr3", ".raf", ".orf", ".rw2"), rb".{4}ftypcrx |FUJIFILMCCD"),
    UnreadFormat("JPEG XL", PICTURE, (".jxl",), rb"\0\0\0\x0cJXL "),
    UnreadFormat("JPEG 2000", PICTURE, (".jp2", ".j2k"), rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51"),
    UnreadFormat("PGM or PPM", PICTURE, (".pgm", ".ppm", ".pnm")),
    UnreadFormat("Flash video", "Export or convert it to MP4.", (".flv",), rb"FLV\x01"),
    UnreadFormat("Photoshop", PICTURE, (".psd",), rb"8BPS"),
)


def unread_by_name(name: str) -> UnreadFormat | None:
    return next((kind for kind in UNREAD if name.lower().endswith(kind.suffixes)), None)


def identify(source: Source) -> Format | None:
    start = _start(source, SIGNATURE_BYTES)
    readable = _readable(start)
    return "unread" if _unread(start, readable, source.name) else readable


def unread_format(source: Source) -> UnreadFormat | None:
    """Name the format of a scan or picture that milcore cannot read. The bytes count before the name."""
    start = _start(source, SIGNATURE_BYTES)
    return _unread(start, _readable(start), source.name)


def _unread(start: bytes, readable: Format | None, name: str) -> UnreadFormat | None:
    if readable in ("dicom", "picture"):
        return None
    # HEIC and AVIF open as an MP4 does.
    signed = (kind for kind in UNREAD if kind.signature and re.match(kind.signature, start, re.DOTALL))
    return next(signed, None if readable == "video" else unread_by_name(name))


def _readable(start: bytes) -> Format | None:
    return next((name for name, pattern in SIGNATURES if re.match(pattern, start, re.DOTALL)), None)


def eye_role(source: Source) -> Literal["b-scan", "photograph"] | None:
    """Tell an OCT B-scan from the photographs and maps that are exported beside it."""
    try:
        start = _start(source, 256)
    except OSError:
        return None
    if re.search(B_SCAN, start):
        return "b-scan"
    return "photograph" if re.search(EYE_PHOTOGRAPH, start) else None


def _start(source: Source, length: int) -> bytes:
    if source.is_special:
        return b""
    with source.open() as stream:
        return stream.read(length)
