"""COCO's run-length masks: the lengths of alternate runs of 0 and 1, down each column in turn."""

from collections.abc import Sequence

import numpy as np

from milcore.errors import MilcoreError
from milcore.imaging import limits

# A length is written five bits to a character, lowest first. From the fourth on, it is a difference.
_ZERO, _BITS, _MORE, _NEGATIVE = ord("0"), 5, 0x20, 0x10
_DAMAGED = "The run lengths of a mask do not fit its size. Export the outlines again."


def encode(mask: np.ndarray) -> str:
    flat = np.concatenate([[False], mask.ravel("F")])
    lengths = np.diff([0, *np.flatnonzero(flat[1:] != flat[:-1]), mask.size]).tolist()
    characters = []
    for place, length in enumerate(lengths):
        value, more = length - (lengths[place - 2] if place > 2 else 0), True
        while more:
            value, bits = divmod(value, 2**_BITS)
            more = value != (-1 if bits & _NEGATIVE else 0)
            characters.append(chr(_ZERO + bits + _MORE * more))
    return "".join(characters)


def decode(runs: str | Sequence[int], size: tuple[int, int] | None) -> np.ndarray:
    """Expand the lengths, compressed or not, to a mask of that width and height."""
    width, height = size or (0, 0)
    limits.check_frame_size(width, height)
    lengths = _lengths(runs) if isinstance(runs, str) else runs
    if not lengths or min(lengths) < 0 or sum(lengths) != width * height:
        raise MilcoreError(_DAMAGED)
    return np.repeat(np.arange(len(lengths)) % 2 == 1, lengths).reshape(width, height).T


def _lengths(text: str) -> list[int]:
    lengths: list[int] = []
    value = shift = 0
    for code in (ord(character) - _ZERO for character in text):
        if not 0 <= code < 2 * _MORE or shift > 32:
            raise MilcoreError(_DAMAGED)
        value, shift = value | (code % _MORE) << shift, shift + _BITS
        if not code & _MORE:
            value -= 1 << shift if code & _NEGATIVE else 0
            lengths.append(value + (lengths[-2] if len(lengths) > 2 else 0))
            value = shift = 0
    return lengths
