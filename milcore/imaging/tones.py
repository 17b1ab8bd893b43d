"""Stored values to the 256 grey levels of a screen."""

import numpy as np


def to_uint8(values: np.ndarray, low: float, high: float) -> np.ndarray:
    """Map `low` to black and `high` to white, clipping what lies outside."""
    if high <= low:
        return np.zeros(values.shape, np.uint8)
    scaled = (values.astype(np.float32) - np.float32(low)) * np.float32(255 / (high - low))
    return np.nan_to_num(scaled, copy=False).clip(0, 255).round().astype(np.uint8)


def stretch(values: np.ndarray) -> np.ndarray:
    """Map the darkest value to black and the brightest to white: for deep images that give no window."""
    finite = values[np.isfinite(values)] if values.dtype.kind == "f" else values
    if not finite.size:
        return np.zeros(values.shape, np.uint8)
    return to_uint8(values, float(finite.min()), float(finite.max()))
