"""What a head makes of each instance, in NumPy: the form in which a study stores it."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np


@dataclass(frozen=True)
class HeadOutput:
    """One head's values for some instances. Each array is (fold models, instances).

    A held-out case has one fold model; a new case has all of them.
    """

    image_logits: np.ndarray
    """The head's classifier on each instance alone."""
    log_weights: np.ndarray
    """The log of each instance's pooling weight within its bag."""
    contributions: np.ndarray
    """With the bias, a bag's contributions sum to its logit."""
    bias: np.ndarray
    """The same for all instances of a bag."""
    frame_logits: np.ndarray | None = None
    """Where there are clips: the classifier on each scored frame, along a third axis padded with NaN."""

    def arrays(self) -> dict[str, np.ndarray]:
        named = ((field.name, getattr(self, field.name)) for field in fields(self))
        return {name: array for name, array in named if array is not None}

    def select(self, images: np.ndarray | slice) -> "HeadOutput":
        return HeadOutput(**{name: array[:, images] for name, array in self.arrays().items()})

    def by_frame(self, slots: int = 1) -> np.ndarray:
        """`frame_logits` with at least so many slots. A still is its own single frame."""
        logits = self.image_logits[..., None] if self.frame_logits is None else self.frame_logits
        return np.pad(logits, [(0, 0), (0, 0), (0, max(slots - logits.shape[2], 0))], constant_values=np.nan)

    @staticmethod
    def join(outputs: Sequence["HeadOutput"], *, axis: int) -> "HeadOutput":
        """Along fold models (0) or instances (1)."""
        parts = [output.arrays() for output in outputs]
        if slots := [part["frame_logits"].shape[2] for part in parts if "frame_logits" in part]:
            for part, output in zip(parts, outputs, strict=True):
                part["frame_logits"] = output.by_frame(max(slots))
        return HeadOutput(**{name: np.concatenate([part[name] for part in parts], axis) for name in parts[0]})
