"""The finder: a logistic regression from a patch's features to "inside an outline".

An image is itself a bag, of patches. Its lesion features are their mean, weighted by the finder.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit, log_expit, softmax

from milcore.imaging import Box, Region

FINDER = "finder"
"""Its name among a study's weights."""
GRID, MOST_CHANNELS = 16, 768
"""Whatever the encoder, a frame has GRID × GRID patches of up to so many values, in half precision."""
FEWEST_OUTLINES = 3
FOUND_FROM = 0.5
"""Below this presence, no lesion was found."""

_PRESENCE_PATCHES = 4
_PRIOR_VARIANCE = 0.01
_MOST_PATCHES = 12_000
"""Of those inside the outlines, and of those outside."""


@dataclass(frozen=True)
class Finder:
    coefficients: np.ndarray
    """(channels + 1,), with the intercept last."""

    @classmethod
    def fit(cls, patches: np.ndarray, outlines: np.ndarray, seed: int) -> Self:
        """Fit on patches (frames, GRID², channels), given the share of each that is outlined."""
        from sklearn.linear_model import LogisticRegression

        # By its frame's highest share, so that a lesion smaller than a patch still has one.
        is_inside = (outlines > outlines.max(1, keepdims=True) / 2).ravel()
        random, sides = np.random.default_rng(seed), (np.flatnonzero(~is_inside), np.flatnonzero(is_inside))
        outside, inside = (random.permutation(side)[:_MOST_PATCHES] for side in sides)
        if not (len(outside) and len(inside)):  # Whole images were outlined, so every patch counts alike.
            return cls(np.zeros(patches.shape[2] + 1, np.float32))
        chosen = np.concatenate([outside, inside])
        rows = patches.reshape(-1, patches.shape[2])[chosen].astype(np.float32)
        centre, scale = rows.mean(0), rows.std(0) + 1e-6
        model = LogisticRegression(C=_PRIOR_VARIANCE, max_iter=300)
        slopes = model.fit((rows - centre) / scale, is_inside[chosen]).coef_[0] / scale
        # The two sides were sampled at different rates, which shifts the intercept alone.
        shift = np.log(len(inside) / len(sides[1])) - np.log(len(outside) / len(sides[0]))
        return cls(np.append(slopes, model.intercept_[0] - slopes @ centre - shift).astype(np.float32))


@dataclass(frozen=True)
class Look:
    probabilities: np.ndarray
    """(frames, GRID²): that each patch lies in a lesion, whatever outline was given."""
    weights: np.ndarray
    """(frames, GRID²), summing to 1 in each frame."""
    features: np.ndarray
    """(frames, channels + 1): the lesion features, and then the log of the presence."""


@dataclass(frozen=True)
class Found:
    """What the finder makes of one frame."""

    region: Region
    """Its `core` is where the model looked, and it has a `peak` and a `box`."""
    presence: float

    @classmethod
    def of(cls, probabilities: np.ndarray, crop: Box) -> Self:
        grid = Region(probabilities.reshape(GRID, GRID), crop)
        return cls(grid.smooth, float(presence(probabilities.reshape(1, -1))[0]))

    @property
    def is_lesion(self) -> bool:
        return self.presence >= FOUND_FROM


def looks(finders: Sequence[Finder], patches: np.ndarray, given: np.ndarray | None = None) -> list[Look]:
    """Weigh the patches by each finder. `given` (frames, GRID²) multiplies the weights where it marks any."""
    if not finders:
        return []
    models, rows = np.stack([finder.coefficients for finder in finders]), []
    for number, stored in enumerate(patches):
        frame = stored.astype(np.float32)
        logits = (models[:, :-1] @ frame.T + models[:, -1:]).astype(float)
        found, log_weights = expit(logits), log_expit(logits)
        sure = presence(found)
        if given is not None and given[number].any():
            with np.errstate(divide="ignore"):
                log_weights, sure = log_weights + np.log(given[number]), np.ones_like(sure)
        weights = softmax(log_weights, axis=1).astype(np.float32)
        features = np.column_stack([weights @ frame, np.log(sure.clip(1e-6))]).astype(np.float32)
        rows.append((found, weights, features))
    by_finder = (np.stack(values, axis=1) for values in zip(*rows, strict=True))
    return [Look(*values) for values in zip(*by_finder, strict=True)]


def presence(probabilities: np.ndarray) -> np.ndarray:
    """Say whether each frame shows a lesion at all, by the mean of its few highest probabilities."""
    return np.sort(probabilities, axis=1)[:, -_PRESENCE_PATCHES:].mean(1)
