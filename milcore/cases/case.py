"""One case with its scores, whether it comes from the cohort or is new."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import expit, logit

from milcore.analysis.recalibration import SavedRecalibration
from milcore.methods import HEADLINE_METHOD, METHODS
from milcore.scores import BagScores, HeadOutput
from milcore.stats.classification import is_positive
from milcore.study import Study, layout

# An isotonic recalibration can give exactly 0 or 1, which has no logit.
_SMALLEST_RISK = 1e-4


@dataclass(frozen=True)
class Risk:
    value: float
    threshold: float
    by_fold: tuple[float, ...]

    @property
    def positive(self) -> bool:
        return bool(is_positive(self.value, self.threshold))


@dataclass(frozen=True)
class Case:
    study: Study
    name: str
    image_names: tuple[str, ...]
    angles: np.ndarray
    embeddings: np.ndarray
    all_scores: BagScores
    """With every image counted."""
    thresholds: Mapping[str, float]
    validation: str
    """The held-out predictions that it belongs to or is compared with."""
    folds: tuple[str, ...]
    """The saved fold models that may score it."""
    patients: frozenset[str]
    """Whose images these are, as far as the cohort can tell. They are never offered as comparisons."""
    label: int | None = None
    description: str = ""
    warnings: tuple[str, ...] = ()
    unfamiliar: frozenset[int] = frozenset()
    """Images unlike those that the model was trained on."""
    recalibration: SavedRecalibration | None = None
    left_out: frozenset[int] = frozenset()
    max_pooled: HeadOutput | None = None
    """The `mil-max` head on the kept images, which only a `Scorer` can supply."""

    @property
    def size(self) -> int:
        return len(self.image_names)

    @property
    def kept(self) -> np.ndarray:
        return np.array([image for image in range(self.size) if image not in self.left_out])

    @cached_property
    def scores(self) -> BagScores:
        """Of the kept images."""
        if not self.left_out:
            return self.all_scores
        smaller = self.all_scores.keeping(self.kept)
        if self.max_pooled is None:
            return smaller
        return BagScores(self.all_scores.methods, {**smaller.heads, "mil-max": self.max_pooled})

    @property
    def headline(self) -> str:
        return headline_method(self.study)

    @property
    def explained_methods(self) -> tuple[str, ...]:
        """The methods whose logit splits among the images, the preferred one first."""
        pooled = [method for method in self.scores.methods if METHODS[method].head != "instance"]
        return tuple(dict.fromkeys([*self.scores.attention_methods, *pooled]))

    @property
    def has_weights(self) -> bool:
        """Whether the study keeps the very models behind these scores."""
        return self.validation == self.study.manifest.validations[0]

    def without(self, images: Collection[int]) -> Self:
        """At least one image always stays."""
        left_out = frozenset(image for image in range(self.size) if image in images)
        return replace(self, left_out=left_out if len(left_out) < self.size else frozenset(), max_pooled=None)

    def risk(self, method: str) -> Risk:
        value, by_fold = self.scores.probability(method), self.scores.fold_probabilities(method)
        threshold = self.thresholds[method]
        if self.recalibration and method in self.recalibration.methods:
            by_fold = self.recalibration.apply(method, by_fold)
            logits = logit(by_fold.clip(_SMALLEST_RISK, 1 - _SMALLEST_RISK))
            value = float(by_fold.mean() if METHODS[method].head == "instance" else expit(logits.mean()))
            # A tuned threshold belongs to the raw scale, and moves with it. A fixed one stays.
            if self.study.manifest.recipe.threshold == "youden":
                threshold = float(self.recalibration.apply(method, [threshold])[0])
        return Risk(value, threshold, tuple(by_fold.tolist()))

    def per_image(self, values: np.ndarray) -> np.ndarray:
        """Values of the kept images, laid out over all of them with NaN in the gaps."""
        spread = np.full(self.size, np.nan)
        spread[self.kept] = values
        return spread


def headline_method(study: Study) -> str:
    """Without the usual one, the last of the study's methods in the papers' order: the most elaborate."""
    return (
        HEADLINE_METHOD if HEADLINE_METHOD in study.methods else max(study.methods, key=list(METHODS).index)
    )


def cohort_case(study: Study, bag: str, validation: str | None = None) -> Case:
    """A case of the cohort, as scored by models that never trained on it."""
    manifest = study.manifest
    validation = validation or manifest.validations[0]
    rows = study.rows(bag)
    images = study.images.iloc[rows]
    record = study.bags[study.bags["bag"] == bag].iloc[0]
    held_out = study.predictions[study.predictions["id"] == bag]
    shown = held_out[held_out["validation"] == validation]
    own_fold = held_out.loc[held_out["validation"] == manifest.validations[0], "fold"].iloc[0]
    tuned = dict(zip(shown["method"], shown["threshold"], strict=True)) if "threshold" in shown else {}
    facts = [f"Patient {record['patient']}" if record["patient"] != bag else "", record["center"]]
    facts += [f"{name}: {value}" for name, value in record.drop(layout.BAG_COLUMNS).items() if value]
    return Case(
        study=study,
        name=bag,
        image_names=tuple(images["name"]),
        angles=images["angle"].to_numpy(),
        embeddings=study.embeddings[rows],
        all_scores=study.scores(bag, validation),
        thresholds=manifest.thresholds | tuned,
        validation=validation,
        folds=(own_fold,) if own_fold in manifest.model_folds else manifest.model_folds,
        patients=frozenset([record["patient"]]),
        label=int(record["label"]),
        description=" · ".join(filter(None, facts)),
        warnings=manifest.warnings,
    )
