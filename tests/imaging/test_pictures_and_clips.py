import numpy as np
import pytest
from PIL import Image

from milcore.imaging import Source, read, read_frame
from tests.imaging.builders import clip, encoded, flat, speckle


def shown(data):
    return read(Source.from_bytes("picture", data)).frames[0].pixels


@pytest.mark.parametrize("format", ["PNG", "BMP", "TIFF"])
def test_lossless_formats_are_exact(format):
    assert np.array_equal(shown(encoded(speckle(9, 7), format)), speckle(9, 7))


def test_16_bits_are_stretched_not_clipped():
    assert shown(encoded(np.array([[1000, 1200, 2000]], np.uint16))).tolist() == [[0, 51, 255]]


def test_a_float_tiff_with_missing_values():
    assert shown(encoded(np.array([[0, np.nan, 0.2, 1]], np.float32), "TIFF")).tolist() == [[0, 0, 51, 255]]


def test_transparency_is_laid_on_black():
    pixels = np.array([[[255, 255, 255, 0], [200, 100, 50, 255]]], np.uint8)
    assert shown(encoded(pixels)).tolist() == [[[0, 0, 0], [200, 100, 50]]]


@pytest.mark.parametrize("format", ["PNG", "TIFF"])
def test_exif_rotation(format):
    exif = Image.Exif()
    exif[0x0112] = 6
    assert np.array_equal(shown(encoded(speckle(4, 6), format, exif=exif)), np.rot90(speckle(4, 6), -1))


def test_cmyk():
    cyan = Image.new("CMYK", (8, 8), (255, 0, 0, 0))
    assert shown(encoded(cyan, "JPEG"))[0, 0].tolist() == pytest.approx([0, 255, 255], abs=2)


def test_the_pages_of_a_tiff_are_frames():
    pages = [Image.fromarray(flat(level)) for level in (10, 20, 30, 40)]
    data = encoded(flat(0), "TIFF", save_all=True, append_images=pages)
    scan = read(Source.from_bytes("pages.tif", data), max_frames=3)
    assert (scan.total_frames, [frame.pixels[0, 0] for frame in scan.frames]) == (5, [0, 20, 40])


@pytest.mark.parametrize(
    ("name", "data", "outcome", "words"),
    [
        ("cut.jpg", encoded(speckle(64, 64), "JPEG")[:900], "error", "cut short"),
        ("cut.png", encoded(speckle(64, 64))[:900], "error", "cut short"),
        ("empty.dcm", b"", "error", "is empty"),
        ("page.PNG", b"<html>", "error", "not what its name says"),
        ("notes.txt", b"BMI was 24", "skip", "Not an image"),
        ("._scan.png", b"\0\5\26\7", "skip", "system file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_gives_no_image_says_why(name, data, outcome, words):
    scan = read(Source.from_bytes(name, data))
    assert scan.outcome == outcome
    assert words in scan.reason


def test_a_missing_file(tmp_path):
    assert "does not exist" in read(Source.from_path(tmp_path / "gone.png")).reason


@pytest.mark.parametrize(("suffix", "codec"), [("mp4", "mp4v"), ("avi", "MJPG")])
def test_clips_from_memory_and_from_any_path(tmp_path, suffix, codec):
    data = clip(tmp_path / f"clip.{suffix}", codec, 41)
    path = tmp_path / f"é 左.{suffix}"
    path.write_bytes(data)
    scan = read(Source.from_bytes("upload", data), max_frames=5)
    assert (scan.total_frames, [frame.index for frame in scan.frames]) == (41, [0, 10, 20, 30, 40])
    assert [int(frame.pixels[9, 9, 0]) for frame in scan.frames] == pytest.approx(
        [0, 50, 100, 150, 200], abs=5
    )
    assert np.array_equal(read_frame(Source.from_path(path), 30).pixels, scan.frames[3].pixels)
    assert read(Source.from_bytes("cut", data[: len(data) * 2 // 3])).outcome == "error"
