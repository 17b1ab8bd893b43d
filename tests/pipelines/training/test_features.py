"""Encoding through the cache, with several passes side by side."""

from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from milcore.imaging import digest
from milcore.mil.nn.model import Backbone
from milcore.pipelines.training.features import cached_features
from tests.mil.nn.test_transformers import MLP, VIT, published, start
from tests.threads import thread_counts

pytestmark = pytest.mark.slow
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


def test_encoding_leaves_the_thread_counts_alone_even_when_sessions_overlap_and_fail(backbone, monkeypatch):
    before, encode, shares = thread_counts(), Backbone.encode, set()
    assert before["torch"] == before["torch in a new thread"] == 3

    def counting(self, prepared, **options):
        shares.add(torch.get_num_threads())
        return encode(self, prepared, **options)

    def failing(pictures):
        yield from bags_of(pictures)
        raise ValueError("cut short")

    monkeypatch.setattr(Backbone, "encode", counting)
    encodings = [cached_features(failing(pictures), backbone) for pictures in (PICTURES, 255 - PICTURES)]
    with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
        sessions = list(zip((first, second), encodings, strict=True))
        for session, encoding in sessions:
            session.submit(next, encoding).result()
        assert thread_counts() == before
        for session, encoding in sessions:
            with pytest.raises(ValueError, match="cut short"):
                session.submit(list, encoding).result()
            assert session.submit(thread_counts).result() == before
    assert (thread_counts(), shares) == (before, {1})
