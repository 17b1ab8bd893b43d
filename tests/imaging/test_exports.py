"""Files as scanners and converters really write them: odd headers, sides, pixel shapes and other formats."""

import gzip
import zipfile
import zlib

import numpy as np
import pytest
from PIL import Image
from pydicom import uid
from pydicom.encaps import encapsulate

from milcore.imaging import Source, read, side_from_word
from milcore.imaging.files import read_from_header
from tests.imaging.builders import (
    compressed,
    dicom,
    encoded,
    flat,
    header,
    item,
    number_of,
    numbered,
    oct_scan,
    read_all,
    saved,
    speckle,
    ultrasound_region,
    zipped,
)

pytestmark = pytest.mark.filterwarnings("ignore:::pydicom")

COLOURS = np.array([[(200, 40, 90), (20, 180, 60)]], np.uint8).repeat(32, axis=0).repeat(32, axis=1)
JFIF = encoded(COLOURS, "JPEG", quality=95)
BARE = JFIF[:2] + JFIF[20:]
ADOBE_YBR = JFIF[:2] + b"\xff\xee\0\x0eAdobe\0\x64\0\0\0\0\1" + JFIF[20:]


@pytest.mark.parametrize(
    ("name", "frames"),
    [
        ("cine_jpeg_planar1.dcm", 4),
        ("cine_rgb_tag_no_jfif.dcm", 4),
        ("ybr_partial_422.dcm", 1),
        ("trimmed.mp4", 40),
        ("video_h264_count_one_over.dcm", 60),
    ],
)
def test_public_exports_match_their_references(shared, name, frames):
    folder = shared / "reference" / "exports"
    scan = read(Source.from_path(folder / name))
    reference = Image.open(folder / f"{name.removesuffix('.dcm').replace('.', '_')}_ref.png").convert("RGB")
    assert scan.total_frames == frames
    assert np.abs(scan.frames[0].pixels - np.asarray(reference, float)).mean() < 2


def test_the_other_public_exports(shared):
    folder = shared / "reference" / "exports"

    def scan(name):
        return read(Source.from_path(folder / name), skip_blank=True)

    assert "1.5 times the size in the header" in scan("decompressed_ybr422_tag.dcm").reason
    assert (scan("clip.wmv").total_frames, scan("clip.wmv").frame_rate) == (60, 20)
    assert scan("heic_named.jpg").unread_format == "HEIC"
    assert scan("clips/patient_7_L1.mp4").frames[0].index == 1
    assert [scan(f"eyes/000{n}.dcm").side for n in range(1, 5)] == ["right", "left"] * 2
    [frame] = scan("aspect_2_to_1.dcm").frames
    rows, columns = frame.pixels.shape
    assert (columns, rows * frame.aspect) == Image.open(folder / "aspect_2_to_1_ref.png").size


@pytest.mark.parametrize(
    "frame",
    [JFIF, BARE, ADOBE_YBR, encoded(COLOURS, "JPEG", quality=95, keep_rgb=True)],
    ids=["JFIF", "no marker", "Adobe", "RGB"],
)
@pytest.mark.parametrize(
    ("model", "samples", "planar"),
    [("YBR_FULL_422", 3, 1), ("RGB", 3, 0), ("YBR_PARTIAL_422", 3, 0), ("MONOCHROME2", 1, None)],
)
def test_a_jpeg_has_its_own_colours_whatever_the_header_says(frame, model, samples, planar):
    tags = {"PhotometricInterpretation": model, "SamplesPerPixel": samples, "PlanarConfiguration": planar}
    [shown] = read(compressed([frame], 32, 64, **tags)).frames
    assert np.abs(shown.pixels[:, [8, 56]] - COLOURS[:, [8, 56]].astype(int)).max() <= 3


@pytest.mark.parametrize("format", ["JPEG", "JPEG2000"])
@pytest.mark.parametrize(
    "claim",
    [
        {"Rows": 64, "Columns": 48},
        {"SamplesPerPixel": 3, "PhotometricInterpretation": "RGB", "PlanarConfiguration": 0},
        {"BitsAllocated": 16},
        {"NumberOfFrames": 2},
        {"NumberOfFrames": 9},
        {"NumberOfFrames": None},
        {"syntax": uid.JPEGLosslessSV1},
    ],
    ids=str,
)
@pytest.mark.parametrize("pieces", [1, 3])
def test_compressed_frames_are_counted_and_laid_out_by_the_stream(format, claim, pieces):
    frames = [encoded(numbered(number), format) for number in range(5)]
    data = encapsulate(frames, fragments_per_frame=pieces, has_bot=False)
    syntax = uid.JPEGBaseline8Bit if format == "JPEG" else uid.JPEG2000
    scan = read(compressed(frames, 48, 64, **{"syntax": syntax, "PixelData": data} | claim), skip_blank=True)
    assert [(number_of(frame), frame.pixels.shape) for frame in scan.frames] == [
        (n, (48, 64)) for n in range(5)
    ]


def test_a_header_for_another_size_gives_no_crop_or_scale():
    regions = [ultrasound_region((2, 2, 20, 20))]
    [frame] = read(
        compressed([encoded(numbered(1), "JPEG")], 24, 32, SequenceOfUltrasoundRegions=regions)
    ).frames
    assert (frame.pixels.shape, frame.region, frame.spacing_mm) == ((48, 64), None, None)


@pytest.mark.parametrize(
    ("length", "times"), [(3 * 2400, "3"), (2 * 2400, "2"), (1200, "0.5"), (40 * 61, "1.02")]
)
def test_uncompressed_data_of_the_wrong_length_are_refused(length, times):
    assert f"are {times} times the size" in read(saved(header(40, 60, PixelData=bytes(length)))).reason


@pytest.mark.parametrize("padding", [2, 60, 128])
def test_padding_after_the_last_row_does_no_harm(padding):
    source = saved(header(40, 60, PixelData=speckle(40, 60).tobytes() + bytes(padding)))
    assert np.array_equal(read(source).frames[0].pixels, speckle(40, 60))


def test_partial_range_colour_and_a_model_that_is_not_read():
    # BT.601's black and white share neutral chroma; then its red, twice.
    tags = {
        "SamplesPerPixel": 3,
        "PlanarConfiguration": 0,
        "PixelData": bytes([16, 235, 128, 128, 81, 81, 90, 240]),
    }
    [frame] = read(saved(header(1, 4, PhotometricInterpretation="YBR_PARTIAL_422", **tags))).frames
    assert np.abs(frame.pixels[0] - np.array([[0] * 3, [255] * 3, [255, 0, 0], [255, 0, 0]])).max() <= 1
    assert (
        "YBR_PARTIAL_420"
        in read(saved(header(1, 4, PhotometricInterpretation="YBR_PARTIAL_420", **tags))).reason
    )


def anatomy(*codes):
    return [item(FrameAnatomySequence=[item(FrameLaterality=code)]) for code in codes]


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        ({}, None),
        ({"Laterality": "R"}, "right"),
        ({"Laterality": "R", "ImageLaterality": "L"}, "left"),
        ({"Laterality": "R", "ImageLaterality": "B"}, None),
        ({"Laterality": "L", "SharedFunctionalGroupsSequence": anatomy("U")}, "left"),
        ({"SharedFunctionalGroupsSequence": anatomy("L")}, "left"),
        ({"PerFrameFunctionalGroupsSequence": anatomy("R", "R")}, "right"),
        ({"Laterality": "R", "PerFrameFunctionalGroupsSequence": anatomy("R", "L")}, None),
    ],
)
def test_laterality_needs_only_the_header(tags, expected):
    source = dicom([flat(1), flat(2)], **tags)
    assert (
        read(source).side == read_from_header(Source.from_bytes("cut", source.data[:-50]), "side") == expected
    )


def test_words_for_the_sides():
    assert {side_from_word(word) for word in ("OD", "o.d.", " R", "RE", "Right eye", "right_eye")} == {
        "right"
    }
    assert {side_from_word(word) for word in ("OS", "l", "LE", "LEFT", "Left side")} == {"left"}
    assert {side_from_word(word) for word in ("OU", "both", "L1", "", "eye", "red")} == {None}


@pytest.mark.parametrize(
    ("tags", "is_clip", "rate"),
    [
        ({}, True, None),
        ({"FrameTime": 40, "CineRate": 30}, True, 25),
        ({"FrameTimeVector": [0, 40, 60]}, True, 20),
        ({"FrameTime": 0, "RecommendedDisplayFrameRate": 15}, True, 15),
        ({"Modality": "MR"}, False, None),
        ({"Modality": "MR", "FrameTime": 50}, True, 20),
        ({"Modality": "OPT", "FrameTime": 50}, False, None),
        ({"Modality": "OT", "PageNumberVector": [1, 2, 3]}, False, None),
    ],
)
def test_a_cine_is_told_from_slices_and_has_its_rate(tags, is_clip, rate):
    scan = read(dicom([flat(1)] * 3, **tags))
    assert (scan.is_clip, scan.frame_rate) == (is_clip, rate)
    assert not read(dicom([flat(1)], **tags)).is_clip


def turned():
    exif = Image.Exif()
    exif[0x0112] = 6
    return exif


@pytest.mark.parametrize(
    ("source", "aspect"),
    [
        (oct_scan([(0, 0, 0, 9)]), 1 / 3),
        (dicom([flat(1)], PixelAspectRatio=[4, 3]), 4 / 3),
        (dicom([flat(1)], PixelAspectRatio=[1, 1], PixelSpacing=[0.1, 0.2]), 0.5),
        (dicom([flat(1)], Modality="DX", ImagerPixelSpacing=[0.2, 0.1]), 2),
        (dicom([flat(1)], PixelAspectRatio=[1, 0]), 1),
        (dicom([flat(1)], PixelAspectRatio=[1001, 1000]), 1),
        (Source.from_bytes("png", encoded(flat(1), dpi=(100, 300))), 1 / 3),
        (Source.from_bytes("tiff", encoded(flat(1), "TIFF", dpi=(100, 300))), 1 / 3),
        (Source.from_bytes("jpeg", encoded(flat(1), "JPEG", dpi=(100, 300), exif=turned())), 3),
    ],
)
def test_a_pixels_proportions_are_told_and_the_pixels_are_left_alone(source, aspect):
    [frame] = read(source).frames
    assert frame.aspect == pytest.approx(aspect, rel=1e-3)
    assert sorted(frame.pixels.shape) == [16, 24]


@pytest.mark.parametrize(
    ("name", "data", "format", "cure"),
    [
        ("eye.E2E", b"CMDb\0\0", "Heidelberg E2E", "Eye Explorer"),
        ("eye.vol", b"HSF-OCT-103", "Heidelberg VOL", "Eye Explorer"),
        ("womb.vol", b"KRETZFILE 1.0", "GE Voluson VOL", "DICOM"),
        ("brain", bytes(344) + b"n+1\0", "NIfTI", "slices"),
        ("brain.nii.gz", gzip.compress(bytes(400), mtime=0), "NIfTI", "slices"),
        ("photo.jpg", b"\0\0\0\x18ftypmif1\0\0\0\0mif1heic", "HEIC", "JPEG"),
        ("photo", b"\0\0\0\x1cftypavif\0\0\0\0", "AVIF", "JPEG"),
    ],
)
def test_a_format_that_is_not_read_is_named_with_the_export_to_use(name, data, format, cure):
    scan = read(Source.from_bytes(name, data))
    assert (scan.outcome, scan.unread_format) == ("error", format)
    assert format in scan.reason and cure in scan.reason


def test_a_readable_file_is_read_whatever_its_name():
    assert read(dicom([flat(1)], name="scan.img")).outcome == "image"


def zip_with_stored_name(stored, extra=b""):
    member = zipfile.ZipInfo("x" * len(stored))
    member.extra = extra
    return Source.from_bytes("a.zip", zipped({member: b""}).data.replace(b"x" * len(stored), stored))


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("Søren/scan.png", "cp850"),
        ("Hélène/eye_30°.png", "cp437"),
        ("Łódź/scan.png", "cp852"),
        ("Иванов/scan.png", "cp866"),
        ("検査表/画像.png", "cp932"),  # whose 表 ends in the byte of a backslash
        ("Søren/scan.png", "utf-8"),
    ],
)
def test_names_in_a_zip_that_does_not_state_its_encoding(name, encoding):
    [scan] = read_all([zip_with_stored_name(name.encode(encoding))])
    assert scan.name == f"a.zip!{name}"


@pytest.mark.parametrize(("name", "reason"), [("Ελένη.png", "is empty"), ("../Ελένη.png", "points outside")])
def test_a_zips_second_name_in_unicode_is_used_and_checked(name, reason):
    field = b"\1" + zlib.crc32(b"_____.png").to_bytes(4, "little") + name.encode()
    [scan] = read_all([zip_with_stored_name(b"_____.png", b"up" + len(field).to_bytes(2, "little") + field)])
    assert (scan.name, reason in scan.reason) == (f"a.zip!{name}", True)
