"""The pixel data element to stored values, one frame at a time."""

import io
import struct
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
from pydicom import Dataset, uid
from pydicom.encaps import generate_fragments, get_frame, parse_basic_offsets
from pydicom.pixels import as_pixel_options, get_decoder
from pydicom.pixels.utils import get_expected_length

from milcore.errors import MilcoreError
from milcore.imaging.dicom import gdcm_process

CUT_SHORT = "The file is cut short, as after a broken transfer. Export or copy it again."
KEYWORDS = {0x0010: "PixelData", 0x0008: "FloatPixelData", 0x0009: "DoubleFloatPixelData"}
ITEM, END_OF_ITEMS = b"\xfe\xff\x00\xe0", b"\xfe\xff\xdd\xe0"
PILLOW_SYNTAXES = (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit, uid.JPEG2000Lossless, uid.JPEG2000)
GDCM_SYNTAXES = (uid.JPEGLossless, uid.JPEGLosslessSV1, uid.JPEGLSLossless, uid.JPEGLSNearLossless)


def stored_frames(header: Dataset, stream: BinaryIO, indices: list[int]) -> Iterator[np.ndarray]:
    """The frames at `indices`. Colour comes as RGB, whatever the photometric interpretation says."""
    syntax = header.file_meta.TransferSyntaxUID
    _check_decodable(header)
    options = as_pixel_options(header, **_enter_element(header, stream))
    if syntax == uid.JPEGExtended12Bit and header.BitsStored > 8:
        # pydicom turns 12-bit lossy JPEG away by its name. GDCM goes by the frame's own markers.
        syntax = uid.JPEGLossless
    deep_colour = header.BitsStored > 8 and header.SamplesPerPixel > 1
    if syntax in GDCM_SYNTAXES or (syntax in PILLOW_SYNTAXES and deep_colour):
        total, offsets = options.pop("number_of_frames"), options.pop("extended_offsets", None)
        for index in indices:
            frame = get_frame(stream, index, number_of_frames=total, extended_offsets=offsets)
            yield gdcm_process.decode(frame, syntax, {**options, "number_of_frames": 1})
    else:
        plugin = "pillow" if syntax in PILLOW_SYNTAXES else ""
        frames = get_decoder(syntax).iter_array(stream, indices=indices, decoding_plugin=plugin, **options)
        yield from (values for values, _ in frames)


def embedded_video(header: Dataset, stream: BinaryIO) -> bytes:
    """The MPEG stream that some scanners wrap in DICOM."""
    _enter_element(header, stream)
    parse_basic_offsets(stream)
    return b"".join(generate_fragments(stream))


def _check_decodable(header: Dataset) -> None:
    syntax = header.file_meta.TransferSyntaxUID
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


def _enter_element(header: Dataset, stream: BinaryIO) -> dict[str, str]:
    """Move to the element's value and check that all of it is there, including frames that go undecoded."""
    implicit, little_endian = header.original_encoding
    layout = ("<" if little_endian else ">") + ("2xH0sL" if implicit else "2xH2s2xL")
    start = stream.read(struct.calcsize(layout))
    if len(start) < struct.calcsize(layout):
        raise MilcoreError(CUT_SHORT)
    element, representation, length = struct.unpack(layout, start)
    value = stream.tell()
    available = stream.seek(0, io.SEEK_END) - value
    stream.seek(value)
    if header.file_meta.TransferSyntaxUID.is_encapsulated:
        whole = _items_are_closed(stream)
    else:
        whole = min(length, available) >= get_expected_length(header)
    if not whole:
        raise MilcoreError(CUT_SHORT)
    stream.seek(value)
    return {"pixel_keyword": KEYWORDS[element], "pixel_vr": representation.decode() or "OW"}


def _items_are_closed(stream: BinaryIO) -> bool:
    while (tag := stream.read(4)) == ITEM:
        stream.seek(int.from_bytes(stream.read(4), "little"), io.SEEK_CUR)
    return tag == END_OF_ITEMS
