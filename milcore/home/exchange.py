"""The zip in which a study is handed to a colleague: what it may hold, and what one does hold."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel

from milcore.analysis.aggregates import SUMMARY
from milcore.errors import MilcoreError, known_format, unless_damaged
from milcore.imaging import Source, limits
from milcore.imaging.archives import members, open_named, read_member
from milcore.imaging.names import is_clutter
from milcore.study import layout
from milcore.tables.names import matching
from milcore.words import listing

FORMAT = 2
INDEX = "milcore-export.json"
RECALIBRATIONS_FILE = "recalibrations.json"
THRESHOLDS_FILE = "thresholds.json"
REVIEWS = "reviews.json"
OUTLINES = "outlines.json"
AUTHORS = "authors.json"
STUDY = "study/"
ENCODER = "encoder.safetensors"
NAMING_COLUMNS = (STUDY + layout.MANIFEST, STUDY + SUMMARY)
AGAIN = "Ask for the study to be exported again."
_LARGEST_DOCUMENT = 64 * limits.MEGABYTE


class Index(BaseModel):
    format: Literal[1, 2] = 2
    name: str
    model_only: bool
    sha256: dict[str, str]
    """Of every other member."""


@dataclass(frozen=True)
class ExportKind:
    title: str
    holds: str
    pattern: str
    """Of its members' names. A member that fits no kind is neither exported nor imported."""
    personal: bool = False


def _in_study(*names: str) -> str:
    return "|".join(re.escape(STUDY + name) for name in names)


KINDS = (
    ExportKind(
        "Models",
        "The fitted weights, and what tells an unfamiliar image",
        rf"{STUDY}{layout.WEIGHTS}/[\w-]+\.safetensors|{_in_study(layout.FEATURE_SPACE)}",
    ),
    ExportKind(
        "Recipe and model card", "Every setting, and the results", _in_study(layout.MANIFEST, layout.CARD)
    ),
    ExportKind("Data dictionary", "What the columns and values are called", _in_study(layout.DICTIONARY)),
    ExportKind("Aggregate results", "Counts, means and calibration, of groups of cases", _in_study(SUMMARY)),
    ExportKind(
        "Cohort",
        "Patients' study ids, outcomes and other columns, and the names of their files",
        _in_study(
            layout.BAGS,
            layout.IMAGES,
            layout.TRAITS,
            layout.SPLITS,
            layout.TRAINING_DIGESTS,
            layout.REVISIONS,
        ),
        personal=True,
    ),
    ExportKind(
        "Predictions",
        "The risk of each case, and the values of each image",
        _in_study(layout.PREDICTIONS, layout.OUTPUTS, layout.EARLIER_PREDICTIONS),
        personal=True,
    ),
    ExportKind(
        "Recalibrations", "Saved adjustments of the risks, for new cases", re.escape(RECALIBRATIONS_FILE)
    ),
    ExportKind("Thresholds", "Those saved for triage", re.escape(THRESHOLDS_FILE)),
    ExportKind("Outlines", "The boxes that were drawn on its images", re.escape(OUTLINES), personal=True),
    ExportKind(
        "Reviews",
        "Verdicts, notes, flags and corrections, with reviewers' names",
        re.escape(REVIEWS),
        personal=True,
    ),
    ExportKind("Authors' form", "Their answers for the manuscript", re.escape(AUTHORS), personal=True),
    ExportKind("Encoder", "Its weights, which came from a file", re.escape(ENCODER)),
)


@dataclass(frozen=True)
class Contents:
    name: str
    model_only: bool
    parts: Mapping[ExportKind, int]
    """The bytes of each kind that it holds, unpacked."""
    columns: tuple[str, ...] = ()
    """Those of the sender's table that a model-only file describes."""
    dropped: tuple[str, ...] = ()
    """Identifying columns that the study holds, and the file does not."""

    @classmethod
    def of(
        cls, name: str, sizes: Mapping[str, int], documents: Mapping[str, bytes], *, model_only: bool
    ) -> "Contents":
        """Describe a file by its members' sizes, and by those of them that are `NAMING_COLUMNS`."""
        found = {kind: [size for member, size in sizes.items() if kind_of(member) == kind] for kind in KINDS}
        parts = {kind: sum(own) for kind, own in found.items() if own}
        return cls(name, model_only, parts, _columns_named(documents) if model_only else ())

    @property
    def privacy(self) -> str:
        if self.model_only:
            columns = f"only {_all(self.columns)}" if self.columns else "none"
            return (
                "It holds no patient's id, file name, row or image. Of the table's other columns it "
                f"describes {columns}."
            )
        warning = "It holds patient data, though no images. Share it as you would share the spreadsheet."
        if self.dropped:
            warning += f" {_all(self.dropped)} may identify patients, and will be left out."
        return warning


def _all(names: tuple[str, ...]) -> str:
    return listing(names, limit=len(names))


def _columns_named(documents: Mapping[str, bytes]) -> tuple[str, ...]:
    names: list[str] = []
    with suppress(ValueError, KeyError, TypeError, RecursionError):  # The import itself says what is damaged.
        manifest, summary = (json.loads(documents[name]) for name in NAMING_COLUMNS)
        names = [str(column["variable"]["name"]) for column in summary["columns"]]
        used = [*manifest["recipe"]["covariates"], *manifest["recipe"]["comparators"]]
        names += [name for name in map(str, used) if not matching(name, names)]
    return tuple(names)


def kind_of(member: str) -> ExportKind | None:
    return next((kind for kind in KINDS if re.fullmatch(kind.pattern, member)), None)


def read_index(source: Source) -> tuple[Index, Contents]:
    """Check a received file's members against its index, and describe it, without unpacking it."""
    with open_named(source) as archive:
        listed = [(name, member) for name, member in members(archive) if not is_clutter(name)]
        found = dict(listed)
        if INDEX not in found:
            raise MilcoreError("It is no exported study. Give a file that milcore's Export made.")
        for name, member in listed:
            if name.endswith((".json", ".md")) and member.file_size > _LARGEST_DOCUMENT:
                raise MilcoreError(f"{listing([name])} is far larger than any study's. {AGAIN}")
        index = _parsed(read_member(archive, found.pop(INDEX)))
        _check_members(index, [name for name, _ in listed if name != INDEX])
        documents = {name: read_member(archive, found[name]) for name in NAMING_COLUMNS if name in found}
    sizes = {name: member.file_size for name, member in found.items()}
    return index, Contents.of(index.name, sizes, documents, model_only=index.model_only)


def _parsed(data: bytes) -> Index:
    with unless_damaged(f"Its {INDEX} is damaged. {AGAIN}"):
        return Index.model_validate(known_format(data, FORMAT, "It"))


def _check_members(index: Index, names: list[str]) -> None:
    def allowed(name: str) -> bool:
        kind = kind_of(name)
        return kind is not None and name in index.sha256 and not (index.model_only and kind.personal)

    if foreign := [name for name in names if not allowed(name)]:
        raise MilcoreError(f"It holds {listing(foreign)}, which is no part of such an export. {AGAIN}")
    if missing := sorted(set(index.sha256) - set(names)):
        raise MilcoreError(f"It lacks {listing(missing)}. {AGAIN}")
