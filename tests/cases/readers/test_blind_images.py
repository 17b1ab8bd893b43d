from types import SimpleNamespace

import cv2
import numpy as np
import pandas as pd
import pytest

from milcore.cases.readers.participant import blind_image
from milcore.imaging import read_frame
from milcore.ui import playback
from tests.imaging.builders import dicom
from tests.imaging.screens import FAN, screen

FRAMES = 20


@pytest.fixture(scope="module")
def clip():
    """Only its second frame, which no sampling takes, has the name beside the fan."""
    return dicom([screen(frame, beside=frame == 1)[0] for frame in range(FRAMES)], FrameTime=40)


def library_of(source, *, is_clip):
    return SimpleNamespace(
        study=SimpleNamespace(images=pd.DataFrame({"angle": [np.nan]})),
        instance=lambda row: SimpleNamespace(is_clip=is_clip, total_frames=FRAMES, frame_rate=25),
        frame=lambda row: read_frame(source, 1),
        status=lambda row: "verified",
        source=lambda row: source,
    )


@pytest.mark.parametrize("is_clip", [False, True])
def test_a_readers_picture_names_nobody(clip, is_clip):
    shown = blind_image(library_of(clip, is_clip=is_clip), 0).frame
    assert not shown.pixels[screen()[1]].any()
    assert np.array_equal(shown.pixels[FAN], screen(FRAMES // 2 if is_clip else 1)[0][FAN])


@pytest.mark.parametrize(("still", "count"), [(True, 1), (False, FRAMES - 1)])
def test_no_frame_that_a_reader_plays_or_pauses_names_anybody(clip, still, count):
    image = blind_image(library_of(clip, is_clip=True), 0)
    served = playback.Clip(image.clip, FRAMES, 25, surround=image.surround)
    parts = playback._encoded(served, 1, still=still)
    pictures = np.array([cv2.imdecode(np.frombuffer(part[4:], np.uint8), 0) for part in parts])
    assert len(pictures) == count and pictures[:, screen()[1]].max() == 0
    assert np.abs(pictures[0].astype(int) - screen(1)[0])[FAN].mean() <= (0 if still else 3)
