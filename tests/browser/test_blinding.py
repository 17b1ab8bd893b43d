import re

import cv2
import numpy as np
import pytest

import milcore
from milcore.study import ImageLibrary
from tests.browser.readers import Visitor, link_of
from tests.cases.review.readings import start
from tests.imaging.builders import dicom
from tests.imaging.screens import FAN, screen

pytestmark = pytest.mark.browser


def test_a_reader_plays_a_clip_without_its_banner_though_the_study_crops_nothing(
    page, app_url, home, tiny_settings, tmp_path
):
    for number in range(12):
        clip = dicom(
            [screen(4 * number + frame)[0] for frame in range(4)], FrameTime=40, PatientID=f"B{number}"
        )
        (tmp_path / f"B{number}.dcm").write_bytes(clip.data)
    rows = (f"B{number},{number % 2},B{number}.dcm" for number in range(12))
    (tmp_path / "cohort.csv").write_text("\n".join(["patient,label,image", *rows]))
    settings = tiny_settings | {"methods": ["instance-mean"], "preprocessing.crop": "none", "folds": 2}
    study = milcore.train(tmp_path / "cohort.csv", home / "studies" / "banners", settings=settings)
    _, (reader,) = start(ImageLibrary(study), readers=["Ada"], size=2, method="instance-mean")

    ada = Visitor(page, link_of(app_url, reader))
    ada.press("Start")
    ada.reach(1)
    with page.expect_response(re.compile("clip-frames/.*/run/")) as response:
        page.locator("[data-action=play]").click()
    served = page.request.get(response.value.url).body()
    picture = cv2.imdecode(np.frombuffer(served[4 : 4 + int.from_bytes(served[:4])], np.uint8), 0)
    assert picture[screen()[1]].max() == 0 and picture[FAN].mean() > 50
