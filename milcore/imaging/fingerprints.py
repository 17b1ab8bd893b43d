"""A short code by which a picture is known again, even in another format, size or JPEG quality."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

SIDE = 128
_BAND = slice(24, 40)
_BITS = (_BAND.stop - _BAND.start) ** 2
_MOST_DIFFERENT = 0.125
_COSINES = 2 * np.cos(np.outer(np.arange(SIDE), np.arange(SIDE) + 0.5) * np.pi / SIDE)


def thumbnail(pixels: np.ndarray) -> np.ndarray:
    """Shrink the whole frame, since the automatic crop of a copy may differ a little: grey, (SIDE, SIDE)."""
    picture = Image.fromarray(pixels)
    grey = picture if picture.mode == "L" else picture.convert("L")
    return np.asarray(grey.resize((SIDE, SIDE), Image.Resampling.BILINEAR))


def frequencies(small: np.ndarray, band: slice, precision: type = np.float64) -> np.ndarray:
    """Compute one square of a thumbnail's discrete cosine transform, in a fraction of the whole's time."""
    cosines: np.ndarray = _COSINES[band].astype(precision, copy=False)
    return cosines @ small.astype(precision) @ cosines.T


def fingerprint(pixels: np.ndarray) -> str:
    """Code a frame, or its thumbnail, by the signs of 256 middle spatial frequencies.

    Lower ones describe the layout that a scanner's pictures share, and higher ones do not survive
    compression. Among real and simulated scans, a copy at JPEG quality 50 or two thirds of the size differed
    in at most 9% of the signs, and another scan in about half.
    """
    small = pixels if pixels.shape == (SIDE, SIDE) else thumbnail(pixels)
    # Rounding keeps the sign of a frequency that the picture lacks from being left to chance.
    return np.packbits(frequencies(small, _BAND).round() > 0).tobytes().hex()


def first_copy(these: Sequence[str], groups: Sequence[str]) -> int | None:
    """Find the first group that holds one of these frames. A group is its fingerprints, end to end.

    Hardly any sign is set in a picture without texture, which would match every other such one.
    """
    codes = [bytes.fromhex(group) for group in groups]
    known = np.frombuffer(b"".join(codes), np.uint64).reshape(-1, _BITS // 64)
    ends = np.cumsum([8 * len(code) // _BITS for code in codes])
    for own in (np.frombuffer(bytes.fromhex(code), np.uint64) for code in these):
        copies = np.flatnonzero(np.bitwise_count(known ^ own).sum(axis=1) <= _MOST_DIFFERENT * _BITS)
        if len(copies) and np.bitwise_count(own).sum() > 3 * _MOST_DIFFERENT * _BITS:
            return int(ends.searchsorted(copies[0], side="right"))
    return None


def same_pictures(these: Sequence[str], those: Sequence[str]) -> bool:
    """Tell whether two lists of fingerprints are of the same frames, one by one."""
    return len(these) == len(those) and all(
        (int(one, 16) ^ int(other, 16)).bit_count() <= _MOST_DIFFERENT * 4 * len(one)
        for one, other in zip(these, those, strict=True)
    )
