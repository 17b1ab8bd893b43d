"""The pixel data element to stored values, one frame at a time. Colour always comes as RGB."""

import io
import struct
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np
from PIL import Image
from pydicom import Dataset, uid
from pydicom.encaps import encapsulate
from pydicom.pixels import as_pixel_options, convert_color_space, get_decoder
from pydicom.pixels.utils import get_expected_length

from milcore.errors import MilcoreError
from milcore.imaging.dicom.facts import stated_frames
from milcore.imaging.scan import Source
from milcore.isolation import isolated

CUT_SHORT = "The file is cut short, as after a broken transfer. Export or copy it again."
KEYWORDS = {0x0010: "PixelData", 0x0008: "FloatPixelData", 0x0009: "DoubleFloatPixelData"}
ITEM, END_OF_ITEMS = b"\xfe\xff\x00\xe0", b"\xfe\xff\xdd\xe0"
LOSSY_JPEG = (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit)
PILLOW_SYNTAXES = (*LOSSY_JPEG, uid.JPEG2000Lossless, uid.JPEG2000)
GDCM_SYNTAXES = (uid.JPEGLossless, uid.JPEGLosslessSV1, uid.JPEGLSLossless, uid.JPEGLSNearLossless)
UNREAD_COLOUR_MODELS = ("YBR_PARTIAL_420", "HSV", "ARGB", "CMYK", "XYB")
MAX_PADDING = 4096  # bytes; some writers fill up a disk block
# ITU-R BT.601: Y from 16 to 235, and Cb and Cr from 16 to 240, to R, G and B.
FROM_PARTIAL_RANGE = np.array([[1.1644, 0, 1.5960], [1.1644, -0.3918, -0.8130], [1.1644, 2.0172, 0]])

Fragment = tuple[int, int]  # where it starts in the file, and its length

JPEG, JPEG_2000, JP2 = b"\xff\xd8\xff", b"\xff\x4f\xff\x51", b"\0\0\0\x0c"
STARTS = (JPEG, JPEG_2000, JP2)
# By the marker that opens a JPEG frame. Pillow decodes progressive frames as it does baseline ones.
PROCESSES = {
    0xC0: uid.JPEGBaseline8Bit,
    0xC1: uid.JPEGExtended12Bit,
    0xC2: uid.JPEGBaseline8Bit,
    0xC3: uid.JPEGLossless,
    0xF7: uid.JPEGLSNearLossless,
}
COLOUR_MODELS = ("RGB", "YBR")
# What a header says in pixels is void once the picture has been resized.
SIZED = ("SequenceOfUltrasoundRegions", "PixelSpacing", "PixelAspectRatio", "SharedFunctionalGroupsSequence")


class Uncompressed:
    """Nothing but the header tells where these frames begin, so their length must agree with it."""

    def __init__(self, header: Dataset, stream: BinaryIO) -> None:
        self.total = stated_frames(header)
        element, length = _enter_element(header, stream)
        self._stream, self._start = stream, stream.tell()
        model = header.PhotometricInterpretation
        if model in UNREAD_COLOUR_MODELS:
            raise MilcoreError(
                f"The image's colour model is {model}, which milcore cannot read. Export it as RGB."
            )
        self._partial_range = model == "YBR_PARTIAL_422"
        if self._partial_range:
            header.PhotometricInterpretation = "YBR_FULL_422"  # which is laid out in the same way
        _check_length(header, length, available=stream.seek(0, io.SEEK_END) - self._start)
        self._decoder = get_decoder(header.file_meta.TransferSyntaxUID)
        self._options = as_pixel_options(header, **element)

    def values(self, index: int) -> np.ndarray:
        self._stream.seek(self._start)
        values, _ = self._decoder.as_array(
            self._stream, index=index, raw=self._partial_range, **self._options
        )
        if self._partial_range:
            return ((values - [16, 128, 128]) @ FROM_PARTIAL_RANGE.T).round().clip(0, 255).astype(np.uint8)
        return values


class Compressed:
    """The count and layout of these frames are taken from the frames, and the header is corrected to them."""

    def __init__(self, header: Dataset, stream: BinaryIO) -> None:
        _check_decodable(header.file_meta.TransferSyntaxUID)
        element, _ = _enter_element(header, stream)
        self._stream = stream
        self._frames = _group(header, stream, _list_fragments(stream))
        self.total = len(self._frames)
        if layout := _find_layout(_join(stream, self._frames[0])):
            _correct(header, layout)
        self._syntax = header.file_meta.TransferSyntaxUID
        self._options = as_pixel_options(header, **element, number_of_frames=1)
        self._options.pop("extended_offsets", None)

    def values(self, index: int) -> np.ndarray:
        frame, syntax, options = _join(self._stream, self._frames[index]), self._syntax, self._options
        deep, colour = options["bits_stored"] > 8, options["samples_per_pixel"] > 1
        if syntax == uid.JPEGExtended12Bit and deep:
            # pydicom turns 12-bit lossy JPEG away by its name. GDCM goes by the frame's own markers.
            syntax = uid.JPEGLossless
        if syntax in GDCM_SYNTAXES or (syntax in PILLOW_SYNTAXES and deep and colour):
            # GDCM aborts on some damaged frames.
            pixels = options["rows"] * options["columns"]
            return isolated(_decode, frame, syntax, "gdcm", options, memory=32 * pixels)
        if syntax in LOSSY_JPEG and colour:
            return _decode_lossy_colour(frame, options["photometric_interpretation"])
        return _decode(frame, syntax, "pillow" if syntax in PILLOW_SYNTAXES else "", options)


def _decode(frame: bytes, syntax: uid.UID, plugin: str, options: dict[str, Any]) -> np.ndarray:
    return get_decoder(syntax).as_array(encapsulate([frame]), decoding_plugin=plugin, **options)[0]


PixelData = Compressed | Uncompressed


def open_pixel_data(header: Dataset, stream: BinaryIO) -> PixelData:
    """Check that all of the element is there, including the frames that go undecoded."""
    is_plain = header.file_meta.TransferSyntaxUID in uid.UncompressedTransferSyntaxes
    return Uncompressed(header, stream) if is_plain else Compressed(header, stream)


def embedded_video(name: str, header: Dataset, stream: BinaryIO) -> Source | None:
    """Take out the MPEG stream that some scanners wrap in DICOM, if this file has one."""
    if header.file_meta.TransferSyntaxUID not in uid.MPEGTransferSyntaxes:
        return None
    _enter_element(header, stream)
    return Source.from_bytes(name, _join(stream, _list_fragments(stream)))


def _check_decodable(syntax: uid.UID) -> None:
    with suppress(NotImplementedError):
        if get_decoder(syntax).is_available:
            return
    name = syntax.name if syntax.keyword else "a maker's own method"
    raise MilcoreError(
        f"The image is compressed with {name}, which milcore cannot decode. "
        "Export it uncompressed, or as lossless JPEG."
    )


def _enter_element(header: Dataset, stream: BinaryIO) -> tuple[dict[str, str], int]:
    """Move to the element's value. Return what pydicom needs to know of it, and its stated length."""
    implicit, little_endian = header.original_encoding
    layout = ("<" if little_endian else ">") + ("2xH0sL" if implicit else "2xH2s2xL")
    start = stream.read(struct.calcsize(layout))
    if len(start) < struct.calcsize(layout):
        raise MilcoreError(CUT_SHORT)
    element, representation, length = struct.unpack(layout, start)
    return {"pixel_keyword": KEYWORDS[element], "pixel_vr": representation.decode() or "OW"}, length


def _check_length(header: Dataset, length: int, *, available: int) -> None:
    expected = get_expected_length(header)
    if available < min(length, expected):
        raise MilcoreError(CUT_SHORT)
    excess = length - expected
    a_row, a_column = expected / stated_frames(header) / header.Rows, expected / header.Columns
    # Bytes after the last row do no harm. A further column would shear the picture.
    more_columns = excess % a_column == 0 and excess % a_row != 0
    is_padding = 0 < excess < min(MAX_PADDING, a_row * header.Rows / 8) and not more_columns
    if excess in (0, 1) or is_padding:
        return
    # Philips states the third dimension only in a private element.
    if "Philips3D" in header.private_creators(0x3001):
        raise MilcoreError(
            "This is a Philips 3D/4D volume (Cartesian DICOM), which milcore cannot read. "
            "Export 2D clips or stills from the scanner or from QLAB."
        )
    raise MilcoreError(
        f"The pixel data are {length / expected:.3g} times the size in the header ({length:,} bytes, not "
        f"{expected:,}), as after a faulty conversion. Export the scan again from the scanner or archive."
    )


def _list_fragments(stream: BinaryIO) -> list[Fragment]:
    items = []
    while (tag := stream.read(4)) == ITEM:
        length = int.from_bytes(stream.read(4), "little")
        items.append((stream.tell(), length))
        stream.seek(length, io.SEEK_CUR)
    if tag != END_OF_ITEMS or len(items) < 2:
        raise MilcoreError(CUT_SHORT)
    return items[1:]  # the first is a table of offsets, which is often empty and sometimes wrong


def _group(header: Dataset, stream: BinaryIO, fragments: list[Fragment]) -> list[list[Fragment]]:
    """Group the fragments by frame. A JPEG frame may take several, and opens with a marker."""
    if len(fragments) == stated_frames(header) or header.file_meta.TransferSyntaxUID == uid.RLELossless:
        return [[fragment] for fragment in fragments]
    frames: list[list[Fragment]] = []
    for start, length in fragments:
        if not frames or _join(stream, [(start, 4)]).startswith(STARTS):
            frames.append([])
        frames[-1].append((start, length))
    return frames


def _join(stream: BinaryIO, fragments: list[Fragment]) -> bytes:
    parts = []
    for start, length in fragments:
        stream.seek(start)
        parts.append(stream.read(length))
    return b"".join(parts)


@dataclass(frozen=True)
class Layout:
    """What a compressed frame says of itself. Converters often leave a header for other pixels."""

    syntax: uid.UID
    rows: int
    columns: int
    samples: int
    bits: int


def _find_layout(frame: bytes) -> Layout | None:
    """Read a frame's markers. None for RLE, which has no layout, and for a frame too damaged to tell."""
    with suppress(struct.error, ValueError):
        if frame.startswith(JPEG):
            return _jpeg_layout(frame)
        if frame.startswith((JPEG_2000, JP2)):
            start = frame.index(JPEG_2000) + 8
            right, bottom, left, top, samples, depth = struct.unpack_from(">4I16xHB", frame, start)
            return Layout(uid.JPEG2000, bottom - top, right - left, samples, (depth & 0x7F) + 1)
    return None


def _jpeg_layout(frame: bytes) -> Layout | None:
    place = 2
    while True:
        lead, marker, length = struct.unpack_from(">BBH", frame, place)
        if lead != 0xFF:
            return None
        if marker in PROCESSES:
            bits, rows, columns, samples = struct.unpack_from(">BHHB", frame, place + 4)
            return Layout(PROCESSES[marker], rows, columns, samples, bits) if rows else None
        place += 1 if marker == 0xFF else 2 + length


def _correct(header: Dataset, layout: Layout) -> None:
    """Make the header describe the frames that the file holds."""
    header.file_meta.TransferSyntaxUID = layout.syntax
    if (header.Rows, header.Columns) != (layout.rows, layout.columns):
        header.Rows, header.Columns = layout.rows, layout.columns
        for keyword in SIZED:
            header.pop(keyword, None)
    if header.PhotometricInterpretation.startswith(COLOUR_MODELS) != (layout.samples > 1):
        colour = "YBR_FULL" if layout.syntax == uid.JPEGBaseline8Bit else "RGB"
        header.PhotometricInterpretation = colour if layout.samples > 1 else "MONOCHROME2"
    header.SamplesPerPixel = layout.samples
    header.PlanarConfiguration = 0  # decoders give colour interleaved
    if layout.syntax == uid.JPEGBaseline8Bit and header.BitsAllocated != 8:
        header.BitsAllocated = header.BitsStored = 8
    elif layout.bits > header.BitsAllocated:
        header.BitsAllocated, header.BitsStored = 16, layout.bits


def _decode_lossy_colour(frame: bytes, colour_model: str) -> np.ndarray:
    """Decode an 8-bit JPEG frame to RGB. The header's `colour_model` counts only if it gives no sign."""
    picture = Image.open(io.BytesIO(frame), formats=["JPEG"])
    components = picture.layer  # type: ignore[attr-defined]  # (id, samples across, samples down, table)
    if picture.info.get("adobe_transform") or bytes(c[0] for c in components).upper() == b"RGB":
        return np.array(picture)
    # Only chroma is ever subsampled, and JFIF allows no other model.
    is_ybr = colour_model != "RGB" or "jfif" in picture.info or len({c[1:3] for c in components}) > 1
    if "adobe_transform" not in picture.info:
        picture.draft("YCbCr", picture.size)  # the values as they are stored
    values = np.array(picture)
    return convert_color_space(values, "YBR_FULL", "RGB") if is_ybr else values
