import numpy as np

from milcore.imaging import Box, Frame
from milcore.imaging.outlines import Outline
from milcore.mil.recipe import load_recipe
from milcore.pipelines.training.proposals import Proposer

SQUARES = {f"{x} {y}": Box(x, y, x + 32, y + 32) for x in (0, 16, 32) for y in (0, 16, 32)}


def read(name):
    pixels = np.random.default_rng(SQUARES[name]).integers(20, 120, (64, 64), np.uint8)
    SQUARES[name].cut(pixels)[:] += 120
    return Frame(pixels)


def test_a_few_boxes_lead_to_the_next_square(tiny_settings):
    proposer = Proposer(load_recipe("fast", tiny_settings | {"preprocessing.crop": "none"}))
    *known, (name, square) = SQUARES.items()
    examples = {name: Outline((box,), size=(64, 64)) for name, box in known}
    np.testing.assert_allclose(proposer.propose(name, examples, read), square, atol=6)
    assert proposer.propose(name, dict.fromkeys(examples, Outline(size=(64, 64))), read) is None
