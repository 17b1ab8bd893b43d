"""External validation: a study's locked models applied to a new cohort, saved as a study of its own."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from milcore.analysis.card import model_card
from milcore.cohort import Cohort
from milcore.cohort.model import PENDING
from milcore.doors import setting
from milcore.errors import MilcoreError
from milcore.imaging.bags import Bag
from milcore.mil.finder import FINDER
from milcore.mil.methods import METHODS, HeadName
from milcore.mil.scores import HeadOutput, probabilities
from milcore.pipelines.inference.new_case import SIMULATED, unfamiliar
from milcore.pipelines.inference.scorer import Encoded, Scorer
from milcore.pipelines.training.covariates import as_trained
from milcore.pipelines.training.inventory import Inventory
from milcore.pipelines.training.pipeline import short_hash
from milcore.pipelines.training.results import prediction_rows
from milcore.pipelines.training.workspace import Workspace
from milcore.progress import OnProgress
from milcore.study import Study
from milcore.study.findings import Findings
from milcore.study.manifest import FORMAT
from milcore.study.writer import StudyContents, write_study
from milcore.words import counted, listing

EXTERNAL = "external"
_FRAMES_PER_PASS = 256


def validate_study(study: Study, cohort: Cohort, out: Path, on_progress: OnProgress) -> Study:
    """Validate with nothing refitted: the weights, preprocessing and thresholds are the study's own."""
    _check(study, cohort)
    with Workspace(out.resolve()).held():
        return write_study(out.resolve(), _validated(study, cohort, on_progress), model_card)


def _validated(study: Study, cohort: Cohort, on_progress: OnProgress) -> StudyContents:
    source, recipe = study.manifest, study.manifest.recipe
    bags, covariates = as_trained(cohort, study.clinical)
    inventory = Inventory(cohort, recipe.preprocessing)
    outputs, embeddings, odd, grids = _score(Scorer(study), inventory.read("Scoring cases", on_progress))
    unfamiliar_bags = inventory.images["bag"][odd].nunique()
    risks = {m: probabilities(m, outputs[METHODS[m].head], inventory.sizes) for m in study.methods}
    if models := source.clinical:
        images = METHODS[models.image_method]
        by_fold = images.pooling.fold_risks(outputs[images.head], inventory.sizes)
        risks |= models.probabilities(bags, by_fold)
    tables = [
        prediction_rows(bags, EXTERNAL, method, own, source.outcome).assign(
            threshold=source.thresholds[method]
        )
        for method, own in risks.items()
    ]
    record = inventory.record
    warnings = [SIMULATED] if source.trained_on_simulation and record["simulation"] is None else []
    changes = record | {
        "id": short_hash([source.id, inventory.data_hash, *covariates.identity.values()]),
        "earlier_ids": (),
        "model_only": False,
        "unfamiliar_images": int(odd.sum()),
        "unfamiliar_bags": unfamiliar_bags,
        "format": FORMAT,
        "warnings": (*warnings, *covariates.warnings, *_doubts(study, inventory, unfamiliar_bags)),
        "validations": (EXTERNAL,),
        "trained_on": source.id,
    }
    parts = (*recipe.heads, *([FINDER] if source.finds_lesions else []))
    inherited = study.dictionary.only(recipe.columns).of([*bags, *cohort.images])
    return StudyContents(
        manifest=source.model_copy(update=changes),
        bags=bags,
        images=inventory.images,
        traits=inventory.traits,
        splits=pd.DataFrame({"validation": EXTERNAL, "fold": "", "bag": cohort.bags["bag"], "role": "test"}),
        predictions=pd.concat(tables, ignore_index=True),
        outputs={(EXTERNAL, head): output for head, output in outputs.items()},
        embeddings=embeddings,
        feature_space=study.feature_space,
        weights={
            (fold, part): study.weights_path(fold, part) for fold in source.model_folds for part in parts
        },
        findings={EXTERNAL: inventory.frames.judged(np.concatenate(grids))} if grids else {},
        image_folder=cohort.root,
        dictionary=inherited.replaced(inherited.changes(cohort.dictionary, lambda _: ())),
        training_digests=study.training_digests,
    )


def _check(study: Study, cohort: Cohort) -> None:
    if study.manifest.trained_on:
        raise MilcoreError(
            f"'{study.name}' is itself an external validation. Name the study that was trained."
        )
    if study.manifest.classes != cohort.classes:
        raise MilcoreError(
            f"A validation keeps the study's classes, and counts {study.manifest.label_names[1]} as positive."
            " Other views can be chosen on its results."
        )
    trained, given = ([name.casefold() for name in side.label_names] for side in (study.manifest, cohort))
    if given[1] == trained[0] or given[0] == trained[1]:
        raise MilcoreError(
            f"{cohort.table} counts '{given[1]}' as positive, and the study counts '{trained[1]}'. "
            f"Choose that with {setting('positive', trained[1])}."
        )


def _score(
    scorer: Scorer, bags: Iterable[Bag]
) -> tuple[dict[HeadName, HeadOutput], np.ndarray, np.ndarray, list[np.ndarray]]:
    """Give each head's outputs, the instances' embeddings, which are unfamiliar, and any finders' grids.

    The cohort's own outlines only judge the finders: they have no say in a risk.
    """
    scores, embeddings, odd, grids = [], [], [], []
    for _, encoded in encoded_bags(scorer, bags):
        embeddings.append(scorer.study.feature_space.embed(encoded.reference_features))
        odd.append(unfamiliar(scorer.study, encoded))
        if scorer.finders:
            grids.append(Findings.as_bytes(encoded.patch_probabilities))
        scores.append(scorer.score(encoded))
    outputs = {
        head: HeadOutput.join([bag.heads[head] for bag in scores], axis=1) for head in scorer.recipe.heads
    }
    return outputs, np.concatenate(embeddings), np.concatenate(odd), grids


def encoded_bags(scorer: Scorer, bags: Iterable[Bag]) -> Iterator[tuple[Bag, Encoded]]:
    """Encode a cohort's bags, several in a pass."""
    for group in _groups(bags):
        encoded, ends = scorer.encode_bag(*group), np.cumsum([len(bag) for bag in group])
        yield from zip(group, map(encoded.keeping, np.split(np.arange(ends[-1]), ends[:-1])), strict=True)


def _groups(bags: Iterable[Bag]) -> Iterator[list[Bag]]:
    """Group bags for the encoder, since a fine-tuned study loads each fit's weights in turn."""
    group: list[Bag] = []
    for bag in bags:
        group.append(bag)
        if sum(len(instance.prepared) for held in group for instance in held.instances) >= _FRAMES_PER_PASS:
            yield group
            group = []
    if group:
        yield group


def _doubts(study: Study, inventory: Inventory, unfamiliar_bags: int) -> Iterator[str]:
    bags = inventory.cohort.bags
    for step in (step for step in inventory.cohort.flow.exclusions if step.kind == PENDING):
        yield f"The outcome of {counted(step.bags, 'more case')} was pending, so the results leave them out."
    if (outcome := study.manifest.outcome).has_many:
        counts = inventory.cohort.class_counts
        if absent := [name for name in outcome.classes if not counts.get(name)]:
            yield (
                f"No case is {listing(absent, last='or')}, so the polytomous discrimination index is over "
                "the other classes only."
            )
    if study.manifest.model_only:
        yield "The model came without its cohort, so milcore cannot check that these patients are new to it."
    else:
        if patients := bags["patient"].drop_duplicates().isin(study.bags["patient"]).sum():
            yield (
                f"The training cohort has {counted(patients, 'patient id')} of this one. If they are the "
                "same people, this is no independent validation: remove them."
            )
        if images := inventory.images["digest"].isin(study.training_digests).sum():
            yield f"The model was trained on {images} of these images, so the results are too optimistic."
    if unfamiliar_bags > 0.1 * len(bags):
        share = f"{unfamiliar_bags} of {len(bags)} cases"
        yield f"{share} hold an image unlike the training images; about 3% would be usual."
