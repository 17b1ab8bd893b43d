"""Reading a study folder."""

import zlib
from collections import defaultdict
from collections.abc import Callable, Collection
from copy import copy
from dataclasses import dataclass
from functools import cached_property, lru_cache
from io import BytesIO
from itertools import pairwise, product, starmap
from pathlib import Path

import numpy as np
import pandas as pd
from safetensors import SafetensorError, safe_open

from milcore.cohort.audit import traits
from milcore.cohort.model import without_copy
from milcore.errors import MilcoreError
from milcore.mil.clinical.models import ClinicalModels
from milcore.mil.finder import FINDER, Finder, Found
from milcore.mil.methods import HeadName
from milcore.mil.scores import BagScores, HeadOutput, image_head
from milcore.outcome import CLASS, Outcome
from milcore.stats.multinomial import class_risks
from milcore.study import layout
from milcore.study.dictionaries import dictionary_of
from milcore.study.findings import Findings
from milcore.study.manifest import Manifest, damaged, read_manifest
from milcore.tables.dictionary import Dictionary, Entry
from milcore.tables.identifiers import identifying_columns
from milcore.tables.names import matching
from milcore.tables.writing import as_written

_NUMBERS = {"label": int, "frame": int, "angle": float, "probability": float, "threshold": float}


@dataclass(frozen=True)
class FeatureSpace:
    """A small map of the training images' features, for finding similar cases and unfamiliar input."""

    centre: np.ndarray
    scale: np.ndarray
    axes: np.ndarray
    """(dimensions, width): the leading principal axes of the standardised features."""
    novelty_limit: float = np.inf
    """Few held-out bags have an image whose `novelty` is higher."""

    def embed(self, features: np.ndarray) -> np.ndarray:
        """(images, width) to (images, dimensions)."""
        return self._standardise(features) @ self.axes.T

    def novelty(self, features: np.ndarray) -> np.ndarray:
        """Per image, the mean square of what the axes leave unexplained."""
        standard = self._standardise(features)
        return np.square(standard - standard @ self.axes.T @ self.axes).mean(1)

    def _standardise(self, features: np.ndarray) -> np.ndarray:
        return (features.astype(np.float32) - self.centre) / self.scale


class Study:
    """A trained study. Each part is read when first used, and must be treated as read-only."""

    def __init__(self, folder: Path, name: str | None = None, *, given: Dictionary | None = None) -> None:
        """`given` words the columns while it is open, and is not saved."""
        self._given = given or Dictionary()
        self.folder = folder
        self.name = name or folder.name
        self.manifest: Manifest = read_manifest(folder / layout.MANIFEST)
        self._source: Study | None = None
        self._findings: dict[str, Findings] = {}

    def __repr__(self) -> str:
        return f"Study({str(self.folder)!r})"

    def viewing(self, positive: Collection[str]) -> "Study":
        """Open it under another two-way view of its classes: its labels, risks and `label_names` follow.

        A threshold that was tuned for the study's own view means nothing under another, which gets 0.5.
        """
        source = self._source or self
        outcome = source.manifest.outcome.viewing(positive)
        if outcome == self.manifest.outcome:
            return self
        if not outcome.has_many:
            raise MilcoreError(f"'{self.name}' has two classes, of which '{outcome.classes[1]}' is positive.")
        return source if outcome == source.manifest.outcome else source._viewed(outcome)

    @cached_property
    def _viewed(self) -> Callable[[Outcome], "Study"]:
        """The same view is the same object, so that whatever is cached for a study serves it again."""

        @lru_cache(maxsize=8)
        def viewed(outcome: Outcome) -> Study:
            study, thresholds = copy(self), dict.fromkeys(self.manifest.thresholds, 0.5)
            for name in ("bags", "predictions", "traits", "clinical", "_viewed"):
                vars(study).pop(name, None)
            changes = {"classes": outcome, "label_names": outcome.label_names, "thresholds": thresholds}
            study.manifest, study._source = self.manifest.model_copy(update=changes), self
            return study

        return viewed

    @property
    def has_own_view(self) -> bool:
        """Whether it is seen as it was trained."""
        return self._source is None

    @property
    def methods(self) -> tuple[str, ...]:
        """Those that use the images alone."""
        return self.manifest.recipe.methods

    @property
    def all_methods(self) -> tuple[str, ...]:
        """With `clinical` and `combined`, if the study has covariates."""
        return self.manifest.recipe.all_methods

    @property
    def lead(self) -> str:
        """The method whose risk comes first, as the recipe fixed it."""
        return self.manifest.recipe.lead_method

    @cached_property
    def bags(self) -> pd.DataFrame:
        """A row per bag: `bag`, `patient`, `center`, `label` and the cohort's other columns, as text."""
        table = self._stored_bags
        self._expect_rows(layout.BAGS, len(table), len(self.bag_sizes))
        return self.manifest.outcome.viewed(table.drop(columns=self.identifiers[layout.BAGS]))

    @cached_property
    def images(self) -> pd.DataFrame:
        """A row per instance (a still or a clip), in bag order: `bag`, `path`, `frame`, `name`, `angle`,
        `digest` and the cohort's other columns."""
        table = self._stored_images
        self._expect_rows(layout.IMAGES, len(table), len(self.embeddings))
        table = table.drop(columns=self.identifiers[layout.IMAGES])
        # A column named like one that a later format added is the cohort's own.
        taken = layout.ADDED_IMAGE_COLUMNS if self.manifest.format == 1 else []
        taken = [*taken, "region"] if self.manifest.format < 4 else taken
        return table.rename(columns={name: f"{name} (table)" for name in taken})

    @cached_property
    def image_details(self) -> pd.DataFrame:
        """`images` with only `bag` and the cohort's own columns."""
        own = [*layout.IMAGE_COLUMNS[1:], *layout.ADDED_IMAGE_COLUMNS, "region"]
        return without_copy(self.images.drop(columns=own, errors="ignore"))

    @cached_property
    def dictionary(self) -> Dictionary:
        """How its columns and their values are worded, with the edits made since training."""
        models = self.manifest.clinical
        if self.manifest.model_only:
            names = models.names if models else ()
            columns = [*names, *(name for name in self.manifest.recipe.columns if not matching(name, names))]
        else:
            columns = [
                name for name in (*self.bags, *self.image_details) if name not in (*layout.BAG_COLUMNS, CLASS)
            ]
        saved = dictionary_of(self.folder, self.manifest, columns)
        return saved.replaced(saved.changes(self._given, self.cells))

    def cells(self, column: str) -> list[str]:
        """Give those of a column of the dictionary. A model alone has none."""
        if self.manifest.model_only:
            return []
        return (self.bags if column in self.bags else self.images)[column].tolist()

    @cached_property
    def clinical(self) -> ClinicalModels | None:
        """The manifest's clinical models, with their variables worded by the dictionary."""
        if not (models := self.manifest.clinical):
            return None
        # An earlier milcore stored 0 and 1 as no and yes, though they may stand for female and male.
        coded = {
            variable.name: self.dictionary[variable.name].updated(Entry(values={"no": "0", "yes": "1"}))
            for variable in models.variables
            if variable.levels == ("no", "yes")
            and not self.dictionary[variable.name].values
            and {"0", "1"} <= {*self.cells(variable.name)}
        }
        dictionary = self.dictionary.replaced(coded)
        variables = tuple(variable.worded(dictionary) for variable in models.variables)
        return models.model_copy(update={"variables": variables})

    @property
    def warnings(self) -> tuple[str, ...]:
        """Reasons to doubt the results: those found in training, and a role that was given since."""
        entries = [variable.entry for variable in self.clinical.variables] if self.clinical else []
        return self.manifest.warnings + tuple(
            f"Clinical and Combined use '{entry.label}', which is known only afterwards, so their results "
            "are too good. Train again without it."
            for entry in entries
            if entry.role == "afterwards"
        )

    @cached_property
    def identifiers(self) -> dict[str, list[str]]:
        """By file, the identifying columns that an earlier milcore stored. They are left out on reading."""
        own = {*layout.BAG_COLUMNS, *layout.IMAGE_COLUMNS, *layout.ADDED_IMAGE_COLUMNS, "region", CLASS}
        tables = {layout.BAGS: self._stored_bags, layout.IMAGES: self._stored_images}
        patients = self._stored_bags["patient"]
        return {
            file: [
                name
                for name in identifying_columns(table.drop(columns=list(own), errors="ignore"), patients)
                if not matching(name, self.manifest.recipe.columns)
            ]
            for file, table in tables.items()
        }

    @cached_property
    def traits(self) -> pd.DataFrame:
        """A row per bag, with what might give its outcome away. An older study knows what its tables tell."""
        if not self._cohort_file(layout.TRAITS).exists():
            return traits.bag_traits(self.bags, self.images, {})
        table = self.table(layout.TRAITS, traits.COLUMNS)
        if table["bag"].tolist() != self.bags["bag"].tolist():
            raise damaged(self.folder / layout.TRAITS, "its bags are not the study's")
        return table.assign(
            **{name: pd.to_numeric(table[name], "coerce").astype(float) for name in traits.NUMBERS}
        )

    @cached_property
    def splits(self) -> pd.DataFrame:
        """`validation`, `fold`, `bag` and `role` (test or tuning). A fit trained on the bags not listed."""
        table = self.table(layout.SPLITS, ["validation", "fold", "bag", "role"])
        tests = len(self.bags) * len(self.manifest.validations)
        self._expect_rows(layout.SPLITS, (table["role"] == "test").sum(), tests)
        return table

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """Held-out risks, a row per bag (`id`), validation and method, with the cohort's other columns."""
        table = self.table(
            layout.PREDICTIONS, [*layout.PREDICTION_COLUMNS, *self.manifest.outcome.risk_columns]
        )
        risks = len(self.bags) * len(self.manifest.validations) * len(self.methods)
        self._expect_rows(layout.PREDICTIONS, table["method"].isin(self.methods).sum(), risks)
        table = table.join(self.bags.set_index("bag").drop(columns=layout.BAG_COLUMNS[1:]), on="id")
        table = self.manifest.outcome.viewed(table)
        table = table if self.has_own_view else table.drop(columns="threshold", errors="ignore")
        table.attrs = {"label_names": self.manifest.label_names, "outcome": self.manifest.outcome}
        return table

    @cached_property
    def bag_sizes(self) -> pd.Series:
        """Images per bag, indexed by bag."""
        return self.images.groupby("bag", sort=False).size()

    @cached_property
    def training_digests(self) -> frozenset[str]:
        """Of the images that the models were trained on, which in an external validation are not its own."""
        if self.manifest.model_only:
            return frozenset()
        table = self.table(layout.TRAINING_DIGESTS, ["digest"]) if self.manifest.trained_on else self.images
        return frozenset(table["digest"])

    @cached_property
    def card(self) -> str:
        """The model card, in Markdown."""
        path = self.folder / layout.CARD
        return path.read_text(encoding="utf-8", errors="replace") if path.is_file() else ""

    @cached_property
    def feature_space(self) -> FeatureSpace:
        path, width = self.folder / layout.FEATURE_SPACE, self.manifest.encoder.width
        arrays = _tensors(path)
        centre, scale, axes, limit = (
            arrays.get(name, np.empty(0)).astype(np.float32)
            for name in ("centre", "scale", "axes", "novelty_limit")
        )
        if not (centre.shape == scale.shape == axes.shape[1:] == (width,) and limit.shape == (1,)):
            raise damaged(path, "its arrays do not fit the encoder")
        _expect_finite(path, {"centre": centre, "scale": scale, "axes": axes})
        if not (scale.min() > 0 and limit[0] >= 0):
            raise damaged(path, "a scale or a limit is not positive")
        return FeatureSpace(centre, scale, axes, float(limit[0]))

    @property
    def embeddings(self) -> np.ndarray:
        """(images, dimensions): each row of `images` in the feature space."""
        return self._outputs["embeddings"]

    def check(self) -> None:
        """Read every part, and raise for the first that is damaged."""
        cohort = [] if self.manifest.model_only else ["predictions", "splits", "training_digests"]
        for part in ["feature_space", *cohort, "dictionary"]:
            getattr(self, part)
        for fold, head in product(self.manifest.model_folds, self.manifest.recipe.heads):
            self.checkpoint(fold, head, prefix="head.")
        for fold in self.manifest.model_folds if self.manifest.finds_lesions else ():
            self.finder(fold)

    def rows(self, bag: str) -> slice:
        """Find where a bag lies in `images` and `embeddings`."""
        if bag not in self._rows:
            raise MilcoreError(f"The study '{self.name}' has no case '{bag}'. Choose one from the worklist.")
        return self._rows[bag]

    def owners(self, digests: Collection[str]) -> frozenset[str]:
        """Find the cohort's patients who have one of these very images."""
        if self.manifest.model_only:
            return frozenset()
        bags = self.images.loc[self.images["digest"].isin(digests), "bag"]
        return frozenset(self.bags.loc[self.bags["bag"].isin(bags), "patient"])

    def output(self, validation: str, head: HeadName) -> HeadOutput:
        """Give a head's held-out values for every row of `images`."""
        return HeadOutput.from_stored(self._arrays(validation, head))

    def image_probabilities(self, validation: str) -> np.ndarray:
        """Give the held-out probability of each row of `images`, as on a case's tiles."""
        logits = self.output(validation, image_head(self.manifest.recipe.heads)).image_logits
        return self.manifest.outcome.risk(class_risks(logits)).mean(0)

    @cached_property
    def frame_owners(self) -> np.ndarray:
        """For each scored frame, its row of `images`."""
        counts = self.images["frames"].str.count(" ") + 1 if "frames" in self.images else 1
        return np.repeat(np.arange(len(self.images)), counts)

    def findings(self, validation: str) -> Findings | None:
        """Give where the held-out finders looked in every frame, if the study has any."""
        if self.manifest.finds_lesions and validation not in self._findings:
            try:
                stored = Findings.from_stored(self._arrays(validation, FINDER), len(self.frame_owners))
            except (KeyError, ValueError, zlib.error) as error:
                raise damaged(self.folder / layout.OUTPUTS, "its regions do not fit its images") from error
            self._findings[validation] = stored
        return self._findings.get(validation)

    def found(self, row: int, validation: str) -> list[Found]:
        """Give where the held-out finder looked in each scored frame of a row of `images`, if any did."""
        findings = self.findings(validation)
        return [findings.found(int(f)) for f in np.flatnonzero(self.frame_owners == row)] if findings else []

    def finder(self, fold: str) -> Finder:
        coefficients = self.checkpoint(fold, FINDER).get("coefficients", np.empty(0))
        if coefficients.shape != (self.manifest.lesion_width + 1,):
            raise damaged(self.weights_path(fold, FINDER), "it holds no finder")
        return Finder(coefficients.astype(np.float32))

    def _arrays(self, validation: str, head: HeadName) -> dict[str, np.ndarray]:
        prefix = layout.output_key(validation, head, "")
        return {n.removeprefix(prefix): array for n, array in self._outputs.items() if n.startswith(prefix)}

    def scores(self, bag: str, validation: str | None = None) -> BagScores:
        """Give a cohort case as scored by the models that never trained on it."""
        validation = validation or self.manifest.validations[0]
        outputs = {h: self.output(validation, h).select(self.rows(bag)) for h in self.manifest.recipe.heads}
        return BagScores(self.methods, outputs, self.manifest.outcome)

    def checkpoint(self, fold: str, head: HeadName, *, prefix: str = "") -> dict[str, np.ndarray]:
        arrays = _tensors(path := self.weights_path(fold, head), prefix)
        _expect_finite(path, arrays)
        return arrays

    def weights_path(self, fold: str, head: HeadName) -> Path:
        return self.folder / layout.weights_file(self.manifest.model_folds, fold, head)

    @cached_property
    def _stored_bags(self) -> pd.DataFrame:
        return self.table(layout.BAGS, [*layout.BAG_COLUMNS, *([CLASS] if self.manifest.classes else [])])

    @cached_property
    def _stored_images(self) -> pd.DataFrame:
        return self.table(layout.IMAGES, layout.IMAGE_COLUMNS)

    @cached_property
    def _rows(self) -> dict[str, slice]:
        spans = starmap(slice, pairwise([0, *self.bag_sizes.cumsum()]))
        return dict(zip(self.bag_sizes.index, spans, strict=True))

    @cached_property
    def _outputs(self) -> dict[str, np.ndarray]:
        outputs = _tensors(path := self._cohort_file(layout.OUTPUTS))
        if "embeddings" not in outputs:
            raise damaged(path, "it has no embeddings")
        return outputs

    def _cohort_file(self, name: str) -> Path:
        if self.manifest.model_only:
            raise MilcoreError(
                f"'{self.name}' holds a model only, without the cases that it was trained on. It can score a "
                "new case, and be validated on a cohort of your own on the Studies page."
            )
        return self.folder / name

    def _expect_rows(self, name: str, found: int, expected: int) -> None:
        """Count a table against the others, since one that was cut at a line end still reads."""
        if found != expected:
            raise damaged(self.folder / name, f"it has {found:,} rows where the study needs {expected:,}")

    def table(self, name: str, required: list[str]) -> pd.DataFrame:
        """Read one of its tables afresh."""
        path = self._cohort_file(name)
        numbers = {column: kind for column, kind in _NUMBERS.items() if column in [*required, "threshold"]}
        if name == layout.PREDICTIONS and (columns := self.manifest.outcome.risk_columns):
            numbers |= {"label": str} | dict.fromkeys(columns, float)
        types = defaultdict(lambda: str, numbers)
        try:
            if not (data := path.read_bytes()).endswith(b"\n"):
                raise damaged(path, "it ends in the middle of a line")
            table = pd.read_csv(BytesIO(data), dtype=types, keep_default_na=False, na_values={"angle": [""]})
        except (OSError, ValueError) as error:
            raise damaged(path, error) from error
        if missing := [column for column in required if column not in table]:
            raise damaged(path, f"it has no column {missing[0]}")
        # Before format 3, text that opens like a formula was stored bare.
        return table if self.manifest.format < 3 else as_written(table)


def _tensors(path: Path, prefix: str = "") -> dict[str, np.ndarray]:
    try:
        with safe_open(path, "numpy") as file:
            return {name: file.get_tensor(name) for name in file.offset_keys() if name.startswith(prefix)}
    except (OSError, SafetensorError, TypeError, AttributeError) as error:  # NumPy has no bfloat16.
        raise damaged(path, error) from error


def _expect_finite(path: Path, arrays: dict[str, np.ndarray]) -> None:
    for name, array in arrays.items():
        if not np.isfinite(array).all():
            raise damaged(path, f"{name} holds NaN or infinity")
