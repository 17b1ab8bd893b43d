import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image, ImageFilter

from milcore.errors import MilcoreError
from milcore.imaging import Box, Frame, Region, Source, run_lengths
from milcore.imaging.coco import CocoImage, read_coco, write_coco
from milcore.imaging.masks import read_mask
from milcore.imaging.outlines import Outline, marks_a_lesion, read_cell, read_outline, write_cell

ROWS, COLUMNS = np.mgrid[:90, :120]
LESION = np.hypot(ROWS - 30, (COLUMNS - 70) / 1.5) < 18
FRAME = Frame(np.zeros((90, 120), np.uint8))


def painted(inside, outside=0):
    where = LESION[..., None] if np.ndim(inside) else LESION
    return Image.fromarray(np.where(where, inside, outside).astype(np.uint8))


def paletted(inside, outside, palette):
    picture = painted(inside, outside)
    picture.putpalette(palette)
    return picture


def pixels(region, frame=FRAME):
    return region.over(Box(0, 0, 120, 120), 120)[: len(frame.pixels)] > 0.5


@pytest.mark.parametrize(
    ("picture", "name"),
    [
        (Image.fromarray(LESION), "a.png"),
        (painted(1), "a.png"),
        (painted(255), "a.bmp"),
        (painted((0, 255, 0)), "a.png"),
        (painted((0, 0, 1)), "a.png"),
        (painted((255, 0, 0, 128), (255, 255, 255, 0)), "a.png"),
        (painted((0, 0, 0, 255)), "a.png"),
        (painted((255, 255, 255, 255), (0, 0, 0, 255)), "a.png"),
        (paletted(1, 0, [68, 1, 84, 253, 231, 37]), "a.png"),
        (paletted(0, 1, [255, 255, 255, 0, 0, 0]), "a.png"),
        (paletted(1, 0, [0, 0, 0, 0, 0, 0]), "a.png"),
        (Image.fromarray(LESION.astype(np.uint16)), "a.png"),
        (Image.fromarray(LESION * np.uint16(256)), "a.tif"),
        (Image.fromarray(LESION.astype(np.float32)), "a.tif"),
        (Image.fromarray((LESION * np.where(COLUMNS > 70, 1, 200)).astype(np.uint8)), "a.png"),
    ],
)
def test_a_mask_is_the_same_however_it_is_saved(picture, name, tmp_path):
    picture.save(tmp_path / name)
    np.testing.assert_array_equal(read_mask(Source.from_path(tmp_path / name)), LESION)


@pytest.mark.parametrize("picture", [painted(255), painted((255, 0, 0)), painted((0, 128, 0))])
@pytest.mark.parametrize("name", ["a.jpg", "a.webp", "smooth.png"])
def test_compression_and_smoothing_move_only_the_edge(picture, name, tmp_path):
    (picture.filter(ImageFilter.GaussianBlur(1)) if "smooth" in name else picture).save(tmp_path / name)
    assert (read_mask(Source.from_path(tmp_path / name)) != LESION).sum() < 0.1 * LESION.sum()


def test_a_mask_turns_as_its_exif_says(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(LESION)).save(tmp_path / "a.png", exif=exif)
    Image.fromarray(np.rot90(LESION)).save(tmp_path / "b.png")
    np.testing.assert_array_equal(read_outline("a.png", tmp_path, FRAME).weights, LESION)
    with pytest.raises(MilcoreError, match=r"b\.png has 90 × 120 pixels.*Turn it"):
        read_outline("b.png", tmp_path, FRAME)


@pytest.mark.parametrize(
    ("picture", "name", "message"),
    [
        (painted(0, 255), "a.png", "inverted"),
        (painted((253, 231, 37), (68, 1, 84)), "a.png", "background is not black"),
        (painted(3), "a.jpg", "Save it as PNG"),
        (Image.fromarray((COLUMNS * 2 * (ROWS % 89 > 0)).astype(np.uint8)), "a.png", "like a scan"),
    ],
)
def test_a_doubtful_mask_is_refused(picture, name, message, tmp_path):
    picture.save(tmp_path / name)
    with pytest.raises(MilcoreError, match=f"{name}.*{message}"):
        read_outline(name, tmp_path, FRAME)


def test_a_cell_unites_its_parts_and_names_its_frames(tmp_path):
    painted(255).save(tmp_path / "a.png")
    cell, expected = "a.png; [0, 0, 4.2, 5]; Frame 3: none; frame 12: 1 2 3 4; 5 6 7 8", LESION.copy()
    expected[:5, :4] = True
    first, third, twelfth = (read_outline(cell, tmp_path, Frame(FRAME.pixels, index)) for index in (0, 2, 11))
    np.testing.assert_array_equal(first.weights, expected)
    assert third.is_empty
    assert pixels(twelfth).sum() == 8
    assert read_outline("frame 2: 1 2 3 4", tmp_path, FRAME) is None
    assert read_outline(" ", tmp_path, FRAME) is None
    assert read_cell(write_cell(read_cell(cell))) == read_cell(cell)
    assert write_cell({11: Outline((Box(1, 2, 3, 4),)), 2: Outline()}) == "frame 3: none; frame 12: 1 2 3 4"


def test_a_mask_of_pages_has_one_for_each_frame(tmp_path):
    painted(0).save(tmp_path / "a.tif", save_all=True, append_images=[painted(255)])
    painted(0).save(tmp_path / "empty.png")
    assert read_outline("a.tif", tmp_path, FRAME).is_empty
    assert not read_outline("a.tif", tmp_path, Frame(FRAME.pixels, 1)).is_empty
    cells = ["a.tif", "frame 2: 1 2 3 4", "lost.png", "empty.png", "none", "", "frame 1: a.tif"]
    assert [marks_a_lesion(cell, tmp_path) for cell in cells] == [True] * 3 + [False] * 4


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("0 0 121 10", "outside the image's 120 × 90"),
        ("-3 0 10 10", "outside"),
        ("30 30 10 10", "ends before it starts"),
        ("0.1 0.2 0.5 0.6", "in pixels"),
        ("1 2 3", "not an outline"),
        ("frame 0: none", "not an outline"),
        ("lost.png", r"lost\.png.*does not exist"),
        ("1 2 3 4; size 60 45", "60 × 45 pixels"),
        ("rle 0123; size 120 90", "run lengths"),
    ],
)
def test_a_faulty_cell_is_explained(cell, message, tmp_path):
    with pytest.raises(MilcoreError, match=message):
        read_outline(cell, tmp_path, FRAME)


def test_run_lengths_are_those_of_pycocotools():
    mask = np.zeros((40, 50), bool)
    mask[5:30, 8:20] = mask[10:12, 15:45] = mask[0, 0] = True
    assert run_lengths.encode(mask) == "01T:h0[F0000000000000000000005YOb" + "0" * 48 + "n5"


@settings(max_examples=30, derandomize=True)
@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=60)))
def test_a_mask_survives_coco_and_a_cell(mask):
    cells, _ = read_coco(write_coco([CocoImage("a.png", outline=Region.of_mask(mask))]), "c", ["a.png"])
    region = read_outline(cells["a.png"], None, Frame(mask))
    assert np.array_equal(region.weights, mask) if mask.any() else region.is_empty


def coco(*shapes, **image):
    images = [{"id": 7, "file_name": "C:\\scans\\a.jpg", "width": 50, "height": 40} | image]
    images += [{"id": 8, "file_name": "b.jpg"}]
    return json.dumps({"images": images, "annotations": [{"image_id": 7} | s for s in shapes]}).encode()


@pytest.mark.parametrize(
    ("shape", "area"),
    [
        ({"bbox": [10, 10, 10.2, 5], "segmentation": []}, 50),
        ({"segmentation": [[10, 10, 20, 10, 20, 20, 10, 20]]}, 100),
        ({"segmentation": [[5.5, 3, 40, 8.2, 22, 35]]}, 504),
        ({"segmentation": {"size": [40, 50], "counts": [45, 10, 1945]}}, 10),
        ({"segmentation": {"size": [40, 50], "counts": "j<:n000000000000000000VU1"}}, 100),
    ],
)
def test_coco_shapes_have_the_areas_of_pycocotools(shape, area):
    cells, unmatched = read_coco(coco(shape), "c.json", ["images/a.png", "images/b.png"])
    assert (list(cells), unmatched) == (["images/a.png"], [])
    region = read_outline(cells["images/a.png"], None, Frame(np.zeros((40, 50))))
    assert region.weights.sum() == pytest.approx(area, rel=0.02)


def test_coco_keeps_frames_and_no_lesion_but_not_what_the_model_found():
    box = Box(1, 2, 30, 40)
    images = [CocoImage("a.avi", 11, None, [box]), CocoImage("a.avi", 2, None, [], (box, 0.9))]
    images += [CocoImage("b.png", found=(box, 0.9)), CocoImage("c.png", outline=[box])]
    cells, unmatched = read_coco(write_coco(images), "c.json", ["a.avi", "b.png"])
    assert (cells, unmatched) == ({"a.avi": "frame 3: none; frame 12: 1 2 30 40"}, ["c.png"])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"{", "not COCO JSON"),
        (b"[]", "not COCO JSON"),
        (coco({"bbox": [1, 2]}), "not COCO JSON"),
        (coco({"bbox": [1, 2, 3, 4]}, id=1), "image 7, which is not listed"),
        (coco({"segmentation": [[0, 0, 90, 0, 9, 9]]}), r"a\.jpg: A polygon lies outside"),
        (coco({"segmentation": [[0, 0, 9, 0, 9, 9]]}, width=10**5, height=10**5), "over the limit"),
        (coco({"segmentation": {"size": [40, 50], "counts": [10**12]}}), "run lengths"),
    ],
)
def test_a_faulty_coco_file_is_explained(data, message):
    with pytest.raises(MilcoreError, match=rf"c\.json.*{message}"):
        read_coco(data, "c.json", ["a.jpg"])
