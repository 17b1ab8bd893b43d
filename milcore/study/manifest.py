"""What a study says about itself."""

from datetime import date
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, NonNegativeInt, ValidationError

from milcore.cohort import Flow
from milcore.cohort.simulate import Simulation
from milcore.errors import known_format
from milcore.mil.clinical.models import ClinicalModels
from milcore.mil.recipe import Recipe
from milcore.outcome import Outcome
from milcore.study import layout, upgrades
from milcore.study.files import damaged

FORMAT = 4


class EncoderIdentity(BaseModel, frozen=True):
    name: str
    weights_sha256: str | None
    """Of the pretrained weights that training started from; None after a random start."""
    width: int
    """The length of an image's feature vector."""
    mean: tuple[float, float, float] | None = None
    """With `std`, how pixels are normalised. An older study may not say, and then its library is asked."""
    std: tuple[float, float, float] | None = None
    config: dict[str, Any] | None = None
    """The architecture, where a repository or folder described it: scoring then needs the weights alone."""
    version: int = 1
    """Of the rules by which weights are loaded and features are read."""


class Outlining(BaseModel, frozen=True):
    """The outlines that a study's finders learnt from."""

    lesions: int
    """How many frames have one outlined."""
    empty: int
    """How many are marked as having none."""
    sha256: str


class Manifest(BaseModel, frozen=True):
    format: int = FORMAT
    id: str
    """A hash of the data and the recipe. Reviews refer to it, so they follow a study that is moved."""
    build: str
    """Identifies the fitted weights, which a later milcore may fit differently under the same `id`."""
    earlier_ids: tuple[str, ...] = ()
    """Of the builds on the same cases that a shipped study replaces."""
    model_only: bool = False
    """Whether it was exported without its cohort. It can then only score and validate."""
    created: date
    recipe: Recipe
    label_names: tuple[str, str]
    """Negative, positive."""
    classes: Outcome | None = None
    """Set if there are more than two. `label_names` are then the sides of its view."""
    encoder: EncoderIdentity
    outlines: Outlining | None = None
    lesion_width: NonNegativeInt = 0
    """The length of the lesion features, which the heads get after the encoder's own."""
    data_sha256: str
    flow: Flow | None = None
    """How many were in the table, and were left out for each reason. An older study does not say."""
    left_out: tuple[str, ...] = ()
    """Files of the cohort that hold no scan, each with the reason."""
    warnings: tuple[str, ...] = ()
    """Reasons to doubt the results, to be shown wherever they are."""
    validations: tuple[str, ...]
    """Those that were run. The study keeps the weights of the first."""
    model_folds: tuple[str, ...]
    """The folds whose models score a new case together."""
    trained_bag_sizes: tuple[int, int]
    """The fewest and the most images in a training bag."""
    thresholds: dict[str, float]
    """By method, for new cases."""
    simulation: Simulation | None = None
    """Set if the study's own images are simulated."""
    trained_on_simulation: bool = False
    trained_on: str | None = None
    """For an external validation, the id of the study whose locked models it applies."""
    unfamiliar_images: int | None = None
    """For an external validation: how many lie far from the training images. An older one does not say."""
    unfamiliar_bags: int | None = None
    """How many cases hold such an image."""
    versions: dict[str, str]
    clinical: ClinicalModels | None = None
    """Set if the recipe has covariates."""

    @property
    def ids(self) -> tuple[str, ...]:
        """Under which its reviews, reader studies and recalibrations may have been stored."""
        return tuple(dict.fromkeys([self.id, *self.earlier_ids]))

    @property
    def outcome(self) -> Outcome:
        return self.classes or Outcome.of(self.label_names)

    @property
    def finds_lesions(self) -> bool:
        return self.outlines is not None

    @property
    def summary(self) -> Literal["pooled", "fold-mean"]:
        """How results are summarised by default. An external validation has no folds to average over."""
        return "pooled" if self.trained_on else self.recipe.summary

    def write(self, folder: Path) -> None:
        (folder / layout.MANIFEST).write_text(self.model_dump_json(indent=2) + "\n", encoding="utf-8")


def read_manifest(path: Path) -> Manifest:
    try:
        document = known_format(path.read_bytes(), FORMAT, path.parent)
        return Manifest.model_validate(upgrades.manifest(document))
    except ValidationError as error:
        problem = error.errors()[0]
        raise damaged(path, f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}") from error
    except (OSError, ValueError, KeyError, TypeError, RecursionError) as error:
        raise damaged(path, error) from error
