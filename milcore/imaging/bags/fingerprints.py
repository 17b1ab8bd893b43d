"""A short code by which a picture is known again, even in another format, size or JPEG quality.

It holds the signs of 256 middle spatial frequencies. Lower ones describe the layout that a scanner's pictures
share, and higher ones do not survive compression. Among real and simulated scans, a copy at JPEG quality 50
or two thirds of the size differed in at most 9% of the signs, and another scan in about half.
"""

from collections.abc import Sequence

import numpy as np
from PIL import Image
from scipy.fft import dctn

_SIDE = 128
_BAND = slice(24, 40)
_MOST_DIFFERENT = 0.125


def fingerprint(pixels: np.ndarray) -> str:
    """Of the whole frame, since the automatic crop of a copy may differ a little."""
    small = Image.fromarray(pixels).convert("L").resize((_SIDE, _SIDE), Image.Resampling.BILINEAR)
    # Rounding keeps the sign of a frequency that the picture lacks from being left to chance.
    return np.packbits(dctn(np.asarray(small, float))[_BAND, _BAND].round() > 0).tobytes().hex()


def same_pictures(these: Sequence[str], those: Sequence[str]) -> bool:
    """Whether two lists of fingerprints are of the same frames, one by one."""
    return len(these) == len(those) and all(
        (int(one, 16) ^ int(other, 16)).bit_count() <= _MOST_DIFFERENT * 4 * len(one)
        for one, other in zip(these, those, strict=True)
    )
