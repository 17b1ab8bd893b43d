"""The fitted `clinical` and `combined` models of a study, in the form in which it stores them."""

from collections.abc import Mapping, Sequence
from typing import Literal, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, model_validator
from scipy.special import expit

from milcore.errors import MilcoreError
from milcore.mil.clinical.case import ClinicalCase
from milcore.mil.clinical.variable import Variable
from milcore.stats.sample import clipped_logit
from milcore.tables.names import matching
from milcore.words import listing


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
        if not models or any(len(each.coefficients) != width or len(each.means) != width for each in models):
            raise ValueError("the coefficients do not match the variables")
        if any(len(variable.steps) not in (0, len(variable.levels)) for variable in self.variables):
            raise ValueError("a variable's steps do not match its levels")
        return self

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(variable.name for variable in self.variables)

    @property
    def for_new_cases(self) -> list[FoldModels]:
        return [each for each in self.folds if each.validation == self.folds[0].validation]

    def named(self, values: Mapping[str, object]) -> dict[str, object]:
        """Put a user's values under the variables' own names. Refuse what is unknown or ambiguous."""
        found = {}
        for name, cell in values.items():
            if not (known := matching(name, self.names)):
                raise MilcoreError(
                    f"The study has no clinical variable {listing([name])}. It uses "
                    f"{listing(self.names, limit=30)}."
                )
            if refusal := self.variables[self.names.index(known)].refusal(cell):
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
        """`image_risks` are `image_method`'s raw risks from each fold model. Other keys of `values` are
        ignored, so a row of the cohort will do; `held_out` is then its validation and fold."""
        folds = self._chosen(held_out)
        row = pd.DataFrame({name: [values.get(name)] * len(folds) for name in self.names}, dtype=object)
        terms = terms_of(self.variables, row, image_risks)
        starts = np.cumsum([0, *(variable.width for variable in self.variables)])

        def parts(model: Regression, terms: np.ndarray) -> np.ndarray:
            return np.append(model.bias, np.add.reduceat(model.contributions(terms), starts))

        return ClinicalCase(
            tuple(variable.read(values.get(variable.name)) for variable in self.variables),
            {
                method: np.stack([parts(f.by_method[method], t) for f, t in zip(folds, terms, strict=True)])
                for method in folds[0].by_method
            },
        )

    def probabilities(
        self, cases: pd.DataFrame, image_risks: np.ndarray, *, held_out: tuple[str, str] | None = None
    ) -> dict[str, np.ndarray]:
        """By method, for many cases. `image_risks` is (fold models, cases)."""
        logits: dict[str, list[np.ndarray]] = {}
        for fold, risks in zip(self._chosen(held_out), image_risks, strict=True):
            terms = terms_of(self.variables, cases, risks)
            for method, model in fold.by_method.items():
                logits.setdefault(method, []).append(model.logits(terms))
        return {method: expit(np.mean(each, axis=0)) for method, each in logits.items()}

    def _chosen(self, held_out: tuple[str, str] | None) -> list[FoldModels]:
        """A case of an external validation was in no fold, and is scored as a new case is."""
        own = [each for each in self.folds if (each.validation, each.fold) == held_out]
        return own or self.for_new_cases


def terms_of(
    variables: Sequence[Variable], cases: pd.DataFrame, image_risks: Sequence[float] | np.ndarray
) -> np.ndarray:
    """(cases, terms), with the image logit last."""
    return np.column_stack(
        [*(each.terms(cases[each.name]) for each in variables), clipped_logit(image_risks)]
    )
