"""A study's `clinical` and `combined` models in the form in which it stores them, and their risks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pydantic import BaseModel, ConfigDict, model_validator

from milcore.errors import MilcoreError
from milcore.mil.clinical.variable import CaseValue, Variable
from milcore.outcome import TWO_CLASSES, Outcome
from milcore.stats.multinomial import class_logits, class_risks
from milcore.tables.names import matching
from milcore.words import in_words, listing


@dataclass(frozen=True, eq=False)
class ClinicalCase:
    """What both models make of one case. Fold models' logits are averaged, so contributions add up."""

    values: tuple[CaseValue, ...]
    parts: Mapping[str, np.ndarray]
    """By method, (fold models, logits, parts): the bias, each variable's contribution, and the images'."""
    outcome: Outcome = TWO_CLASSES
    pair: tuple[int, int] | None = None
    """The class that the log-odds are of, and the one that it is set against. By default the view's."""

    @property
    def notes(self) -> tuple[str, ...]:
        """Remarks on values that are missing, unreadable or out of range."""
        return tuple(note for value in self.values if (note := value.note))

    @property
    def notes_in_brief(self) -> str:
        """The notes as one text, in which the missing values share a sentence."""
        missing = [value.variable.label for value in self.values if value.is_blank]
        notes = [note for value in self.values if not value.is_blank and (note := value.note)]
        if missing:
            notes.append(f"The training patients' average stands in for the missing {in_words(missing)}.")
        return " ".join(notes)

    def probability(self, method: str) -> float:
        return float(self.outcome.risk(self.class_probabilities(method)))

    def class_probabilities(self, method: str) -> np.ndarray:
        return class_risks(self.parts[method].sum(axis=2).mean(axis=0))

    def fold_class_probabilities(self, method: str) -> np.ndarray:
        """(fold models, classes)"""
        return class_risks(self.parts[method].sum(axis=2))

    def logit(self, method: str) -> float:
        return float(self._log_odds(method).sum())

    def contributions(self, method: str) -> np.ndarray:
        """The share of each of `values` in log odds, against the average training patient."""
        return self._log_odds(method)[1:-1]

    def bias(self, method: str) -> float:
        """The logit of the average training patient."""
        return float(self._log_odds(method)[0])

    def _log_odds(self, method: str) -> np.ndarray:
        return self.outcome.contrast(self.pair) @ self.parts[method].mean(axis=0)


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Regression(_Stored):
    """logit = bias + Σ coefficient × (term − mean), with a row for each class but the first.

    A missing term stands at its mean.
    """

    bias: tuple[float, ...]
    coefficients: tuple[tuple[float, ...], ...]
    """For each variable's terms in their own units, and last for the images' logit of the same class. That
    one is the same in every row, and 0 in `clinical`."""
    means: tuple[tuple[float, ...], ...]
    prior_variance: float
    """The penalty that inner folds chose. It is scikit-learn's C, or twice that with many classes."""

    @property
    def image_slope(self) -> float:
        return self.coefficients[0][-1]

    def contributions(self, terms: np.ndarray, images: np.ndarray) -> np.ndarray:
        """(cases, logits, terms + 1), from terms (cases, terms) and the images' logits (cases, logits)."""
        every = np.dstack([terms[:, None].repeat(len(self.bias), axis=1), images])
        return np.nan_to_num(every - self.means) * self.coefficients

    def logits(self, terms: np.ndarray, images: np.ndarray) -> np.ndarray:
        return self.contributions(terms, images).sum(axis=2) + self.bias


class FoldModels(_Stored):
    validation: str
    fold: str
    clinical: Regression
    combined: Regression

    @property
    def by_method(self) -> dict[str, Regression]:
        return {"clinical": self.clinical, "combined": self.combined}


class ClinicalModels(_Stored):
    """Means, coefficients and rounded ranges: nothing here is one patient's."""

    format: Literal[3] = 3
    variables: tuple[Variable, ...]
    image_method: str
    """Whose logit `combined` adds."""
    folds: tuple[FoldModels, ...]

    @model_validator(mode="before")
    @classmethod
    def _upgraded(cls, stored: Any) -> Any:
        """Formats 1 and 2 hold one logit, outside any list. Format 1's variables read as they are."""
        if not isinstance(stored, dict) or stored.get("format") not in (1, 2):
            return stored

        def in_rows(model: dict[str, Any]) -> dict[str, Any]:
            return model | {key: [model[key]] for key in ("bias", "coefficients", "means")}

        try:
            folds = [
                fold | {method: in_rows(fold[method]) for method in ("clinical", "combined")}
                for fold in stored["folds"]
            ]
        except (KeyError, TypeError) as error:
            raise ValueError("the fold models are incomplete") from error
        return stored | {"format": 3, "folds": folds}

    @model_validator(mode="after")
    def _fits_its_variables(self) -> Self:
        width = sum(variable.width for variable in self.variables) + 1
        models = [model for fold in self.folds for model in fold.by_method.values()]
        shapes = {np.shape(rows) for model in models for rows in (model.coefficients, model.means)}
        if len(shapes) != 1 or shapes != {(len(model.bias), width) for model in models}:
            raise ValueError("the coefficients do not match the variables")
        if any(len(variable.steps) not in (0, len(variable.levels)) for variable in self.variables):
            raise ValueError("a variable's steps do not match its levels")
        return self

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(variable.name for variable in self.variables)

    @property
    def titles(self) -> list[str]:
        return [variable.entry.title for variable in self.variables]

    @property
    def for_new_cases(self) -> list[FoldModels]:
        return [fold for fold in self.folds if fold.validation == self.folds[0].validation]

    def named(self, values: Mapping[str, object]) -> dict[str, object]:
        """Put a user's values under the variables' own names. Refuse what is unknown or ambiguous."""
        found = {}
        for name, cell in values.items():
            titled = dict(zip(self.titles, self.names, strict=True))
            if not (known := matching(name, self.names) or titled.get(matching(name, titled) or "")):
                raise MilcoreError(
                    f"The study has no clinical variable {listing([name])}. It uses "
                    f"{listing(self.names, limit=30)}."
                )
            variable = self.variables[self.names.index(known)]
            if variable.read(cell).status == "unreadable":
                cell = variable.entry.code(str(cell)) or cell
            if refusal := variable.refusal(cell):
                raise MilcoreError(refusal)
            found[known] = cell
        return found

    def explain(
        self,
        values: Mapping[str, object],
        image_risks: ArrayLike,
        *,
        held_out: tuple[str, str] | None = None,
        outcome: Outcome = TWO_CLASSES,
        pair: tuple[int, int] | None = None,
    ) -> ClinicalCase:
        """Score one case, given `image_method`'s raw risks (fold models, classes). Other keys of `values`
        are ignored, so a row of the cohort will do; `held_out` is then its validation and fold."""
        row = pd.DataFrame({name: [values.get(name)] for name in self.names}, dtype=object)
        terms = terms_of(self.variables, row)
        starts = np.cumsum([0, *(variable.width for variable in self.variables)])
        parts: dict[str, list[np.ndarray]] = {}
        for fold, images in zip(self._chosen(held_out), class_logits(image_risks), strict=True):
            for method, model in fold.by_method.items():
                by_variable = np.add.reduceat(model.contributions(terms, images[None])[0], starts, axis=1)
                parts.setdefault(method, []).append(np.column_stack([model.bias, by_variable]))
        read = tuple(variable.read(values.get(variable.name)) for variable in self.variables)
        return ClinicalCase(read, {method: np.stack(rows) for method, rows in parts.items()}, outcome, pair)

    def probabilities(
        self, cases: pd.DataFrame, image_risks: np.ndarray, *, held_out: tuple[str, str] | None = None
    ) -> dict[str, np.ndarray]:
        """By method, the risks (cases, classes). `image_risks` is (fold models, cases, classes)."""
        terms = terms_of(self.variables, cases)
        logits: dict[str, list[np.ndarray]] = {}
        for fold, images in zip(self._chosen(held_out), class_logits(image_risks), strict=True):
            for method, model in fold.by_method.items():
                logits.setdefault(method, []).append(model.logits(terms, images))
        return {method: class_risks(np.mean(folds, axis=0)) for method, folds in logits.items()}

    def image_slope(self, held_out: tuple[str, str] | None = None) -> float:
        """How far Combined's logits move for each unit of the images' own."""
        return float(np.mean([fold.combined.image_slope for fold in self._chosen(held_out)]))

    def _chosen(self, held_out: tuple[str, str] | None) -> list[FoldModels]:
        """Choose a case's fold. One of an external validation has none, and is scored as a new case is."""
        own = [fold for fold in self.folds if (fold.validation, fold.fold) == held_out]
        return own or self.for_new_cases


def terms_of(variables: Sequence[Variable], cases: pd.DataFrame) -> np.ndarray:
    """(cases, terms)"""
    return np.column_stack([variable.terms(cases[variable.name]) for variable in variables])
