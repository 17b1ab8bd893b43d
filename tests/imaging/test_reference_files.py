"""Public files against their renderings by DCMTK, GDCM and ImageMagick."""

import csv

import numpy as np
import pytest
from PIL import Image

from milcore.imaging import Box, Preprocessing, Source, crop_box, read
from tests.imaging.builders import read_all


@pytest.fixture(scope="module")
def folder(shared):
    return shared / "reference" / "images"


@pytest.fixture(scope="module")
def scans(folder):
    return {scan.name: scan for scan in read_all([Source.from_path(folder / "files")])}


@pytest.fixture(scope="module")
def expected(folder):
    with (folder / "expected.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def difference(frame, reference):
    ours, theirs = Image.fromarray(frame.pixels), Image.open(reference)
    return np.abs(np.asarray(ours.convert("RGB"), float) - np.asarray(theirs.convert("RGB"))).mean()


def test_every_file_has_its_expected_outcome(scans, expected):
    assert {name: scan.outcome for name, scan in scans.items()} == {r["file"]: r["outcome"] for r in expected}


def test_every_image_matches_its_reference(scans, expected, folder):
    for row in (row for row in expected if row["outcome"] == "image"):
        scan, tolerance = scans[row["file"]], float(row["tolerance_mad"])
        assert scan.total_frames == int(row["frames"]), scan.name
        assert scan.frames[0].pixels.shape[:2] == (int(row["rows"]), int(row["columns"])), scan.name
        assert difference(scan.frames[0], folder / row["reference_png"]) <= tolerance, scan.name
        if last := row["reference_last_frame_png"]:
            assert difference(scan.frames[-1], folder / last) <= tolerance, scan.name


@pytest.mark.parametrize(
    ("name", "region", "millimetres"),
    [
        ("us_grey_burned_in.DCM", Box(14, 38, 1011, 759), 0.0649),
        ("us_palette16_segmented.dcm", Box(32, 24, 640, 416), 0.3827),
        ("us_palette_rle_2frame.dcm", Box(120, 60, 800, 519), 0.2623),
        ("us_spectral_region.dcm", Box(40, 0, 280, 80), 0.3),
        ("us_cine_jpeg.dcm", None, None),
        ("us_palette.dcm", None, None),
        ("dx_mono1.dcm", None, None),
        ("sc_ybr_full.dcm", None, None),
    ],
)
def test_region_and_scale(scans, name, region, millimetres):
    frame = scans[f"files/{name}"].frames[0]
    assert frame.region == region
    assert frame.spacing_mm == (millimetres and pytest.approx((millimetres, millimetres), abs=1e-4))


def test_radial_angles(scans):
    assert [f.angle for f in scans["files/opt_radial_synthetic.dcm"].frames] == [0, 30, 60, 90, 120, 150]


@pytest.mark.parametrize(
    ("name", "last_row_of_banner", "tissue"),
    [
        ("us_grey_burned_in_DCM.png", 30, Box(130, 100, 880, 740)),
        ("us_j2k_rct_dcm.png", 100, Box(15, 110, 625, 335)),
        ("us_palette_dcm.png", 55, Box(140, 65, 780, 350)),
        ("IM000001.png", 40, Box(150, 175, 880, 620)),
    ],
)
def test_screen_captures_lose_their_banner_and_keep_their_tissue(folder, name, last_row_of_banner, tissue):
    box = crop_box(read(Source.from_path(folder / "ref" / name)).frames[0], Preprocessing())
    assert box.top > last_row_of_banner
    assert Box.around([box, tissue]) == box


@pytest.mark.slow
def test_scans_that_are_already_cropped_stay_whole(shared):
    paths = sorted((shared / "data" / "breast-ultrasound").glob("*/images/*.jpg"))[::5]
    frames = (read(Source.from_path(path)).frames[0] for path in paths)
    assert [crop_box(frame, Preprocessing()) == frame.whole for frame in frames] == [True] * 188


def test_a_frame_that_may_abort_gdcm_costs_only_its_own_file(folder):
    data = (folder / "files" / "sc_jpegls_rgb.dcm").read_bytes()
    precision = data.index(b"\xff\xf7", data.index(b"\xe0\x7f\x10\x00")) + 4
    damaged = data[:precision] + b"\x10" + data[precision + 1 :]
    scans = read_all([Source.from_bytes("damaged", damaged), Source.from_bytes("sound", data)])
    assert [scan.outcome for scan in scans] == ["error", "image"]
