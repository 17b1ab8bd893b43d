"""Packing a study, and what is taken out of its files before they leave."""

import hashlib
import io
import json
import re
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal
from pathlib import Path, PurePosixPath
from typing import Any, BinaryIO

import pandas as pd

from milcore import locations
from milcore.analysis.aggregates import SUMMARY, StudySummary, summarise
from milcore.analysis.card import current_card
from milcore.atomic import draft_in
from milcore.cases.outlining import picture_set
from milcore.cases.review.exchange import export_reviews
from milcore.cases.review.outlines import export_outlines
from milcore.cohort.model import BY_CHOICE
from milcore.errors import MilcoreError, explained
from milcore.home.exchange import (
    AUTHORS,
    ENCODER,
    INDEX,
    OUTLINES,
    RECALIBRATIONS_FILE,
    REVIEWS,
    STUDY,
    THRESHOLDS_FILE,
    Contents,
    Index,
    kind_of,
)
from milcore.imaging import Source
from milcore.mil.clinical.columns import FEWEST_PATIENTS
from milcore.mil.clinical.models import ClinicalModels
from milcore.mil.clinical.variable import Variable
from milcore.mil.encoders import WEIGHTS_FILE, supplied_weights
from milcore.mil.recipe import Recipe
from milcore.stats.triage import Thresholds
from milcore.study import ImageLibrary, Study, layout
from milcore.study.authors import form_ids, read_form
from milcore.study.recalibrations import (
    RECALIBRATIONS,
    SavedRecalibration,
    find_recalibration,
    recalibrations_of,
)
from milcore.study.thresholds import THRESHOLDS, SavedThresholds
from milcore.tables.names import matching

WITHHELD = "Some warnings named patients or files, and were left out. Ask whoever trained the model."


@dataclass(frozen=True)
class Export:
    """All that will be packed, so that it can be shown first."""

    contents: Contents
    members: tuple[Source, ...]

    def zipped(self) -> bytes:
        stream = io.BytesIO()
        self._write(stream)
        return stream.getvalue()

    def save(self, path: Path) -> None:
        if path.exists():
            raise MilcoreError(f"{path} already exists, and milcore never overwrites it. Choose another.")
        with explained(f"Could not write {path}"), draft_in(path.parent) as draft:
            with (draft / path.name).open("wb") as stream:
                self._write(stream)
            (draft / path.name).chmod(0o600)
            (draft / path.name).rename(path)

    def _write(self, stream: BinaryIO) -> None:
        digests = {}
        with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for member in self.members:
                with member.open() as file:
                    data = file.read()
                archive.writestr(member.name, data)
                digests[member.name] = hashlib.sha256(data).hexdigest()
            index = Index(name=self.contents.name, model_only=self.contents.model_only, sha256=digests)
            archive.writestr(INDEX, index.model_dump_json(indent=2))


def prepare_export(
    study: Study,
    *,
    model_only: bool = False,
    reviews: bool = False,
    recalibrations: Sequence[SavedRecalibration] = (),
    with_encoder: bool = True,
) -> Export:
    """Gather a file. `with_encoder` packs a local encoder's weights: a published one is never packed."""
    model_only = model_only or study.manifest.model_only
    if model_only:
        _check_model_only(study, recalibrations, reviews=reviews)
    study.check()
    files = _model_files(study) if model_only else without_identifiers(study)
    files[layout.MANIFEST] = json.dumps(naming_weights(json.loads(files[layout.MANIFEST])), indent=2).encode()
    dictionary = study.dictionary.only(study.manifest.recipe.columns) if model_only else study.dictionary
    if dictionary.entries or (study.folder / layout.DICTIONARY).is_file():
        files[layout.DICTIONARY] = dictionary.as_bytes()
    if study.card:
        files.setdefault(layout.CARD, current_card(study).encode())
    written = {STUDY + name: data for name, data in files.items()}
    if reviews:
        written[REVIEWS] = export_reviews(study)
    if not model_only and (outlines := export_outlines(picture_set(study))):
        written[OUTLINES] = outlines
    if not model_only and (form := read_form(form_ids(study))).answers:
        written[AUTHORS] = form.as_bytes()
    if recalibrations:
        written[RECALIBRATIONS_FILE] = RECALIBRATIONS.dump(recalibrations)
    if thresholds := _thresholds(study, recalibrations, model_only=model_only):
        written[THRESHOLDS_FILE] = THRESHOLDS.dump(thresholds)
    members = [Source.from_bytes(name, data) for name, data in written.items()]
    for path in sorted(study.folder.rglob("*")):
        name = STUDY + path.relative_to(study.folder).as_posix()
        if (kind := kind_of(name)) and name not in written and not (model_only and kind.personal):
            members.append(Source.from_path(path, name=name))
    if with_encoder and (weights := local_weights(study)):
        members.append(Source.from_path(checked_weights(weights, study), name=ENCODER))
    sizes = {member.name: member.size() for member in members}
    contents = Contents.of(study.name, sizes, written, model_only=model_only)
    return Export(replace(contents, dropped=() if model_only else identifier_columns(study)), tuple(members))


def local_weights(study: Study) -> Path | None:
    """Find the file that scoring needs and that the recipient cannot download, if it is here."""
    recipe = study.manifest.recipe
    if not recipe.encoder_weights or recipe.stores_encoder:
        return None
    places = Path(recipe.encoder_weights), supplied_weights(recipe.encoder)
    return next((path for path in places if path.is_file()), None)


def checked_weights(weights: Path, study: Study) -> Path:
    with weights.open("rb") as file:
        if hashlib.file_digest(file, "sha256").hexdigest() != study.manifest.encoder.weights_sha256:
            raise MilcoreError(
                f"{weights} is not the encoder that the study was trained on. Put the original file back, "
                "or export the study without the encoder's weights."
            )
    return weights


def naming_weights(manifest: dict[str, Any], weights: str = WEIGHTS_FILE) -> dict[str, Any]:
    """Make a stored manifest name these weights, if it names any: the sender's path must not travel."""
    if not manifest["recipe"].get("encoder_weights"):
        return manifest
    return manifest | {"recipe": manifest["recipe"] | {"encoder_weights": weights, "sweep": {}}}


def exportable_recalibrations(study: Study, *, model_only: bool) -> list[SavedRecalibration]:
    return [saved for saved in recalibrations_of(study).usable if not (model_only and _is_personal(saved))]


def named_recalibrations(
    study: Study, names: Sequence[str] | None, *, model_only: bool
) -> list[SavedRecalibration]:
    """Find them by name. With no names, give all of them for a whole study and none for a model."""
    if names is None:
        return [] if model_only or study.manifest.model_only else list(recalibrations_of(study).usable)
    found = (find_recalibration(study, name) for name in names)
    return list({saved.centre: saved for saved in found}.values())


def _thresholds(
    study: Study, recalibrations: Sequence[SavedRecalibration], *, model_only: bool
) -> list[SavedThresholds]:
    """List those for raw risks, and for the recalibrations that go along."""
    found = THRESHOLDS.listed(study)
    if found.problems:
        raise MilcoreError(found.problems[0])
    return [
        _rounded(saved) if model_only else saved
        for saved in found.usable
        if saved.recalibration in (None, *(own.fingerprint(saved.method) for own in recalibrations))
    ]


def _rounded(saved: SavedThresholds) -> SavedThresholds:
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


def _is_personal(recalibration: SavedRecalibration) -> bool:
    """An isotonic map's knots are the risks of single patients."""
    return recalibration.kind == "isotonic"


def _check_model_only(study: Study, recalibrations: Sequence[SavedRecalibration], *, reviews: bool) -> None:
    if study.manifest.trained_on:
        raise MilcoreError(
            f"'{study.name}' is an external validation. Export the models from the study that was trained."
        )
    if reviews:
        raise MilcoreError("Reviews are about patients, so a model-only file cannot hold them.")
    if personal := [saved.title for saved in recalibrations if _is_personal(saved)]:
        raise MilcoreError(
            f"The recalibration '{personal[0]}' is isotonic, and holds single patients' risks. Leave it out, "
            "or save one of another kind."
        )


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


def _model_files(study: Study) -> dict[str, bytes]:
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
