"""Shipped studies hold predictions for these pixels but not the pixels, so they must never change.

A generator that has to change needs a new version, and its study must be trained again.
"""

import hashlib
import json
from pathlib import Path

import numpy as np
import pytest

from milcore.cohort.simulate import Simulation, render

PINNED = json.loads(Path(__file__).with_name("pinned.json").read_text())


def block_means(image):
    """The anatomy and the gain."""
    return [block.mean() for band in np.array_split(image, 4) for block in np.array_split(band, 4, axis=1)]


def diagonal(image):
    """The speckle."""
    steps = np.arange(60, 300, 12)
    return np.atleast_3d(image)[steps, steps + 100, 0]


@pytest.mark.parametrize(
    ("kind", "stem"), [(kind, stem) for kind in PINNED for stem in PINNED[kind]["images"]]
)
def test_pixels_are_pinned_to_within_rounding(kind, stem):
    expected = PINNED[kind]["images"][stem]
    image = render(Simulation(kind=kind), stem)
    assert list(image.shape) == expected["shape"]
    np.testing.assert_allclose(block_means(image), expected["block_means"], atol=0.15)
    np.testing.assert_allclose(diagonal(image).astype(int), expected["diagonal"], atol=3)


@pytest.mark.parametrize("kind", PINNED)
def test_table_is_pinned(kind, request):
    table = request.getfixturevalue(kind).drop(columns="diagnosis", errors="ignore")  # It is derived.
    text = table.to_csv(index=False, lineterminator="\n")
    assert hashlib.sha256(text.encode()).hexdigest() == PINNED[kind]["table"]
