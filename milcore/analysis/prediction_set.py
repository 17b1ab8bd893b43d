"""What is being analysed: a study's held-out predictions, or anyone's predictions table."""

import hashlib
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import pandas as pd

from milcore.analysis.evaluation import Summary
from milcore.analysis.prospective import CALL, Prospective
from milcore.analysis.series import Scored, grouped, outcome_of, split_series, values_of
from milcore.cohort import Flow, PredictionChoices, predictions_from_frame, read_predictions
from milcore.errors import MilcoreError
from milcore.mil.recipe import Recipe
from milcore.outcome import CLASS, Outcome
from milcore.stats.triage import ZONES
from milcore.study import Study, open_study
from milcore.study.authors import form_ids
from milcore.tables.dictionary import Dictionary
from milcore.tables.dictionary_files import read_dictionary
from milcore.tables.workbooks import TABLE_SUFFIXES
from milcore.words import counted

BAG_SIZE = "images in the case"
CLASS_WEIGHTS_NOTE = (
    "This study was trained with class weights, which shift predicted risks upward. Expect risks that are "
    "too high on average; an intercept update corrects that."
)


@dataclass(frozen=True, eq=False)
class PredictionSet:
    name: str
    predictions: pd.DataFrame
    label_names: tuple[str, str]
    """Negative, positive."""
    notes: tuple[str, ...] = ()
    """What was assumed in reading it."""
    study: Study | None = None
    columns_used: str = ""
    """For a table, a sentence that names the columns of its outcome and its risks."""
    register: Prospective | None = None
    stated: Dictionary = field(default_factory=Dictionary)
    """For a table, what it and the user's dictionary say of its columns."""

    @classmethod
    def from_study(cls, study: Study, *, choices: PredictionChoices | None = None) -> "PredictionSet":
        study = worded(study, choices)
        sizes = study.predictions["id"].map(study.bag_sizes).astype(str)
        return cls(
            study.name, study.predictions.assign(**{BAG_SIZE: sizes}), study.manifest.label_names, (), study
        )

    @classmethod
    def from_register(cls, register: Prospective) -> "PredictionSet":
        if register.known.empty:
            raise MilcoreError(f"No case in {register.name} has an outcome yet. Enter some first.")
        notes = []
        if register.pending:
            notes.append(
                f"The outcome of {register.pending:,} of {counted(len(register.cases), 'registered case')} "
                "is pending, so the results leave them out."
            )
        if len(models := register.known.drop_duplicates(["build", "recalibration"])) > 1:
            notes.append(
                f"The risks are as registered, by {len(models)} builds or recalibrations of the model."
            )
        label_names = register.study.manifest.label_names
        return cls(register.name, register.predictions, label_names, tuple(notes), register=register)

    @classmethod
    def from_table(
        cls, path: str | Path, data: bytes | None = None, *, choices: PredictionChoices | None = None
    ) -> "PredictionSet":
        """With `data`, `path` only names the table."""
        return cls._from_predictions(Path(path).name, read_predictions(path, data, choices))

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, *, choices: PredictionChoices | None = None) -> "PredictionSet":
        return cls._from_predictions("the data frame", predictions_from_frame(frame, choices))

    @classmethod
    def _from_predictions(cls, name: str, predictions: pd.DataFrame) -> "PredictionSet":
        *notes, columns_used = predictions.attrs["notes"]
        stated = predictions.attrs.pop("dictionary")  # pandas would copy it in every step.
        return cls(
            name,
            predictions,
            predictions.attrs["label_names"],
            tuple(notes),
            None,
            columns_used,
            stated=stated,
        )

    @property
    def outcome(self) -> Outcome:
        return outcome_of(self.predictions)

    @property
    def classes(self) -> tuple[str, ...]:
        """Their names, in the order of a series' `codes`."""
        return self.outcome.classes if self.outcome.has_many else self.label_names

    @property
    def view(self) -> tuple[str, ...]:
        """Its positive classes, where there is a choice of them."""
        return self.outcome.positive if self.outcome.has_many else ()

    def viewing(self, positive: Collection[str]) -> "PredictionSet":
        """Take another two-way view of its classes. That is a dataset of its own, which shares no result."""
        if positive and not self.outcome.has_many:
            raise MilcoreError(
                f"{self.name} has two outcomes, of which '{self.label_names[1]}' is positive, so there is no "
                "other view of them."
            )
        outcome = self.outcome.viewing(positive)
        return self if outcome == self.outcome else self.cached(PredictionSet._viewed, self, outcome)

    def _viewed(self, outcome: Outcome) -> "PredictionSet":
        if self.register:
            return self.from_register(self.register.viewing(outcome.positive))
        if self.study:
            return self.from_study(self.study.viewing(outcome.positive))
        predictions = outcome.viewed(self.predictions).drop(columns="threshold", errors="ignore")
        if "zone" in predictions and predictions["zone"].isin(ZONES).any():  # Like thresholds, of one view.
            predictions = predictions.drop(columns="zone")
        predictions.attrs |= {"outcome": outcome, "label_names": outcome.label_names}
        return replace(self, predictions=predictions, label_names=outcome.label_names)

    @cached_property
    def cached(self) -> Callable[..., Any]:
        """Call a function and keep its result, so that a changed selection computes only what is new.

        The results go when the dataset does. Its series count as equal only if they are the same object.
        """
        return lru_cache(maxsize=1000)(lambda function, *args, **options: function(*args, **options))

    @cached_property
    def series(self) -> list[Scored]:
        return split_series(self.predictions)

    @cached_property
    def options(self) -> dict[str, list[str]]:
        """What each of these lists of a selection can hold."""
        return {
            "methods": list(grouped(self.series, "method")),
            "validations": list(grouped(self.series, "validation")),
            "centres": values_of(self.predictions, "center"),
            "folds": values_of(self.predictions, "fold"),
        }

    @property
    def model(self) -> Study | None:
        """The study whose models gave the risks. Unlike `study`, it need not hold the cases."""
        return self.register.study if self.register else self.study

    @cached_property
    def ids(self) -> tuple[str, ...]:
        """Under which its authors' answers are filed. A table is known by its outcomes and risks."""
        if self.model:
            return form_ids(self.model, of_register=self.register is not None)
        columns = [CLASS, *self.outcome.risk_columns] if self.outcome.has_many else ["label", "probability"]
        risks = self.predictions[["id", *columns]].to_csv(index=False, lineterminator="\n")
        return (hashlib.sha256(risks.encode()).hexdigest()[:16],)

    @property
    def flow(self) -> Flow | None:
        flow = self.register.flow if self.register else self.study.manifest.flow if self.study else None
        return flow and flow.worded(self.dictionary)

    @cached_property
    def recipe(self) -> Recipe:
        """A table's columns are read as the default recipe would read them."""
        recipe = self.model.manifest.recipe if self.model else Recipe()
        if self.register and CALL in self.predictions:
            return recipe.model_copy(update={"comparators": (CALL, *recipe.comparators)})
        return recipe

    @cached_property
    def dictionary(self) -> Dictionary:
        """How its columns and their values are worded."""
        if self.study:
            return self.study.dictionary
        return (self.model.dictionary if self.model else self.stated).of(self.predictions.columns)

    @cached_property
    def cases(self) -> pd.DataFrame:
        """A row for each case, with the table's own columns."""
        others = [BAG_SIZE, CLASS, *self.outcome.risk_columns]
        return self.predictions.drop_duplicates("id").drop(columns=others, errors="ignore")

    @property
    def summary(self) -> Summary:
        return self.study.manifest.summary if self.study else "pooled"

    @property
    def warnings(self) -> tuple[str, ...]:
        """Reasons to doubt the results."""
        return self.study.warnings if self.study else ()

    def cautions(self, *, recalibrated: bool = False) -> Iterator[str]:
        """What must be said wherever its results leave the app."""
        if self.simulated:
            yield "These data are simulated: a computer made them. They are no evidence about real patients."
        yield from (*self.warnings, *self.notes)
        if self.recipe.class_weights and not recalibrated:
            yield CLASS_WEIGHTS_NOTE

    @property
    def simulated(self) -> bool:
        if self.register:
            return self.register.simulated
        return self.study is not None and self.study.manifest.simulation is not None


def worded(study: Study, choices: PredictionChoices | None) -> Study:
    """Apply the dictionary, which is the only one of the `choices` that concerns a study."""
    if not (choices and choices.dictionary):
        return study
    given = read_dictionary(choices.dictionary, encoding=choices.encoding)
    given.check_describes(study.dictionary.columns, study.name)
    return Study(study.folder, study.name, given=given).viewing(study.manifest.outcome.positive)


def open_dataset(study_or_table: str | Path, *, choices: PredictionChoices | None = None) -> PredictionSet:
    path = Path(study_or_table)
    if path.is_file() or (not path.is_dir() and path.suffix.lower() in TABLE_SUFFIXES):
        return PredictionSet.from_table(path, choices=choices)
    return PredictionSet.from_study(open_study(study_or_table), choices=choices)
