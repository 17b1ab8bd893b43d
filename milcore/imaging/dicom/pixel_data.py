"""The pixel data element to stored values, one frame at a time. Colour always comes as RGB."""

import io
import struct
from typing import Any, BinaryIO

import numpy as np
from pydicom import Dataset, uid
from pydicom.encaps import encapsulate
from pydicom.pixels import as_pixel_options, get_decoder
from pydicom.pixels.utils import get_expected_length

from milcore.errors import MilcoreError
from milcore.imaging.dicom import codestream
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


def stated_frames(header: Dataset) -> int:
    return max(int(header.get("NumberOfFrames") or 1), 1)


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
        if layout := codestream.find_layout(_join(stream, self._frames[0])):
            codestream.correct(header, layout)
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
            return codestream.decode_lossy_colour(frame, options["photometric_interpretation"])
        return _decode(frame, syntax, "pillow" if syntax in PILLOW_SYNTAXES else "", options)


def _decode(frame: bytes, syntax: uid.UID, plugin: str, options: dict[str, Any]) -> np.ndarray:
    return get_decoder(syntax).as_array(encapsulate([frame]), decoding_plugin=plugin, **options)[0]


def open_pixel_data(header: Dataset, stream: BinaryIO) -> Compressed | Uncompressed:
    """Checks that all of the element is there, including the frames that go undecoded."""
    syntax = header.file_meta.TransferSyntaxUID
    is_plain = syntax in uid.UncompressedTransferSyntaxes
    return Uncompressed(header, stream) if is_plain else Compressed(header, stream)


def embedded_video(header: Dataset, stream: BinaryIO) -> bytes:
    """The MPEG stream that some scanners wrap in DICOM."""
    _enter_element(header, stream)
    return _join(stream, _list_fragments(stream))


def _check_decodable(syntax: uid.UID) -> None:
    try:
        decodable = get_decoder(syntax).is_available
    except NotImplementedError:
        decodable = False
    if not decodable:
        name = syntax.name if syntax.keyword else "a maker's own method"
        raise MilcoreError(
            f"The image is compressed with {name}, which milcore cannot decode. "
            "Export it uncompressed, or as lossless JPEG."
        )


def _enter_element(header: Dataset, stream: BinaryIO) -> tuple[dict[str, str], int]:
    """Move to the element's value. Gives what pydicom needs to know of the element, and its stated length."""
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
    """Each frame's fragments. A JPEG frame may take several, and opens with a marker."""
    if len(fragments) == stated_frames(header) or header.file_meta.TransferSyntaxUID == uid.RLELossless:
        return [[fragment] for fragment in fragments]
    frames: list[list[Fragment]] = []
    for start, length in fragments:
        if not frames or _join(stream, [(start, 4)]).startswith(codestream.STARTS):
            frames.append([])
        frames[-1].append((start, length))
    return frames


def _join(stream: BinaryIO, fragments: list[Fragment]) -> bytes:
    parts = []
    for start, length in fragments:
        stream.seek(start)
        parts.append(stream.read(length))
    return b"".join(parts)
