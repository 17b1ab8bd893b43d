"""A DICOM header, and what it says of the frames: their side, timing, tissue region, scale and angle.

Anonymisers and converters resize pixels and leave the header as it was. A doubtful claim is ignored:
no crop or scale is better than a wrong one.
"""

import io
import zlib
from contextlib import suppress
from typing import BinaryIO

import numpy as np
import pydicom
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset
from pydicom.filereader import read_dataset, read_preamble

from milcore.imaging import limits
from milcore.imaging.names import Side, side_from_word
from milcore.imaging.scan import Box, plausible_aspect, plausible_rate

# Their frames are slices, unless the header gives a time between them. OCT's are slices even then.
SLICED = ("CT", "MR", "PT", "NM", "MG", "SM", "OP", "OCT")

# Codes of DICOM PS3.3 C.8.5.5.
TWO_DIMENSIONAL = 1
TISSUE, COLOUR_FLOW = 1, 2
CENTIMETRES = 3

OVERSHOOT = 2  # pixels; scanners often count the last row and column from 1
MIN_REGION = 0.05  # of the frame
PLAUSIBLE_MM = (0.0005, 20)
# A radiograph's spacing is at the detector, not in the patient.
TRUE_TO_SCALE = ("CT", "MR", "PT", "OPT")


def read_header(stream: BinaryIO) -> tuple[Dataset, BinaryIO]:
    """Read the header, and give a stream that stands at the pixel data (or at its end, if it has none)."""
    read_preamble(stream, force=True)
    meta = read_dataset(stream, False, True, stop_when=lambda tag, *_: tag.group != 2)
    deflated = meta.get("TransferSyntaxUID") == uid.DeflatedExplicitVRLittleEndian
    if deflated:
        stream = _inflate(stream)
    stream.seek(0)
    header = pydicom.dcmread(stream, stop_before_pixels=True, force=True)
    header.file_meta = FileMetaDataset(meta)
    if deflated or not meta.get("TransferSyntaxUID"):
        implicit, little_endian = header.original_encoding
        explicit = uid.ExplicitVRLittleEndian if little_endian else uid.ExplicitVRBigEndian
        header.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian if implicit else explicit
    return header, stream


def _inflate(stream: BinaryIO) -> BinaryIO:
    """Inflate under the limits, since pydicom would inflate whatever it is given."""
    inflater, inflated, packed = zlib.decompressobj(-zlib.MAX_WBITS), io.BytesIO(), 0
    while not inflater.eof and (chunk := stream.read(16_384)):
        inflated.write(inflater.decompress(chunk))
        packed += len(chunk)
        limits.check_unpacked_size(inflated.tell(), packed=packed)
        limits.check_file_size(inflated.tell())
    return inflated


def text(header: Dataset, keyword: str) -> str | None:
    return str(header.get(keyword) or "").strip() or None


def stated_frames(header: Dataset) -> int:
    return max(int(header.get("NumberOfFrames") or 1), 1)


def sop_class(header: Dataset) -> uid.UID:
    return uid.UID(header.file_meta.get("MediaStorageSOPClassUID") or header.get("SOPClassUID") or "")


def frame_attributes(header: Dataset, index: int, sequence: str) -> Dataset:
    """Find one frame's attributes: in a functional group of an enhanced file, else in the header."""
    own = (header.get("PerFrameFunctionalGroupsSequence") or [])[index : index + 1]
    for groups in (*own, *(header.get("SharedFunctionalGroupsSequence") or [])):
        if groups.get(sequence):
            return groups.get(sequence)[0]
    return header


def side(header: Dataset) -> Side | None:
    """Read the frames' own laterality, else the image's, else the series'. None for both sides."""
    count = max(len(header.get("PerFrameFunctionalGroupsSequence") or []), 1)
    frames = {
        frame_attributes(header, i, "FrameAnatomySequence").get("FrameLaterality") for i in range(count)
    }
    for codes in (frames, [header.get("ImageLaterality")], [header.get("Laterality")]):
        # U, for an unpaired part, is what converters write when they must write something.
        if sides := {side_from_word(str(code)) for code in codes if code and code != "U"}:
            return sides.pop() if len(sides) == 1 else None
    return None


def frame_rate(header: Dataset) -> float | None:
    """Read the frames a second: as they were taken, else as the scanner would play them."""
    for keyword in ("FrameTime", "FrameTimeVector", "CineRate", "RecommendedDisplayFrameRate"):
        with suppress(TypeError, ValueError):
            values = np.array(header.get(keyword), dtype=float, ndmin=1)
            # A vector's first time is zero.
            if (values := values[values > 0]).size:
                mean = float(values.mean())
                if rate := plausible_rate(1000 / mean if keyword.startswith("FrameTime") else mean):
                    return rate
    return None


def is_cine(header: Dataset) -> bool:
    """Tell whether several frames follow one another in time, and are not slices or pages."""
    if header.get("Modality") == "OPT" or "PageNumberVector" in header or "SliceLocationVector" in header:
        return False
    return header.get("Modality") not in SLICED or frame_rate(header) is not None


def region(header: Dataset) -> Box | None:
    """Find the box round the 2D ultrasound regions. An OCT B-scan is scan from edge to edge."""
    if header.get("Modality") == "OPT":
        return Box(0, 0, header.Columns, header.Rows)
    boxes = [_box(item) for item in _tissue_regions(header)]
    if not boxes:
        return None
    box = Box.around(boxes)
    return box._replace(right=min(box.right, header.Columns), bottom=min(box.bottom, header.Rows))


def spacing_mm(header: Dataset, index: int) -> tuple[float, float] | None:
    """Read the distance between rows and between columns, if one scale holds for all the tissue."""
    if regions := _tissue_regions(header):
        scales = {_region_spacing(item) for item in regions}
        return scales.pop() if len(scales) == 1 else None
    if header.get("Modality") in TRUE_TO_SCALE and "Secondary Capture" not in sop_class(header).name:
        return _plausible(frame_attributes(header, index, "PixelMeasuresSequence").get("PixelSpacing"))
    return None


def aspect(header: Dataset, index: int) -> float | None:
    """Find a pixel's height over its width, unless it is square. Any stated spacing is good for that."""
    for sides in (
        spacing_mm(header, index),
        header.get("PixelAspectRatio"),
        frame_attributes(header, index, "PixelMeasuresSequence").get("PixelSpacing"),
        header.get("ImagerPixelSpacing"),
        header.get("NominalScannedPixelSpacing"),
    ):
        with suppress(TypeError, ValueError):
            height, width = sides  # type: ignore[misc]
            if (ratio := plausible_aspect(height, width)) != 1:
                return ratio
    return None


def angles(header: Dataset, total: int) -> list[float] | None:
    """Find each frame's meridian, anticlockwise from the localiser's horizontal, if they are radial."""
    lines = []
    for index in range(total):
        location = frame_attributes(header, index, "OphthalmicFrameLocationSequence")
        ends = location.get("ReferenceCoordinates")
        if location.get("OphthalmicImageOrientation", "LINEAR") != "LINEAR" or np.shape(ends) != (4,):
            return None
        lines.append(ends)
    starts, stops = np.array(lines, dtype=float).reshape(total, 2, 2).transpose(1, 0, 2)
    down, across = (stops - starts).T
    middles = (starts + stops) / 2
    # The lines of a radial scan cross near their middles; those of a raster run side by side.
    if not np.all(np.hypot(*(middles - middles.mean(axis=0)).T) < 0.1 * np.hypot(down, across)):
        return None
    meridians = (np.degrees(np.arctan2(-down, across)).round(1) % 180).round(1).tolist()
    return meridians if total == 1 or len(set(meridians)) > 1 else None


def _tissue_regions(header: Dataset) -> list[Dataset]:
    regions = [item for item in header.get("SequenceOfUltrasoundRegions") or [] if _box(item).area]
    # One region out of bounds shows that the header describes other pixels than these.
    bounds = Box(0, 0, header.Columns + OVERSHOOT, header.Rows + OVERSHOOT)
    if Box.around([bounds, *map(_box, regions)]) != bounds:
        return []
    return [
        item
        for item in regions
        if item.get("RegionSpatialFormat") == TWO_DIMENSIONAL
        and item.get("RegionDataType") in (TISSUE, COLOUR_FLOW)
        and _box(item).area >= MIN_REGION * bounds.area
    ]


def _box(item: Dataset) -> Box:
    corners = [item.get(f"RegionLocation{corner}") for corner in ("MinX0", "MinY0", "MaxX1", "MaxY1")]
    if not all(isinstance(corner, int) for corner in corners):
        return Box(0, 0, 0, 0)
    left, top, right, bottom = corners
    return Box(left, top, right + 1, bottom + 1)


def _region_spacing(item: Dataset) -> tuple[float, float] | None:
    if not item.get("PhysicalUnitsXDirection") == item.get("PhysicalUnitsYDirection") == CENTIMETRES:
        return None
    return _plausible([abs(item.get(f"PhysicalDelta{axis}") or 0) * 10 for axis in "YX"])


def _plausible(spacing: list[float] | None) -> tuple[float, float] | None:
    try:
        down, across = (round(float(value), 7) for value in spacing or ())
    except (TypeError, ValueError):
        return None
    low, high = PLAUSIBLE_MM
    return (down, across) if low <= down <= high and low <= across <= high else None
