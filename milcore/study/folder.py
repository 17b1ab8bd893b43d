"""An open study: its parts, checked against each other and seen through one view of its classes."""

from collections.abc import Callable, Collection
from copy import copy
from functools import cached_property, lru_cache
from itertools import pairwise, product, starmap
from pathlib import Path

import numpy as np
import pandas as pd

from milcore.cohort.audit import traits
from milcore.cohort.model import without_copy
from milcore.errors import MilcoreError
from milcore.mil.clinical.models import ClinicalModels
from milcore.mil.finder import FINDER, Finder, Found
from milcore.mil.methods import HeadName
from milcore.mil.scores import BagScores, HeadOutput, image_head
from milcore.outcome import CLASS, Outcome
from milcore.stats.multinomial import class_risks
from milcore.study import layout, upgrades
from milcore.study.dictionaries import dictionary_of
from milcore.study.feature_space import FeatureSpace
from milcore.study.files import damaged, expect_finite, expect_rows, read_csv, read_tensors
from milcore.study.findings import Findings
from milcore.study.manifest import Manifest, read_manifest
from milcore.study.outputs import Outputs
from milcore.tables.dictionary import Dictionary
from milcore.tables.names import matching

_NUMBERS = {"label": int, "frame": int, "angle": float, "probability": float, "threshold": float}


class Study:
    """A trained study. Each part is read when first used, and must be treated as read-only."""

    def __init__(self, folder: Path, name: str | None = None, *, given: Dictionary | None = None) -> None:
        """`given` words the columns while it is open, and is not saved."""
        self._given = given or Dictionary()
        self.folder = folder
        self.name = name or folder.name
        self.manifest: Manifest = read_manifest(folder / layout.MANIFEST)
        self._source: Study | None = None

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
        expect_rows(self.folder / layout.BAGS, len(table), len(self.bag_sizes))
        return self.manifest.outcome.viewed(table.drop(columns=self.identifiers[layout.BAGS]))

    @cached_property
    def images(self) -> pd.DataFrame:
        """A row per instance (a still or a clip), in bag order: `bag`, `path`, `frame`, `name`, `angle`,
        `digest` and the cohort's other columns."""
        table = self._stored_images
        expect_rows(self.folder / layout.IMAGES, len(table), len(self.embeddings))
        table = table.drop(columns=self.identifiers[layout.IMAGES])
        return upgrades.image_columns(table, self.manifest.format)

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
        dictionary = upgrades.with_codes(self.dictionary, models.variables, self.cells)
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
        tables = {layout.BAGS: self._stored_bags, layout.IMAGES: self._stored_images}
        patients, used = self._stored_bags["patient"], self.manifest.recipe.columns
        return {file: upgrades.identifiers(table, patients, used) for file, table in tables.items()}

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
        expect_rows(self.folder / layout.SPLITS, (table["role"] == "test").sum(), tests)
        return table

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """Held-out risks, a row per bag (`id`), validation and method, with the cohort's other columns."""
        table = self.table(
            layout.PREDICTIONS, [*layout.PREDICTION_COLUMNS, *self.manifest.outcome.risk_columns]
        )
        risks = len(self.bags) * len(self.manifest.validations) * len(self.methods)
        expect_rows(self.folder / layout.PREDICTIONS, table["method"].isin(self.methods).sum(), risks)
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
        return FeatureSpace.read(self.folder / layout.FEATURE_SPACE, self.manifest.encoder.width)

    @property
    def embeddings(self) -> np.ndarray:
        """(images, dimensions): each row of `images` in the feature space."""
        return self._outputs.embeddings

    def check(self) -> None:
        """Read every part, and raise for the first that is damaged."""
        cohort = [] if self.manifest.model_only else ["predictions", "splits", "traits", "training_digests"]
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
        return self._outputs.head(validation, head)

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
        if not self.manifest.finds_lesions:
            return None
        return self._outputs.findings(validation, len(self.frame_owners))

    def found(self, row: int, validation: str) -> list[Found]:
        """Give where the held-out finder looked in each scored frame of a row of `images`, if any did."""
        findings = self.findings(validation)
        return [findings.found(int(f)) for f in np.flatnonzero(self.frame_owners == row)] if findings else []

    def finder(self, fold: str) -> Finder:
        coefficients = self.checkpoint(fold, FINDER).get("coefficients", np.empty(0))
        if coefficients.shape != (self.manifest.lesion_width + 1,):
            raise damaged(self.weights_path(fold, FINDER), "it holds no finder")
        return Finder(coefficients.astype(np.float32))

    def scores(self, bag: str, validation: str | None = None) -> BagScores:
        """Give a cohort case as scored by the models that never trained on it."""
        validation = validation or self.manifest.validations[0]
        outputs = {h: self.output(validation, h).select(self.rows(bag)) for h in self.manifest.recipe.heads}
        return BagScores(self.methods, outputs, self.manifest.outcome)

    def checkpoint(self, fold: str, head: HeadName, *, prefix: str = "") -> dict[str, np.ndarray]:
        arrays = read_tensors(path := self.weights_path(fold, head), prefix)
        expect_finite(path, arrays)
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
    def _outputs(self) -> Outputs:
        return Outputs(self._cohort_file(layout.OUTPUTS))

    def _cohort_file(self, name: str) -> Path:
        if self.manifest.model_only:
            raise MilcoreError(
                f"'{self.name}' holds a model only, without the cases that it was trained on. It can score a "
                "new case, and be validated on a cohort of your own on the Studies page."
            )
        return self.folder / name

    def table(self, name: str, required: list[str]) -> pd.DataFrame:
        """Read one of its tables afresh."""
        numbers = {column: kind for column, kind in _NUMBERS.items() if column in [*required, "threshold"]}
        if name == layout.PREDICTIONS and (columns := self.manifest.outcome.risk_columns):
            numbers |= {"label": str} | dict.fromkeys(columns, float)
        return upgrades.cells(read_csv(self._cohort_file(name), required, numbers), self.manifest.format)
