"""What the heads make of a bag, in NumPy: enough to show, explain and re-pool it without torch."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import log_softmax

from milcore.mil.methods import ATTENTION_HEADS, HEADS, METHODS, HeadName
from milcore.mil.poolings import HeadOutput
from milcore.outcome import TWO_CLASSES, Outcome
from milcore.stats.multinomial import class_risks


def probabilities(method: str, output: HeadOutput, sizes: np.ndarray) -> np.ndarray:
    """(bags, classes), for bags of the given sizes laid end to end."""
    return METHODS[method].pooling.risks(output, sizes)


def image_head(heads: Iterable[HeadName]) -> HeadName:
    """Whose classifier gives each image's probability: the image classifier, else the preferred attention."""
    given = list(heads)
    classifiers = [name for name in given if HEADS[name].per_instance]
    return next(name for name in (*classifiers, *ATTENTION_HEADS, *given) if name in given)


@dataclass(frozen=True)
class BagScores:
    """One bag under every method of a study. A probability is that of the positive side of the view."""

    methods: tuple[str, ...]
    heads: Mapping[HeadName, HeadOutput]
    outcome: Outcome = TWO_CLASSES
    pair: tuple[int, int] | None = None
    """The class that the contributions explain, and the one that it is set against. By default the view's."""

    @property
    def contrast(self) -> np.ndarray:
        return self.outcome.contrast(self.pair)

    @property
    def size(self) -> int:
        return next(iter(self.heads.values())).bias.shape[1]

    @property
    def attention_methods(self) -> tuple[str, ...]:
        """The preferred one first."""
        return tuple(name for name in ATTENTION_HEADS if name in self.methods)

    @property
    def image_head(self) -> HeadName:
        return image_head(self.heads)

    def followed(self, risks: np.ndarray) -> np.ndarray:
        """(..., classes) to (...): the risk of the class that is explained, or with no `pair` the view's."""
        return risks[..., self.pair[0]] if self.pair else self.outcome.risk(risks)

    def conditional(self, risks: np.ndarray) -> float:
        """(classes,) to the risk of the class that is explained, given that it is that or the other."""
        one, other = risks[list(self.pair or self.outcome.usual_contrast)].clip(1e-300)
        return float(one / (one + other))

    def image_probabilities(self) -> np.ndarray:
        return self.followed(self.image_class_probabilities())

    def image_class_probabilities(self) -> np.ndarray:
        """(images, classes)"""
        return class_risks(self.heads[self.image_head].image_logits).mean(0)

    def frame_probabilities(self, image: int) -> np.ndarray:
        """Of a clip's scored frames, in their order, by the classifier behind `image_probabilities`."""
        risks = self.followed(class_risks(self.heads[self.image_head].by_frame()[:, image])).mean(0)
        return risks[~np.isnan(risks)]

    def probability(self, method: str) -> float:
        return float(self.outcome.risk(self.class_probabilities(method)))

    def class_probabilities(self, method: str) -> np.ndarray:
        return probabilities(method, self._output(method), np.array([self.size]))[0]

    def fold_probabilities(self, method: str) -> np.ndarray:
        return self.outcome.risk(self.fold_class_probabilities(method))

    def fold_class_probabilities(self, method: str) -> np.ndarray:
        """(fold models, classes)"""
        return METHODS[method].pooling.fold_risks(self._output(method), np.array([self.size]))[:, 0]

    def attention(self, method: str) -> np.ndarray:
        return np.exp(self._output(method).log_weights.astype(float)).mean(0)

    def contributions(self, method: str) -> np.ndarray:
        """For a MIL head: these and `bias` sum to the log-odds of the `pair`."""
        return self._output(method).contributions.astype(float).mean(0) @ self.contrast

    def lesion_contributions(self, method: str) -> np.ndarray | None:
        """The lesions' part of `contributions`, if the study has a finder. The rest is the whole images'."""
        part = self._output(method).lesion_contributions
        return None if part is None else part.astype(float).mean(0) @ self.contrast

    def bias(self, method: str) -> float:
        return float(self._output(method).bias[:, 0].astype(float).mean(0) @ self.contrast)

    def keeping(self, images: np.ndarray) -> "BagScores":
        """The scores of a smaller bag, given by a mask or indices.

        A pooling that cannot re-pool is left out: it needs the features, which `inference.Scorer` has.
        """
        heads: dict[HeadName, HeadOutput] = {}
        for name, output in self.heads.items():
            if HEADS[name].repools:
                kept = output.select(images)
                log_weights = log_softmax(kept.log_weights.astype(float), axis=1)
                weights = np.exp(log_weights)[..., None]
                contributions = weights * (kept.image_logits.astype(float) - kept.bias)
                lesions = None if kept.lesion_logits is None else weights * kept.lesion_logits
                heads[name] = replace(
                    kept, log_weights=log_weights, contributions=contributions, lesion_contributions=lesions
                )
        methods = tuple(name for name in self.methods if METHODS[name].head in heads)
        return replace(self, methods=methods, heads=heads)

    def _output(self, method: str) -> HeadOutput:
        return self.heads[METHODS[method].head]
