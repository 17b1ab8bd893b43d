"""The shipped breast model's warning, on input that it should not trust."""

import numpy as np
import pytest

from milcore.imaging import Source
from milcore.pipelines.inference.new_case import read_case, score_case, unfamiliar
from milcore.pipelines.inference.scorer import Scorer
from milcore.study import open_study
from tests.imaging.builders import encoded

pytestmark = pytest.mark.network

OTHER_MODALITIES = [
    "ct_signed_window_j2k.dcm",
    "mr_signed_bigendian.dcm",
    "mr_12bit_rescale_window.dcm",
    "dx_mono1.dcm",
    "cd/77654033/CR1/6154",
    "cd/98892001/CT5N/2062",
    "cd/98892003/MR700/4467",
]


@pytest.fixture(scope="module")
def scorer(shared):
    return Scorer(open_study("breast-ultrasound"))


@pytest.mark.parametrize("name", OTHER_MODALITIES)
def test_another_modality_is_unfamiliar(scorer, shared, name):
    images = read_case(scorer.study, [Source.from_path(shared / "reference/images/files" / name)])
    assert any(warning.kind == "unfamiliar" for warning in score_case(scorer, images).warnings)


@pytest.mark.parametrize("shade", [0, 128, 255])
def test_a_blank_frame_is_named_and_unfamiliar(scorer, shade):
    blank = Source.from_bytes("empty.png", encoded(np.full((480, 640), shade, np.uint8)))
    scored = score_case(scorer, read_case(scorer.study, [blank]))
    assert scored.warnings[0].message.startswith("Blank: empty.png")
    assert unfamiliar(scorer.study, scored.encoded).all()
