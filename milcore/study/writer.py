"""Writing a study folder: whole, or not at all."""

import os
import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
from safetensors.numpy import save

from milcore.atomic import whole_folder
from milcore.cohort.outcome_columns import restating_columns
from milcore.doors import setting
from milcore.errors import MilcoreError, explained
from milcore.mil.methods import HeadName
from milcore.mil.scores import HeadOutput
from milcore.study import layout
from milcore.study.feature_space import FeatureSpace
from milcore.study.findings import Findings
from milcore.study.folder import Study
from milcore.study.manifest import Manifest
from milcore.study.outputs import stored_outputs
from milcore.tables.dictionary import Dictionary
from milcore.tables.names import matching
from milcore.tables.writing import csv_bytes


@dataclass(frozen=True)
class StudyContents:
    manifest: Manifest
    bags: pd.DataFrame
    images: pd.DataFrame
    traits: pd.DataFrame
    splits: pd.DataFrame
    predictions: pd.DataFrame
    outputs: Mapping[tuple[str, HeadName], HeadOutput]
    """By validation and head."""
    embeddings: np.ndarray
    feature_space: FeatureSpace
    weights: Mapping[tuple[str, HeadName], Path]
    """Checkpoint files, by fold and head."""
    findings: Mapping[str, Findings]
    """By validation, if the study has finders."""
    image_folder: Path
    dictionary: Dictionary
    training_digests: frozenset[str] | None = None
    """For an external validation."""
    other_files: Mapping[str, bytes] = field(default_factory=dict)


def check_destination(folder: Path) -> None:
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        raise MilcoreError(
            f"{folder} already exists, and milcore never overwrites it. Remove it, or change "
            f"{setting('out')}."
        )


def write_study(folder: Path, contents: StudyContents, card: Callable[[Study], str]) -> Study:
    """Write a study. `card` writes the model card from the rest of the study."""
    check_destination(folder)
    advice = "Then run the same command again; the finished fits are kept."
    with explained(f"Could not write the study {folder}", advice), whole_folder(folder) as draft:
        _write_files(draft, contents)
        (draft / layout.IMAGE_FOLDER).write_text(_relative(contents.image_folder, folder), encoding="utf-8")
        (draft / layout.CARD).write_text(card(Study(draft, folder.name)), encoding="utf-8")
    return Study(folder)


def _without_restated(bags: pd.DataFrame, manifest: Manifest) -> pd.DataFrame:
    """Drop the columns that only restate the outcome, unless the recipe names them."""
    named = [*manifest.recipe.columns, *manifest.recipe.where]
    restating = restating_columns(bags, manifest.outcome)
    return bags.drop(columns=[name for name in restating if not matching(name, named)])


def _write_files(folder: Path, contents: StudyContents) -> None:
    contents.manifest.write(folder)
    if contents.dictionary.entries:
        (folder / layout.DICTIONARY).write_bytes(contents.dictionary.as_bytes())
    # The cohort's own columns must not shadow those that `Study.predictions` joins them to.
    taken = {*layout.PREDICTION_COLUMNS, "threshold", *contents.manifest.outcome.risk_columns} - set(
        layout.BAG_COLUMNS
    )
    bags = _without_restated(contents.bags, contents.manifest)
    tables = {
        layout.BAGS: bags.rename(columns={column: f"{column} (table)" for column in taken}),
        layout.IMAGES: contents.images.rename(columns={"threshold": "threshold (table)"}),
        layout.TRAITS: contents.traits,
        layout.SPLITS: contents.splits,
        layout.PREDICTIONS: contents.predictions,
    }
    if contents.training_digests is not None:
        tables[layout.TRAINING_DIGESTS] = pd.DataFrame({"digest": sorted(contents.training_digests)})
    for name, table in tables.items():
        (folder / name).write_bytes(csv_bytes(table, encoding="utf-8", float_format="%.10g"))

    for name, data in contents.other_files.items():
        (folder / name).write_bytes(data)

    outputs = stored_outputs(contents.embeddings, contents.outputs, contents.findings)
    (folder / layout.OUTPUTS).write_bytes(save(outputs))

    (folder / layout.FEATURE_SPACE).write_bytes(save(contents.feature_space.stored()))

    (folder / layout.WEIGHTS).mkdir()
    for (fold, head), source in contents.weights.items():
        shutil.copyfile(source, folder / layout.weights_file(contents.manifest.model_folds, fold, head))


def _relative(target: Path, start: Path) -> str:
    try:
        return Path(os.path.relpath(target.resolve(), start.resolve())).as_posix()
    except ValueError:  # On another Windows drive.
        return target.resolve().as_posix()
