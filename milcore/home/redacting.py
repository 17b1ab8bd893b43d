"""What is taken out of a study's files before they leave: identifiers, paths and single patients' values."""

import json
import re
from collections.abc import Callable
from dataclasses import replace
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal
from pathlib import PurePosixPath
from typing import Any

import pandas as pd

from milcore import locations
from milcore.analysis.aggregates import SUMMARY, StudySummary, summarise
from milcore.analysis.card import current_card
from milcore.cohort.model import BY_CHOICE
from milcore.mil.clinical.columns import FEWEST_PATIENTS
from milcore.mil.clinical.models import ClinicalModels
from milcore.mil.clinical.variable import Variable
from milcore.mil.encoders import WEIGHTS_FILE
from milcore.mil.recipe import Recipe
from milcore.stats.triage import Thresholds
from milcore.study import ImageLibrary, Study, layout
from milcore.study.thresholds import SavedThresholds
from milcore.tables.names import matching

WITHHELD = "Some warnings named patients or files, and were left out. Ask whoever trained the model."


def naming_weights(manifest: dict[str, Any], weights: str = WEIGHTS_FILE) -> dict[str, Any]:
    """Make a stored manifest name these weights, if it names any: the sender's path must not travel."""
    if not manifest["recipe"].get("encoder_weights"):
        return manifest
    return manifest | {"recipe": manifest["recipe"] | {"encoder_weights": weights, "sweep": {}}}


def identifier_columns(study: Study) -> tuple[str, ...]:
    """List the identifying columns that an earlier milcore stored in the study."""
    by_file = {} if study.manifest.model_only else study.identifiers
    return tuple(name for names in by_file.values() for name in names)


def without_identifiers(study: Study) -> dict[str, bytes]:
    """Rewrite a whole study's manifest and tables without `identifier_columns`, each in its stored format."""
    files = {}
    for name, columns in study.identifiers.items():
        if columns:
            table = pd.read_csv(study.folder / name, dtype=str, keep_default_na=False)
            files[name] = table.drop(columns=columns).to_csv(index=False, lineterminator="\n").encode()
    # A filter quotes cells of its column.
    dropped, manifest = identifier_columns(study), json.loads((study.folder / layout.MANIFEST).read_bytes())
    filters = manifest["recipe"].get("where", {})
    manifest["recipe"]["where"] = {name: filters[name] for name in filters if not matching(name, dropped)}
    for step in (manifest.get("flow") or {}).get("exclusions", ()):
        if step["reason"].startswith(tuple(f"'{name}' is not" for name in dropped)):
            step["reason"] = BY_CHOICE
    return files | {layout.MANIFEST: json.dumps(manifest, indent=2).encode()}


def model_files(study: Study) -> dict[str, bytes]:
    """Write the manifest, the card and the summary of a model-only copy."""
    manifest, summary = study.manifest, summarise(study)
    used = [column for column in summary.columns if matching(column.variable.name, manifest.recipe.columns)]
    identifies = _detector(study)
    warnings = [warning for warning in manifest.warnings if not identifies(warning)]
    clinical = study.clinical
    variables = tuple(_without_rare_levels(v, study, summary) for v in clinical.variables) if clinical else ()
    # The card's own lines are escaped for Markdown, and its owner may have added others.
    lines = current_card(study, variables).splitlines()
    card = [line for line in lines if not identifies(line.replace("\\", ""))]
    if len(warnings) < len(manifest.warnings):
        warnings.append(WITHHELD)
        card += ["", WITHHELD]
    if clinical:
        # The means of a model that left out a small centre would tell that centre's.
        folds = tuple(clinical.for_new_cases)
        clinical = ClinicalModels(variables=variables, image_method=clinical.image_method, folds=folds)
    changes = {
        "model_only": True,
        "left_out": (),
        "flow": None,
        "warnings": tuple(warnings),
        "recipe": _without_other_columns(manifest.recipe),
        "clinical": clinical,
    }
    return {
        layout.MANIFEST: manifest.model_copy(update=changes).model_dump_json(indent=2).encode(),
        layout.CARD: "".join(f"{line}\n" for line in card).encode(),
        SUMMARY: summary.model_copy(update={"columns": tuple(used)}).model_dump_json(indent=1).encode(),
    }


def _without_other_columns(recipe: Recipe) -> Recipe:
    changes = {
        "where": {},
        "sweep": {},
        "order": {name: levels for name, levels in recipe.order.items() if matching(name, recipe.columns)},
        "cutoffs": {name: value for name, value in recipe.cutoffs.items() if matching(name, recipe.columns)},
        "categorical": tuple(name for name in recipe.categorical if matching(name, recipe.columns)),
    }
    return recipe.model_copy(update=changes)


def _without_rare_levels(variable: Variable, study: Study, summary: StudySummary) -> Variable:
    """Remove the ordered levels of one or two patients, which an earlier milcore stored.

    An order that the user stated is a scale, and says nothing of who was on it.
    """
    if variable.kind != "ordered" or matching(variable.name, study.manifest.recipe.order):
        return variable
    if study.manifest.model_only:
        # Its summary names only the common levels.
        named = {column.variable.name: column.variable.levels for column in summary.columns}
        common = set(variable.numbers(named.get(variable.name) or variable.levels))
    else:
        patients = study.bags["patient"].groupby(variable.numbers(study.bags[variable.name])).nunique()
        common = set(patients.index[patients >= FEWEST_PATIENTS])
    places = [place for place in range(len(variable.levels)) if place in common]
    return variable if len(places) == len(variable.levels) else variable.keeping(places)


def _detector(study: Study) -> Callable[[str], bool]:
    if study.manifest.model_only:
        return lambda text: False
    paths = {*study.images["path"], *(note.partition(": ")[0] for note in study.manifest.left_out)}
    files = [PurePosixPath(path) for path in paths]
    ids = {*study.bags["patient"], *study.bags["bag"]}
    names = {*ids, *paths, *(file.name for file in files)}
    # Bare numbers and plain words cannot be told from the rest of a sentence, so they count where quoted.
    distinctive = {name for name in names if not (re.fullmatch(r"[\d.,]+", name) or name.isalpha())}
    folders = [ImageLibrary(study).folder, locations.home(), study.folder.resolve()]
    places = [str(folder).replace("\\", "") for folder in folders if folder]

    def identifies(text: str) -> bool:
        return (
            any(place in text for place in places)
            or not names.isdisjoint(re.findall(r"'(?=([^']+)')", text))
            or any(_has_word(text, name) for name in distinctive)
        )

    return identifies


def _has_word(text: str, word: str) -> bool:
    return word in text and re.search(rf"(?<![^\W_]){re.escape(word)}(?![^\W_])", text) is not None


def rounded_thresholds(saved: SavedThresholds) -> SavedThresholds:
    """Round a threshold that the cases chose, since it is one patient's exact risk.

    The lower goes down and the higher up, so that no case is ruled out or in that was not before.
    """
    old, targets = saved.thresholds, saved.targets
    out_way, in_way = (ROUND_CEILING, ROUND_FLOOR) if old.cross else (ROUND_FLOOR, ROUND_CEILING)
    rule_out = _coarse(old.rule_out, out_way) if old.rule_out and targets.sensitivity else old.rule_out
    rule_in = _coarse(old.rule_in, in_way) if old.rule_in and targets.specificity else old.rule_in
    return replace(saved, thresholds=Thresholds(rule_out, rule_in))


def _coarse(risk: float, rounding: str) -> float:
    """Keep a tenth of a per cent, or the first digit of a risk that is nearer than that to 0 or 1."""
    exact = Decimal(str(risk))
    step = Decimal(10) ** min(-3, min(exact, 1 - exact).adjusted())
    return float(exact.quantize(step, rounding))
