"""A study's `clinical` and `combined` models in the form in which it stores them, and their risks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, model_validator
from scipy.special import expit

from milcore.errors import MilcoreError
from milcore.mil.clinical.variable import CaseValue, Variable
from milcore.stats.sample import clipped_logit
from milcore.tables.names import matching
from milcore.words import in_words, listing


@dataclass(frozen=True, eq=False)
class ClinicalCase:
    """What both models make of one case. Fold models' logits are averaged, so contributions add up."""

    values: tuple[CaseValue, ...]
    parts: Mapping[str, np.ndarray]
    """By method, (fold models, parts): the bias, each variable's contribution, and last the images'."""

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

    def logit(self, method: str) -> float:
        return float(self.parts[method].sum(axis=1).mean())

    def probability(self, method: str) -> float:
        return float(expit(self.logit(method)))

    def fold_probabilities(self, method: str) -> np.ndarray:
        return expit(self.parts[method].sum(axis=1))

    def contributions(self, method: str) -> np.ndarray:
        """The share of each of `values` in log odds, against the average training patient."""
        return self.parts[method][:, 1:-1].mean(axis=0)

    def bias(self, method: str) -> float:
        """The logit of the average training patient."""
        return float(self.parts[method][:, 0].mean())


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Regression(_Stored):
    """logit = bias + Σ coefficient × (term − mean). A missing term stands at its mean."""

    bias: float
    coefficients: tuple[float, ...]
    """For each variable's terms in their own units, and last for the image logit: 0 in `clinical`."""
    means: tuple[float, ...]
    prior_variance: float
    """The penalty that inner folds chose, as scikit-learn's C."""

    def contributions(self, terms: np.ndarray) -> np.ndarray:
        return np.nan_to_num(terms - self.means) * self.coefficients

    def logits(self, terms: np.ndarray) -> np.ndarray:
        return self.bias + self.contributions(terms).sum(axis=1)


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

    format: Literal[1, 2] = 2
    """Format 1 has no `reach`, `joins_neighbour` or `steps`, and reads as it is."""
    variables: tuple[Variable, ...]
    image_method: str
    """Whose logit `combined` adds."""
    folds: tuple[FoldModels, ...]

    @model_validator(mode="after")
    def _fits_its_variables(self) -> Self:
        width = sum(variable.width for variable in self.variables) + 1
        models = [model for fold in self.folds for model in fold.by_method.values()]
        if {len(row) for model in models for row in (model.coefficients, model.means)} != {width}:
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
        image_risks: Sequence[float] | np.ndarray,
        *,
        held_out: tuple[str, str] | None = None,
    ) -> ClinicalCase:
        """Score one case, given `image_method`'s raw risk from each fold model. Other keys of `values` are
        ignored, so a row of the cohort will do; `held_out` is then its validation and fold."""
        folds = self._chosen(held_out)
        row = pd.DataFrame({name: [values.get(name)] * len(folds) for name in self.names}, dtype=object)
        terms = terms_of(self.variables, row, image_risks)
        starts = np.cumsum([0, *(variable.width for variable in self.variables)])
        parts: dict[str, list[np.ndarray]] = {}
        for fold, own in zip(folds, terms, strict=True):
            for method, model in fold.by_method.items():
                by_variable = np.add.reduceat(model.contributions(own), starts)
                parts.setdefault(method, []).append(np.append(model.bias, by_variable))
        read = tuple(variable.read(values.get(variable.name)) for variable in self.variables)
        return ClinicalCase(read, {method: np.stack(rows) for method, rows in parts.items()})

    def probabilities(
        self, cases: pd.DataFrame, image_risks: np.ndarray, *, held_out: tuple[str, str] | None = None
    ) -> dict[str, np.ndarray]:
        """Score many cases, by method. `image_risks` is (fold models, cases)."""
        logits: dict[str, list[np.ndarray]] = {}
        for fold, risks in zip(self._chosen(held_out), image_risks, strict=True):
            terms = terms_of(self.variables, cases, risks)
            for method, model in fold.by_method.items():
                logits.setdefault(method, []).append(model.logits(terms))
        return {method: expit(np.mean(folds, axis=0)) for method, folds in logits.items()}

    def _chosen(self, held_out: tuple[str, str] | None) -> list[FoldModels]:
        """Choose a case's fold. One of an external validation has none, and is scored as a new case is."""
        own = [fold for fold in self.folds if (fold.validation, fold.fold) == held_out]
        return own or self.for_new_cases


def terms_of(
    variables: Sequence[Variable], cases: pd.DataFrame, image_risks: Sequence[float] | np.ndarray
) -> np.ndarray:
    """(cases, terms), with the image logit last."""
    own = [variable.terms(cases[variable.name]) for variable in variables]
    return np.column_stack([*own, clipped_logit(image_risks)])
