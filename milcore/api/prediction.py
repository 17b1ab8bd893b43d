"""Scoring one case."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from milcore.api import AnyPath
from milcore.doors import setting
from milcore.errors import MilcoreError
from milcore.imaging import Box, Region, Source
from milcore.mil.clinical.models import ClinicalCase
from milcore.mil.finder import Found
from milcore.mil.methods import CLINICAL_METHODS, method_title
from milcore.stats.triage import Thresholds, Zone
from milcore.study import Study, open_study
from milcore.words import in_words

if TYPE_CHECKING:
    from milcore.imaging.bags import Instance
    from milcore.pipelines.inference.corrections import GivenBoxes


@dataclass(frozen=True)
class RegionPrediction:
    """Where the model looked in an image, in the file's pixels."""

    peak: tuple[int, int]
    """The x and y that it weighed most."""
    box: Box
    """Left, top, right and bottom."""
    presence: float
    """How sure the model is by itself that the image shows a lesion. Below 0.5, it found none."""
    frame: int
    """From 0. Of a clip's scored frames, the one with a given box or the highest presence."""
    given: bool
    """Whether the box is the caller's or a saved case's."""


@dataclass(frozen=True)
class ImagePrediction:
    """One still or clip of a scored case."""

    name: str
    probability: float
    attention: Mapping[str, float]
    """By attention method. A bag's weights sum to 1."""
    region: RegionPrediction | None = None
    """None unless the study was trained with outlines."""
    classes: Mapping[str, float] = field(default_factory=dict)
    """Its probability of each class, if there are more than two."""


@dataclass(frozen=True)
class ValuePrediction:
    """One clinical variable of a scored case."""

    name: str
    value: str
    """As it was read."""
    status: str
    """`ok`, `missing` or `out of range`."""
    contributions: Mapping[str, float]
    """To the raw logit of `clinical` and of `combined`, against the average training patient."""


@dataclass(frozen=True)
class Prediction:
    """What `predict` makes of one case."""

    probabilities: Mapping[str, float]
    """The bag's risk, by method."""
    fold_probabilities: Mapping[str, tuple[float, ...]]
    """What each fold model gave, by method."""
    images: tuple[ImagePrediction, ...]
    warnings: tuple[str, ...]
    values: tuple[ValuePrediction, ...] = ()
    """Of the study's clinical variables."""
    recalibration: str | None = None
    """A description of the one that the bag's risks went through. The images' probabilities never do."""
    raw_probabilities: Mapping[str, float] = field(default_factory=dict)
    """`probabilities` before any recalibration."""
    lead: str = ""
    """The method whose risk to report: the study's lead, or its image method if no value was given."""
    zones: Mapping[str, Zone] = field(default_factory=dict)
    """`rule-out`, `refer` or `rule-in`, for each method that has saved thresholds."""
    thresholds: Mapping[str, Thresholds] = field(default_factory=dict)
    """Those that gave the `zones`."""
    classes: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    """With more than two classes, each one's risk by method. `probabilities` sums the positive ones'."""
    contrast: tuple[str, ...] = ()
    """With more than two classes, the one whose log-odds the `values` move, and the one it is set against."""


def predict(
    study: Study | AnyPath,
    paths: AnyPath | Sequence[AnyPath],
    *,
    values: Mapping[str, object] | None = None,
    recalibration: str | None = None,
    regions: "Mapping[str, GivenBoxes] | None" = None,
) -> Prediction:
    """Score files, folders and zips as one bag, with all of the study's fold models.

    Args:
        study: A study, its folder or its name.
        paths: One case's files, folders and zips, or just one of them.
        values: The case's clinical variables, such as `{"age": 57}`, for a study that has covariates.
        recalibration: A saved one's centre, "all" for the one for all centres, or "none" for raw risks. By
            default, as in the app: what a saved case was saved with, or else the one for all centres.
        regions: Where the lesion is, by a file's name or path, as in `{"a.png": (left, top, right, bottom)}`
            in the file's pixels. A file may have a list of boxes. The model finds it in the other files.
    """
    opened = open_study(study)
    if regions and not opened.manifest.finds_lesions:
        raise MilcoreError(
            f"The study '{opened.name}' was trained without outlines, so it cannot use a region. Leave the "
            "regions out, or train a study with outlines."
        )
    models = opened.clinical
    if values and models is None:
        raise MilcoreError(
            f"The study '{opened.name}' uses no clinical variables. Leave the values out, or train a study "
            f"with {setting('covariates', ','.join(values))}."
        )
    given: dict[str, Any] = models.named(values or {}) if models else {}
    from milcore.pipelines.inference.case_files import CaseFiles

    listed = [paths] if isinstance(paths, str | PathLike) else paths
    files = CaseFiles.of(Source.from_path(Path(path)) for path in listed)
    choice = files.recalibration(opened, recalibration)
    from milcore.cases.new import NewCase
    from milcore.cases.register.entry import Pictures
    from milcore.cases.register.store import Register
    from milcore.pipelines.inference.corrections import boxes_by_instance, with_boxes
    from milcore.pipelines.inference.new_case import read_files, score_case
    from milcore.pipelines.inference.scorer import Scorer

    bag, saved = read_files(opened, files), choice.recalibration
    if why := Register(opened).why_hidden(Pictures.of(bag.instances)):
        raise MilcoreError(
            f"{why} Add the case to the register of '{opened.name}', or change when a risk shows, on the "
            "app's Register page."
        )
    bag = with_boxes(bag, boxes_by_instance(bag, regions or {}))
    scorer = Scorer(opened)
    scored = score_case(scorer, bag)
    case = replace(NewCase(scorer, scored).case.with_values(given), recalibration=saved)
    warnings = [*(warning.message for warning in scored.warnings), *choice.warnings, *choice.notes]
    warnings += case.clinical.notes if case.clinical else ()
    if saved and (lacking := [method_title(m) for m in case.methods if m not in saved.methods]):
        warnings.append(f"The recalibration has no fit for {in_words(lacking)}, whose risk stays raw.")
    warnings += filter(None, [case.why_no_zone])
    thresholds = {method: found for method in case.methods if (found := replace(case, method=method).zones)}
    scores = scored.scores
    attention = {method: scores.attention(method) for method in scores.attention_methods}
    looked = list(map(_region, bag.instances, scored.encoded.found(bag)))
    explained, by_image = case.explaining(), scores.image_class_probabilities()

    def named(risks: np.ndarray) -> dict[str, float]:
        return dict(zip(case.outcome.classes, risks.tolist(), strict=True)) if case.outcome.has_many else {}

    return Prediction(
        probabilities={method: case.risk(method).value for method in case.methods},
        fold_probabilities={method: case.risk(method).by_fold for method in case.methods},
        images=tuple(
            ImagePrediction(
                name,
                float(risk),
                {m: float(weights[row]) for m, weights in attention.items()},
                looked[row],
                named(by_image[row]),
            )
            for row, (name, risk) in enumerate(zip(bag.names, scores.image_probabilities(), strict=True))
        ),
        warnings=tuple(warnings),
        values=_values(explained.clinical) if explained.clinical else (),
        recalibration=saved.description if saved else None,
        raw_probabilities={method: case.raw_risk(method).value for method in case.methods},
        lead=case.method,
        zones={method: own.zone(case.risk(method).value) for method, own in thresholds.items()},
        thresholds=thresholds,
        classes={m: named(case.risk(m).classes) for m in case.methods if case.outcome.has_many},
        contrast=explained.explained,
    )


def _region(instance: "Instance", found: list[Found]) -> RegionPrediction | None:
    if not found:
        return None
    place = max(range(len(found)), key=lambda at: (bool(instance.outlines[at]), found[at].presence))
    region, outline = found[place].region, instance.outlines[place]
    if outline:
        region = Region(region.weights * outline.over(region.area, len(region.weights)), region.area)
    box, (x, y) = outline.area if outline else region.box or region.area, region.peak
    peak = min(max(x, box.left), box.right - 1), min(max(y, box.top), box.bottom - 1)
    return RegionPrediction(peak, box, found[place].presence, instance.indices[place], bool(outline))


def _values(case: ClinicalCase) -> tuple[ValuePrediction, ...]:
    return tuple(
        ValuePrediction(
            value.variable.name,
            value.shown,
            value.status,
            {method: float(case.contributions(method)[place]) for method in CLINICAL_METHODS},
        )
        for place, value in enumerate(case.values)
    )
