"""Small files, made as scanners and viewers make them."""

import io
import tempfile
import zipfile
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
from PIL import Image
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset
from pydicom.encaps import encapsulate

from milcore.imaging import Scan, Source, expand, limits, read

NAME, BIRTH_DATE = "Nemo^Testperson", "19611203"


def item(**attributes):
    dataset = Dataset()
    for keyword, value in attributes.items():
        setattr(dataset, keyword, value)
    return dataset


def header(rows, columns, *, syntax=uid.ExplicitVRLittleEndian, **attributes):
    defaults = {
        "SOPClassUID": uid.UltrasoundImageStorage,
        "SOPInstanceUID": "1.2.3.4",
        "Modality": "US",
        "PatientName": NAME,
        "PatientBirthDate": BIRTH_DATE,
        "PatientID": "007",
        "Rows": rows,
        "Columns": columns,
        "SamplesPerPixel": 1,
        "PhotometricInterpretation": "MONOCHROME2",
        "BitsAllocated": 8,
        "BitsStored": 8,
        "PixelRepresentation": 0,
    }
    dataset = item(**{key: value for key, value in (defaults | attributes).items() if value is not None})
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = syntax
    return dataset


def saved(dataset, name="scan.dcm"):
    file = io.BytesIO()
    dataset.save_as(file, enforce_file_format=True)
    return Source.from_bytes(name, file.getvalue())


def dicom(frames, *, name="scan.dcm", **attributes):
    """An uncompressed file of `frames`: (frames, rows, columns) or (frames, rows, columns, 3)."""
    frames = np.asarray(frames)
    layout = {
        "NumberOfFrames": len(frames),
        "BitsAllocated": 8 * frames.itemsize,
        "BitsStored": 8 * frames.itemsize,
        "PixelRepresentation": int(frames.dtype.kind == "i"),
        "PixelData": frames.tobytes(),
    }
    if frames.ndim == 4:
        layout |= {"SamplesPerPixel": 3, "PlanarConfiguration": 0, "PhotometricInterpretation": "RGB"}
    return saved(header(*frames.shape[1:3], **layout | attributes), name)


def compressed(fragments, rows, columns, *, syntax=uid.JPEGBaseline8Bit, **attributes):
    attributes = {"NumberOfFrames": len(fragments), "PixelData": encapsulate(fragments)} | attributes
    return saved(header(rows, columns, syntax=syntax, **attributes))


def encoded(pixels, format="PNG", **options):
    file = io.BytesIO()
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(file, format, **options)
    return file.getvalue()


def flat(level, shape=(16, 24)):
    return np.full(shape, level, np.uint8)


def speckle(rows, columns, seed=0):
    return np.random.RandomState(seed).randint(40, 200, (rows, columns)).astype(np.uint8)


def ultrasound_region(box, *, spatial_format=1, data_type=1, units=3, centimetres=0.02):
    return item(
        RegionSpatialFormat=spatial_format,
        RegionDataType=data_type,
        RegionLocationMinX0=box[0],
        RegionLocationMinY0=box[1],
        RegionLocationMaxX1=box[2],
        RegionLocationMaxY1=box[3],
        PhysicalUnitsXDirection=units,
        PhysicalUnitsYDirection=units,
        PhysicalDeltaX=centimetres,
        PhysicalDeltaY=centimetres,
    )


def oct_scan(lines, name="bscans.dcm"):
    """B-scans along `lines`: (row, column, row, column) on the localiser."""
    locations = [item(ReferenceCoordinates=list(line), OphthalmicImageOrientation="LINEAR") for line in lines]
    return dicom(
        [flat(index) for index in range(len(lines))],
        name=name,
        SOPClassUID=uid.OphthalmicTomographyImageStorage,
        Modality="OPT",
        SharedFunctionalGroupsSequence=[item(PixelMeasuresSequence=[item(PixelSpacing=[0.004, 0.012])])],
        PerFrameFunctionalGroupsSequence=[item(OphthalmicFrameLocationSequence=[at]) for at in locations],
    )


def zipped(members, name="export.zip", method=zipfile.ZIP_DEFLATED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method) as archive:
        for member, data in members.items():
            archive.writestr(member, data)
    return Source.from_bytes(name, file.getvalue())


def clip(path, codec, count):
    """A clip whose frame n is red at level 5n, and has no blue."""
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*codec), 25, (64, 48))
    for index in range(count):
        writer.write(np.full((48, 64, 3), (0, 60, 5 * index), np.uint8))
    writer.release()
    return path.read_bytes()


def numbered(number, shape=(48, 64)):
    """A frame that spells its number in eight bars, which survive lossy compression."""
    bits = np.unpackbits(np.array([number], np.uint8))
    pixels = np.repeat(60 + 130 * bits, shape[1] // 8)[None].repeat(shape[0], axis=0)
    pixels[:8] = 250
    return pixels


def number_of(frame):
    row = np.atleast_3d(frame.pixels)[-8, :, 0]
    return int(np.packbits(row.reshape(8, -1).mean(axis=1) > 125)[0])


def video(frames, format="mp4", codec="libx264", *, stamps=None, aspect=None, turn=0, **options):
    """A file as FFmpeg writes it, at 25 frames a second. `stamps` are the frames' times, in frames."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "clip"
        with av.open(path, "w", format=format, options=options) as container:
            stream = container.add_stream(codec, rate=25)
            stream.height, stream.width = frames[0].shape
            stream.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
            stream.codec_context.gop_size = 25
            stream.codec_context.sample_aspect_ratio = aspect or Fraction(1)
            stream.set_display_rotation(turn)
            for stamp, pixels in zip(stamps or range(len(frames)), frames, strict=True):
                frame = av.VideoFrame.from_ndarray(pixels, "gray")
                frame.pts, frame.time_base = stamp, Fraction(1, 25)
                container.mux(stream.encode(frame))
            container.mux(stream.encode())
        return path.read_bytes()


def read_all(sources, *, max_files=limits.MAX_CASE_FILES, **options):
    """Read files, folders and zips: one scan for each file found."""
    for found in expand(sources, max_files=max_files):
        yield found if isinstance(found, Scan) else read(found, **options)
