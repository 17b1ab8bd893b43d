"""A new case: from its files to its risks, with every reason to doubt them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from milcore.analysis.percent import format_risk
from milcore.errors import MilcoreError
from milcore.imaging import Scan, Source
from milcore.imaging.bags import Bag, BagWarning, read_bag
from milcore.imaging.bags.model import named
from milcore.mil.methods import method_title
from milcore.mil.scores import BagScores
from milcore.parallel import in_parallel
from milcore.pipelines.inference import saved
from milcore.pipelines.inference.case_files import CaseFiles
from milcore.pipelines.inference.scorer import Encoded, Scorer
from milcore.study import Study
from milcore.words import counted, span

_NAMES_SHOWN = 3
SIMULATED = "This model was trained on simulated images. It gives no valid risk for a real scan."


@dataclass(frozen=True)
class ScoredCase:
    bag: Bag
    encoded: Encoded
    scores: BagScores
    warnings: tuple[BagWarning, ...]
    uncorrected: BagScores | None = None
    """Where the finders kept to an outline: the scores without it."""


def read_case(study: Study, sources: Iterable[Source]) -> Bag:
    """Read files, folders and zips as one bag. A bad file is named in the warnings, and the rest kept."""
    return read_files(study, CaseFiles.of(sources))


def read_files(study: Study, given: CaseFiles) -> Bag:
    records, preprocessing = given.records, study.manifest.recipe.preprocessing
    files = list(saved.marked(given.files, records, study.manifest))
    restored = partial(saved.restored, records=records)
    bag = read_bag(files, preprocessing, amend=restored, mapping=in_parallel)
    if not bag and any(note.kind == "blank-file" for note in bag.notes):
        # A caller who gives nothing but blank frames gets a risk with a warning, as for any doubtful input.
        bag = read_bag(files, preprocessing, amend=restored, keep_blank=True)
    if not bag:
        raise MilcoreError(_nothing_to_score(bag.files))
    return replace(bag, notes=(*_on_records(study, records), *bag.notes))


def score_case(scorer: Scorer, bag: Bag, encoded: Encoded | None = None) -> ScoredCase:
    """Score a bag. Where an instance has an outline, the finders keep to it."""
    encoded = (encoded or scorer.encode_bag(bag)).following(bag)
    warnings = (*bag.warnings, *study_warnings(scorer.study, bag, encoded))
    is_corrected = encoded.given is not None and encoded.given.any()
    uncorrected = scorer.score(replace(encoded, given=None)) if is_corrected else None
    return ScoredCase(bag, encoded, scorer.score(encoded), warnings, uncorrected)


def keeping(scorer: Scorer, case: ScoredCase, places: Sequence[int]) -> ScoredCase:
    """Score some of a case's instances as a case of their own, with its warnings and with no encoding."""
    return score_case(scorer, case.bag.keeping(places), case.encoded.keeping(places))


def origin(record: saved.SavedCase) -> str:
    shown = ""
    if record.method in record.risks:
        risk = format_risk(record.risks[record.method])
        how = " after recalibration" if record.recalibration else ""
        shown = f", where {method_title(record.method)} gave {risk} for {record.outcome}{how}"
    return f"Saved from the study '{record.study}'{shown}."


def _on_records(study: Study, records: Sequence[saved.SavedCase]) -> Iterable[BagWarning]:
    for kind, message in saved.MIXTURES.items():
        if any(kind in record.mixtures for record in records):
            yield BagWarning(kind, message)
    for record in records:
        if not record.is_from(study.manifest):
            retrained = record.study == study.name
            now = "This study has been trained again since" if retrained else "This is another study"
            message = (
                f"{origin(record)} {now}, so its risks differ. If the saved images are black outside the "
                "earlier crop, score the original files instead."
            )
            yield BagWarning("saved-case", message)
    if len(records) > 1:
        message = f"These are {len(records)} saved cases. Check that they are one patient's."
        yield BagWarning("saved-case", message)


def _nothing_to_score(scans: Sequence[Scan]) -> str:
    """A line for each reason, since the wrong folder may hold hundreds of files."""
    by_reason: dict[str, list[str]] = {}
    for scan in scans:
        by_reason.setdefault(scan.reason, []).append(scan.name)
    lines = ["There is no image to score. Give the scans of one patient."]
    for reason, names in by_reason.items():
        more = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
        verb = "was" if len(names) == 1 else "were"
        lines.append(f"- {', '.join(names[:_NAMES_SHOWN])}{more} {verb} left out. {reason}")
    return "\n".join(lines)


def study_warnings(study: Study, bag: Bag, encoded: Encoded) -> Iterator[BagWarning]:
    manifest, recipe = study.manifest, study.manifest.recipe
    if manifest.trained_on_simulation:
        yield BagWarning("simulated", SIMULATED)
    far = np.flatnonzero(unfamiliar(study, encoded)).tolist()
    if odd := tuple(place for place in far if not bag.instances[place].blank):
        message = (
            f"Unlike the images this model was trained on: {named(bag.names, odd)}. It may be another kind "
            "of scan, scanner or body part, or no scan at all. Do not rely on the risk."
        )
        yield BagWarning("unfamiliar", message, odd)
    if (
        len(patients := study.owners([instance.digest for instance in bag.instances if not instance.blank]))
        > 1
    ):
        message = (
            f"These images belong to {len(patients)} different patients of the study's cohort. "
            "A risk is for one patient: remove the others' files."
        )
        yield BagWarning("several-patients", message)
    if seen := bag.where(lambda instance: instance.digest in study.training_digests and not instance.blank):
        message = (
            f"The model has seen {named(bag.names, seen)} in training, so this risk is too optimistic a "
            "test. The Cases page shows each cohort case as scored by a model that never saw it."
        )
        yield BagWarning("seen-in-training", message, seen)
    fewest, most = manifest.trained_bag_sizes
    if not fewest <= len(bag) <= most:
        message = (
            f"This case has {counted(len(bag), 'image')}, and the model was trained on cases of "
            f"{span(fewest, most, 'image')}. The risk may be off, most of all under the Max methods."
        )
        yield BagWarning("unusual-size", message)
    uses_angles = recipe.angle_encoding != "none" or recipe.normalisation == "z-score-per-angle"
    if uses_angles and (unknown := bag.where(lambda instance: np.isnan(instance.angle))):
        message = (
            f"This model uses each scan's angle, and none is known for {named(bag.names, unknown)}. "
            "Put it in the file name, as in scan_030deg.png."
        )
        yield BagWarning("unknown-angle", message, unknown)


def unfamiliar(study: Study, encoded: Encoded) -> np.ndarray:
    """Per instance, whether it lies further from the training images than nearly all held-out cases do."""
    return study.feature_space.novelty(encoded.reference_features) > study.feature_space.novelty_limit
