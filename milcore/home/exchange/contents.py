"""What an exported file may hold, and how that is told to whoever makes or receives it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel

from milcore.analysis.aggregates import SUMMARY
from milcore.study import layout

FORMAT = 1
INDEX = "milcore-export.json"
RECALIBRATIONS = "recalibrations.json"
REVIEWS = "reviews.json"
STUDY = "study/"
ENCODER = "encoder.safetensors"


class Index(BaseModel):
    format: Literal[1] = 1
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
    ExportKind("Aggregate results", "Counts, means and calibration, of groups of cases", _in_study(SUMMARY)),
    ExportKind(
        "Cohort",
        "Patients' ids, outcomes and other columns, and the names of their files",
        _in_study(layout.BAGS, layout.IMAGES, layout.SPLITS, layout.TRAINING_DIGESTS),
        personal=True,
    ),
    ExportKind(
        "Predictions",
        "The risk of each case, and the values of each image",
        _in_study(layout.PREDICTIONS, layout.OUTPUTS),
        personal=True,
    ),
    ExportKind("Recalibrations", "Saved adjustments of the risks, for new cases", re.escape(RECALIBRATIONS)),
    ExportKind(
        "Reviews", "Verdicts, notes and flags, with reviewers' names", re.escape(REVIEWS), personal=True
    ),
    ExportKind("Encoder", "Its weights, which came from a file", re.escape(ENCODER)),
)


@dataclass(frozen=True)
class Part:
    kind: ExportKind
    size: int
    """In bytes, unpacked."""


@dataclass(frozen=True)
class Contents:
    name: str
    model_only: bool
    parts: tuple[Part, ...]

    @classmethod
    def of(cls, name: str, sizes: Mapping[str, int], *, model_only: bool) -> "Contents":
        found = {kind: [size for member, size in sizes.items() if kind_of(member) == kind] for kind in KINDS}
        return cls(name, model_only, tuple(Part(kind, sum(each)) for kind, each in found.items() if each))

    @property
    def privacy(self) -> str:
        if self.model_only:
            return "It holds no patient's id, file name, row or image."
        return "It holds patient data, though no images. Share it as you would share the spreadsheet."


def kind_of(member: str) -> ExportKind | None:
    return next((kind for kind in KINDS if re.fullmatch(kind.pattern, member)), None)
