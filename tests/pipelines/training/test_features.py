"""Encoding through the cache, with several passes side by side."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch

from milcore.imaging import digest
from milcore.mil.nn.model import Backbone
from milcore.pipelines.training.features import cached_features
from tests.mil.nn.test_transformers import MLP, VIT, published, start

PICTURES = np.random.default_rng(0).integers(256, size=(30, 64, 64, 3), dtype=np.uint8)


@pytest.fixture
def backbone(tmp_path, monkeypatch):
    """Its blocks are read through hooks, which two passes must not share."""
    monkeypatch.setenv("MILCORE_HOME", str(tmp_path / "home"))
    published(tmp_path, "ViTForImageClassification", **VIT | MLP)
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    yield Backbone(start(tmp_path, features="blocks"))
    torch.set_num_threads(before)


def bags_of(pictures):
    stills = (SimpleNamespace(digests=[digest(picture)], prepared=[picture]) for picture in pictures)
    return (SimpleNamespace(instances=[still]) for still in stills)


@pytest.mark.parametrize("seed", range(3))
def test_each_frame_gets_its_own_features_and_none_is_encoded_twice(backbone, monkeypatch, seed):
    expected, encode, counts = backbone.encode(PICTURES).numpy(), Backbone.encode, []

    def counting(self, prepared, **options):
        counts.append(len(prepared))
        return encode(self, prepared, **options)

    monkeypatch.setattr(Backbone, "encode", counting)
    random = np.random.default_rng(seed)
    runs = [random.integers(len(PICTURES), size=size) for size in (9, 70)]
    for order in runs:
        features = np.stack(list(cached_features(bags_of(PICTURES[order]), backbone)))
        np.testing.assert_allclose(features, expected[order], atol=1e-5)
    assert sum(counts) == len(np.union1d(*runs))


def test_torch_gets_its_threads_back_even_when_reading_fails(backbone):
    def failing():
        yield from bags_of(PICTURES)
        raise ValueError("cut short")

    with pytest.raises(ValueError, match="cut short"):
        list(cached_features(failing(), backbone))
    assert torch.get_num_threads() == 3
