import cv2
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from milcore.imaging import Box, Frame, Source, read_frame
from milcore.imaging.surround import black_out, find_surround
from tests.imaging.screens import FAN, screen


@pytest.mark.parametrize("quality", [100, 70])
@pytest.mark.parametrize(("paint", "ink"), [(0, 230), (70, 255), (190, 0), (255, 0)])
def test_names_go_and_the_scan_stays(paint, ink, quality):
    pixels, writing = screen(paint=paint, ink=ink)
    pixels = cv2.imdecode(cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, quality])[1], 0)
    frame = Frame(pixels, spacing_mm=(0.2, 0.2))
    shown = black_out(frame)
    assert find_surround([frame])[writing].all() and not shown.pixels[writing].any()
    assert np.array_equal(shown.pixels[FAN], pixels[FAN])
    assert shown.spacing_mm == frame.spacing_mm


def test_a_header_hides_what_is_outside_its_region_unless_that_is_the_tissue():
    pixels, _ = screen()
    pixels[200:230, 4:24] = 200  # no writing, but perhaps a photograph or a bar code
    assert not black_out(Frame(pixels, region=Box(40, 40, 480, 360))).pixels[:, :40].any()
    assert not find_surround([Frame(pixels, region=Box(100, 0, 300, 120))])[FAN].any()


def test_real_banners_go(shared):
    for name, banner in {"us_grey_burned_in.DCM": 0.055, "us_palette.dcm": 0.17, "us_rgb.dcm": 0.2}.items():
        frame = read_frame(Source.from_path(shared / "reference/images/files" / name), 0)
        rows = round(banner * len(frame.pixels))
        assert frame.pixels[:rows].any() and not black_out(frame).pixels[:rows].any(), name


@pytest.mark.slow
@pytest.mark.parametrize("dataset", ["ovarian-tumours", "breast-outlines"])
def test_no_outlined_lesion_is_touched(shared, dataset):
    folder = shared / "data" / dataset
    for row in (
        pd.read_csv(folder / "cohort.csv").dropna(subset="region").sample(20, random_state=0).itertuples()
    ):
        lesion = np.array(Image.open(folder / row.region).convert("L")) > 0
        assert not find_surround([read_frame(Source.from_path(folder / row.image), 0)])[lesion].any()
