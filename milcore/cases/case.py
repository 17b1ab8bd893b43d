"""One case with its scores, whether it comes from the cohort or is new."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from milcore.analysis.percent import format_beside, format_risk, format_shares, format_threshold, whole_shares
from milcore.cases import names
from milcore.cases.regions import FrameRegions
from milcore.cases.review.history import SAME_RISK
from milcore.cohort.model import image_label_source
from milcore.mil.clinical.models import ClinicalCase
from milcore.mil.methods import CLINICAL_METHODS, HEADLINE_METHOD, METHODS
from milcore.mil.scores import BagScores
from milcore.outcome import CLASS, Outcome
from milcore.stats.classification import is_positive
from milcore.stats.triage import Thresholds, Zone
from milcore.study import Study, layout
from milcore.study.images import StoredInstance
from milcore.study.recalibrations import SavedRecalibration
from milcore.study.thresholds import (
    SavedThresholds,
    cohort_thresholds,
    thresholds_for,
    usual_recalibration,
    why_unapplied,
)

_DESCRIPTION_WIDTH = 100


@dataclass(frozen=True)
class Risk:
    value: float
    threshold: float
    by_fold: tuple[float, ...]
    classes: np.ndarray = field(compare=False)
    """Each class's risk. `value` is the sum of the positive ones'."""
    zones: Thresholds | None = None
    """The saved thresholds for triage, if there are any for this risk."""

    @property
    def zone(self) -> Zone | None:
        return self.zones.zone(self.value) if self.zones else None

    @property
    def is_triaged(self) -> bool:
        """Whether its zone is the call. A link may bring another threshold."""
        return self.zones is not None and self.threshold == self.zones.lowest

    @property
    def positive(self) -> bool:
        return bool(is_positive(self.value, self.threshold))

    @property
    def text(self) -> str:
        return format_beside(self.value, [self.threshold, *(self.zones.given if self.zones else ())])

    @property
    def threshold_text(self) -> str:
        return format_threshold(self.threshold)


@dataclass(frozen=True)
class Share:
    """The part of a risk that an explanation ends in."""

    value: float
    text: str


@dataclass(frozen=True)
class Case:
    study: Study
    name: str
    method: str
    """The lead method, which the headline, the explanation, the verdict and the report follow."""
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
    true_class: str = ""
    description: str = ""
    columns: Mapping[str, str] = field(default_factory=dict)
    """The cohort's own columns, or the clinical values that were typed for a new case."""
    labels: Mapping[int, str] = field(default_factory=dict)
    """By place, the names of the images that are not called by their number."""
    details: Mapping[int, Mapping[str, str]] = field(default_factory=dict)
    """By place, an image's view, side and own columns, by their titles."""
    clips: Mapping[int, tuple[int, ...]] = field(default_factory=dict)
    """By place, the scored frames of each image that is a clip."""
    warnings: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    """What was done with the files. Unlike warnings, they cast no doubt on the risk."""
    unfamiliar: frozenset[int] = frozenset()
    """Images unlike those that the model was trained on."""
    recalibration: SavedRecalibration | None = None
    left_out: frozenset[int] = frozenset()
    rescored: BagScores | None = None
    """A `Scorer`'s scores of the kept images, for the poolings that stored outputs cannot re-pool."""
    held_out: tuple[str, str] | None = None
    """The validation and the fold that a cohort case was tested in."""
    listed_risks: Mapping[str, float] = field(default_factory=dict)
    """A cohort case's risks in the study's predictions, by method."""
    threshold: float | None = None
    """In place of the study's own, and of any that are saved."""
    regions: Mapping[int, Mapping[int, FrameRegions]] = field(default_factory=dict)
    """By place, and then by each scored frame's place in its file. Empty in a study without a finder."""
    uncorrected: BagScores | None = None
    """Where the user has corrected a box: the kept images' scores without that."""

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
        if self.rescored is None:
            return smaller
        return replace(self.all_scores, heads={**self.rescored.heads, **smaller.heads})

    @property
    def image_risks(self) -> np.ndarray:
        """Each image's risk under the view, whether it is kept or not and whichever class is explained."""
        return self.outcome.risk(self.all_scores.image_class_probabilities())

    @property
    def shown_probabilities(self) -> np.ndarray:
        """The kept images'. A class's are rounded as its risk is, so that a single image shows the same."""
        if (pair := self.scores.pair) is None:
            return self.scores.image_probabilities()
        by_image = self.scores.image_class_probabilities()
        return np.array([whole_shares(risks, self.outcome.is_positive)[pair[0]] for risks in by_image]) / 100

    @cached_property
    def clinical(self) -> ClinicalCase | None:
        """None in a study without clinical variables."""
        if (models := self.study.clinical) is None:
            return None
        scores = self.scores if self.knows(models.image_method) else self.all_scores
        risks = scores.fold_class_probabilities(models.image_method)
        return models.explain(
            self.columns, risks, held_out=self.held_out, outcome=scores.outcome, pair=scores.pair
        )

    @cached_property
    def saved_thresholds(self) -> SavedThresholds | None:
        """Those for its method and its recalibration. `risk().zone` applies them."""
        return thresholds_for(self.study, self.method, self.recalibration)

    @cached_property
    def zones(self) -> Thresholds | None:
        """The thresholds for triage that apply to its method's risk."""
        if self.held_out and not self.recalibration:
            return cohort_thresholds(self.study, self.method)
        return self.saved_thresholds.thresholds if self.saved_thresholds else None

    @property
    def why_no_zone(self) -> str:
        return "" if self.zones or self.zones_are_for_new_cases else why_unapplied(self.study, self.method)

    @property
    def zones_are_for_new_cases(self) -> bool:
        """Whether this is a cohort case without a zone, since the thresholds are for recalibrated risks."""
        if self.zones or not (self.held_out and self.study.has_own_view):
            return False
        return bool(thresholds_for(self.study, self.method, usual_recalibration(self.study, self.method)))

    @property
    def lacks_values(self) -> bool:
        """Whether the study has clinical variables, and this case a value for none of them."""
        return self.clinical is not None and all(value.status == "missing" for value in self.clinical.values)

    @property
    def methods(self) -> tuple[str, ...]:
        return (*self.all_scores.methods, *(CLINICAL_METHODS if self.study.manifest.clinical else ()))

    @property
    def probability_method(self) -> str | None:
        """Whose risk the row of image probabilities ends in."""
        return self._preferred(
            [name for name in self.all_scores.methods if METHODS[name].pooling.per_instance]
        )

    @property
    def attention_method(self) -> str | None:
        """Whose weights the attention row shows. A single image has none."""
        return self._preferred(self.all_scores.attention_methods) if len(self.kept) > 1 else None

    @property
    def is_recalibrated(self) -> bool:
        return self.recalibration is not None and self.method in self.recalibration.methods

    @property
    def doubtful(self) -> bool:
        return bool(self.unfamiliar - self.left_out)

    @property
    def has_lesion(self) -> bool:
        """Whether one was found, or pointed to, in any kept image."""
        return any(frame.has_lesion for image in self.kept for frame in self.regions.get(image, {}).values())

    @property
    def uncorrected_risk(self) -> Risk | None:
        """The lead method's with the model's own boxes, if the user's count."""
        scores = self.uncorrected
        return replace(self, all_scores=scores, left_out=frozenset()).risk() if scores else None

    @property
    def has_weights(self) -> bool:
        """Whether the study keeps the very models behind these scores."""
        return self.validation == self.study.manifest.validations[0]

    def with_values(self, values: Mapping[str, str], method: str = "") -> Self:
        """Give a new case its clinical values, and put it under `method` or else the study's lead.

        With no value at all, a lead that needs them gives way to the images' method.
        """
        case, recipe = replace(self, columns=values), self.study.manifest.recipe
        if method not in self.methods:
            method = recipe.image_method if case.lacks_values else recipe.lead_method
        return replace(case, method=method)

    @property
    def outcome(self) -> Outcome:
        return self.study.manifest.outcome

    @property
    def explained(self) -> tuple[str, ...]:
        """The class that its images' values, steps and maps follow, and the one that it is set against.
        Empty where they follow the headline risk, as with two classes."""
        return tuple(self.outcome.classes[place] for place in self.all_scores.pair or ())

    def explaining(self, one: str = "", other: str = "") -> Self:
        """Explain one of more than two classes against another.

        By default `one` is the most probable positive class, and `other` the most probable of the other side.
        """
        if not self.outcome.has_many:
            return self
        names, positive = self.outcome.classes, self.outcome.is_positive
        risks = self.without(()).risk().classes
        first = names.index(one) if one in names else int(np.where(positive, risks, -1).argmax())
        second = int(np.where(positive != positive[first], risks, -1).argmax())
        second = names.index(other) if other in names and other != names[first] else second
        return replace(self, all_scores=replace(self.all_scores, pair=(first, second)))

    def shares(self, risk: Risk) -> list[Share]:
        """Each class's, written so that they add up."""
        texts = format_shares(risk.classes, self.outcome.is_positive)
        return list(map(Share, risk.classes.tolist(), texts))

    def of_class(self, risk: Risk) -> Share:
        """The explained class's risk, in which the images' probabilities end."""
        pair = self.all_scores.pair
        return self.shares(risk)[pair[0]] if pair else Share(risk.value, risk.text)

    def of_pair(self, risk: Risk) -> Share:
        """The explained class's risk given that it is one of the two, in which steps of log-odds end."""
        if not self.explained:
            return Share(risk.value, risk.text)
        value = self.all_scores.conditional(risk.classes)
        return Share(value, format_risk(value))

    def without(self, images: Collection[int]) -> Self:
        """At least one image always stays."""
        left_out = frozenset(image for image in range(self.size) if image in images)
        return replace(self, left_out=left_out if len(left_out) < self.size else frozenset(), rescored=None)

    def knows(self, method: str) -> bool:
        """Whether the method has a risk for the kept images."""
        if method in CLINICAL_METHODS and (models := self.study.manifest.clinical):
            return method == "clinical" or self.knows(models.image_method)
        return method in self.scores.methods

    def _source(self, method: str) -> ClinicalCase | BagScores:
        return self.clinical if method in CLINICAL_METHODS and self.clinical else self.scores

    def raw_risk(self, method: str | None = None) -> Risk:
        method = method or self.method
        source = self._source(method)
        by_fold = tuple(self.outcome.risk(source.fold_class_probabilities(method)).tolist())
        classes = source.class_probabilities(method)
        value = float(self.outcome.risk(classes))
        # A threshold for triage is some case's listed risk, which rounding must not move across it.
        if abs((listed := self.listed_risks.get(method, np.inf)) - value) <= SAME_RISK:
            value = listed
        return Risk(value, self.threshold or self.thresholds[method], by_fold, classes)

    def risk(self, method: str | None = None) -> Risk:
        """Of the lead method, unless another is named."""
        risk = self._recalibrated(method or self.method)
        if method not in (None, self.method) or self.zones is None:
            return risk
        return replace(risk, zones=self.zones, threshold=self.threshold or self.zones.lowest)

    def _recalibrated(self, method: str) -> Risk:
        raw = self.raw_risk(method)
        if not self.recalibration or method not in self.recalibration.methods:
            return raw
        by_fold = self._source(method).fold_class_probabilities(method)
        classes, by_fold = self.recalibration.recalibrate(method, raw.classes, by_fold)
        threshold, outcome = raw.threshold, self.outcome
        # A tuned threshold belongs to the raw scale, and moves with it. A fixed one stays.
        if self.study.manifest.recipe.threshold == "youden" and self.study.has_own_view:
            fit = self.recalibration.methods[method]
            threshold = float(fit.move(threshold, raw.classes, outcome.is_positive))
        return Risk(float(outcome.risk(classes)), threshold, tuple(outcome.risk(by_fold).tolist()), classes)

    def title(self, image: int) -> str:
        return self.labels.get(image, f"Image {image + 1}")

    def per_image(self, values: np.ndarray) -> np.ndarray:
        """Values of the kept images, laid out over all of them with NaN in the gaps."""
        spread = np.full(self.size, np.nan)
        spread[self.kept] = values
        return spread

    def _preferred(self, methods: Sequence[str]) -> str | None:
        return next((name for name in (self.method, HEADLINE_METHOD, *methods) if name in methods), None)


def cohort_case(
    study: Study,
    bag: str,
    validation: str | None = None,
    *,
    method: str | None = None,
    threshold: float | None = None,
) -> Case:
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
    columns = {
        name: value
        for name, value in record.drop([*layout.BAG_COLUMNS, CLASS], errors="ignore").items()
        if value
    }
    facts = [f"Patient {record['patient']}" if record["patient"] != bag else "", record["center"]]
    facts += columns_in_brief(study, columns)
    instances = [StoredInstance.from_row(image) for image in images.to_dict("records")]
    clips = {place: instance.indices for place, instance in enumerate(instances) if instance.is_clip}
    own = study.image_details.iloc[rows].drop(columns="bag")
    said = [dict(image) for _, image in own.iterrows()]
    labels = names.labels(images["name"].tolist(), [image.get("view", "") for image in said], clips)
    return Case(
        study=study,
        name=bag,
        method=method or study.lead,
        image_names=tuple(images["name"]),
        labels=labels,
        details=names.details(said, labels, study.dictionary, first=image_label_source(study.images)),
        clips=clips,
        angles=images["angle"].to_numpy(),
        embeddings=study.embeddings[rows],
        all_scores=study.scores(bag, validation),
        thresholds=manifest.thresholds | tuned,
        threshold=threshold,
        listed_risks=dict(zip(shown["method"], shown["probability"], strict=True)),
        validation=validation,
        folds=(own_fold,) if own_fold in manifest.model_folds else manifest.model_folds,
        patients=frozenset([record["patient"]]),
        label=int(record["label"]),
        true_class=record.get(CLASS, manifest.label_names[int(record["label"])]),
        description=" · ".join(filter(None, facts)),
        columns=columns,
        held_out=(validation, shown["fold"].iloc[0]),
        warnings=study.warnings,
        regions={
            place: dict(zip(instance.indices, map(FrameRegions.of, found), strict=True))
            for place, instance in enumerate(instances)
            if (found := study.found(rows.start + place, validation))
        },
    )


def columns_in_brief(study: Study, columns: Mapping[str, str]) -> list[str]:
    """Word as many as fit one line: the existing scores and clinical variables, or else the first."""
    recipe = study.manifest.recipe
    wanted = [*recipe.comparators, *(recipe.covariates or columns)]
    facts = [study.dictionary[name].fact(columns[name]) for name in dict.fromkeys(wanted) if name in columns]
    widths = np.cumsum([len(fact) + 3 for fact in facts])
    return [fact for fact, width in zip(facts, widths, strict=True) if width <= _DESCRIPTION_WIDTH]
