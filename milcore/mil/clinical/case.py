"""What the clinical and the combined model make of one case, step by step."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import expit

from milcore.mil.clinical.variable import CaseValue
from milcore.words import in_words


@dataclass(frozen=True)
class ClinicalStep:
    """One bar of a waterfall, in log odds. A total stands for a risk, and starts where it ends."""

    kind: Literal["total", "variable", "images"]
    title: str
    start: float
    end: float
    method: str = ""
    """Of a total that is a method's risk."""

    @property
    def change(self) -> float:
        return self.end - self.start

    @property
    def risk(self) -> float:
        """After this step."""
        return float(expit(self.end))


@dataclass(frozen=True, eq=False)
class ClinicalCase:
    """Fold models' logits are averaged, so that the contributions still add up."""

    values: tuple[CaseValue, ...]
    parts: Mapping[str, np.ndarray]
    """By method, (fold models, parts): the bias, each variable's contribution, and last the images'."""

    @property
    def notes(self) -> tuple[str, ...]:
        """On values that are missing, unreadable or out of range."""
        return tuple(note for value in self.values if (note := value.note))

    @property
    def notes_in_brief(self) -> str:
        """As one text, in which the missing values share a sentence."""
        missing = [value.variable.name for value in self.values if value.is_blank]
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
        """Of each of `values`, in log odds, against the average training patient."""
        return self.parts[method][:, 1:-1].mean(axis=0)

    @property
    def steps(self) -> tuple[ClinicalStep, ...]:
        """From the average patient, through the variables to the clinical risk, and on to the combined."""
        level = float(self.parts["clinical"][:, 0].mean())
        steps = [ClinicalStep("total", "Average patient", level, level)]
        for value, change in zip(self.values, self.contributions("clinical").tolist(), strict=True):
            steps.append(
                ClinicalStep("variable", f"{value.variable.name}: {value.shown}", level, level + change)
            )
            level += change
        combined = self.logit("combined")
        return (
            *steps,
            ClinicalStep("total", "Clinical risk", level, level, "clinical"),
            # One step, since the images' own term also holds all that they show of the variables, and the
            # variables' weights shrink to make room for it.
            ClinicalStep("images", "Adding the images", level, combined),
            ClinicalStep("total", "Combined risk", combined, combined, "combined"),
        )
