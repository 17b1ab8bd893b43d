"""The shipped breast model's warning, on input that it should not trust."""

import numpy as np
import pytest

from milcore.imaging import Frame, Source, prepare
from milcore.inference.case import read_case, score_case
from milcore.inference.doubts import doubts, unfamiliar
from milcore.inference.scorer import Scorer
from milcore.study import open_study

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
    assert any(warning.startswith("Unlike the images") for warning in score_case(scorer, images).warnings)


@pytest.mark.parametrize("shade", [0, 128, 255])
def test_a_blank_frame_is_named_and_unfamiliar(scorer, shade):
    study = scorer.study
    blank = prepare(Frame(np.full((480, 640), shade, np.uint8)), study.manifest.recipe.preprocessing)[None]
    encoded = scorer.encode(blank)
    assert doubts(study, ["empty.png"], blank, encoded)[0].startswith("Blank: empty.png")
    assert unfamiliar(study, encoded.atlas_features).all()
