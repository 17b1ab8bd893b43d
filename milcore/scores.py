"""What the heads make of a bag, in NumPy: enough to show, explain and re-pool it without torch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields

import numpy as np
from scipy.special import expit, log_softmax

from milcore.methods import ATTENTION_HEADS, METHODS, HeadName


@dataclass(frozen=True)
class HeadOutput:
    """One head's values for some images. Each array is (fold models, images).

    A held-out case has one fold model; a new case has all of them.
    """

    image_logits: np.ndarray
    """The head's classifier on each image alone."""
    log_weights: np.ndarray
    """The log of each image's pooling weight within its bag."""
    contributions: np.ndarray
    """With the bias, a bag's contributions sum to its logit."""
    bias: np.ndarray
    """The same for all images of a bag."""

    def arrays(self) -> dict[str, np.ndarray]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def select(self, images: np.ndarray | slice) -> "HeadOutput":
        return HeadOutput(*(array[:, images] for array in self.arrays().values()))

    @staticmethod
    def join(outputs: Sequence["HeadOutput"], *, axis: int) -> "HeadOutput":
        """Along fold models (0) or images (1)."""
        columns = zip(*(output.arrays().values() for output in outputs), strict=True)
        return HeadOutput(*(np.concatenate(column, axis=axis) for column in columns))


def fold_probabilities(method: str, output: HeadOutput, sizes: np.ndarray) -> np.ndarray:
    """(fold models, bags), for bags of the given sizes laid end to end."""
    starts = np.cumsum(sizes) - sizes
    if method == "instance-mean":
        return np.add.reduceat(expit(output.image_logits.astype(float)), starts, axis=1) / sizes
    if method == "instance-max":
        return np.maximum.reduceat(expit(output.image_logits.astype(float)), starts, axis=1)
    return expit(_fold_logits(output, starts))


def probabilities(method: str, output: HeadOutput, sizes: np.ndarray) -> np.ndarray:
    """(bags,). MIL heads average their fold models' logits, so that contributions still add up."""
    if METHODS[method].head == "instance":
        return fold_probabilities(method, output, sizes).mean(0)
    return expit(_fold_logits(output, np.cumsum(sizes) - sizes).mean(0))


def _fold_logits(output: HeadOutput, starts: np.ndarray) -> np.ndarray:
    return np.add.reduceat(output.contributions.astype(float), starts, axis=1) + output.bias[:, starts]


@dataclass(frozen=True)
class BagScores:
    """One bag under every method of a study."""

    methods: tuple[str, ...]
    heads: Mapping[HeadName, HeadOutput]

    @property
    def size(self) -> int:
        return next(iter(self.heads.values())).bias.shape[1]

    @property
    def attention_methods(self) -> tuple[str, ...]:
        """The preferred one first."""
        return tuple(name for name in ATTENTION_HEADS if name in self.methods)

    @property
    def image_head(self) -> HeadName:
        """Whose classifier gives each image's probability: the image classifier, if the study has one."""
        return next(name for name in ("instance", *ATTENTION_HEADS, *self.heads) if name in self.heads)

    def image_probabilities(self) -> np.ndarray:
        return expit(self.heads[self.image_head].image_logits.astype(float)).mean(0)

    def probability(self, method: str) -> float:
        return float(probabilities(method, self._output(method), np.array([self.size]))[0])

    def fold_probabilities(self, method: str) -> np.ndarray:
        return fold_probabilities(method, self._output(method), np.array([self.size]))[:, 0]

    def attention(self, method: str) -> np.ndarray:
        return np.exp(self._output(method).log_weights.astype(float)).mean(0)

    def contributions(self, method: str) -> np.ndarray:
        """For a MIL head: these and `bias` sum to the logit of `probability`."""
        return self._output(method).contributions.astype(float).mean(0)

    def bias(self, method: str) -> float:
        return float(self._output(method).bias[:, 0].astype(float).mean())

    def keeping(self, images: np.ndarray) -> "BagScores":
        """The scores of a smaller bag, given by a mask or indices.

        `mil-max` is left out: it needs the features, which `inference.Scorer` has.
        """
        heads: dict[HeadName, HeadOutput] = {}
        for name, output in self.heads.items():
            if name != "mil-max":
                kept = output.select(images)
                log_weights = log_softmax(kept.log_weights.astype(float), axis=1)
                contributions = np.exp(log_weights) * (kept.image_logits.astype(float) - kept.bias)
                heads[name] = HeadOutput(kept.image_logits, log_weights, contributions, kept.bias)
        return BagScores(tuple(name for name in self.methods if name != "mil-max"), heads)

    def _output(self, method: str) -> HeadOutput:
        return self.heads[METHODS[method].head]
