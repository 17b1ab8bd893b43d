"""An outcome's classes in order, and the two-way view that a question takes of them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from milcore.errors import MilcoreError
from milcore.words import in_words, listing

MOST_CLASSES = 12
CLASS = "outcome class"
"""With more than two classes, the column that names each case's own. `label` is then its side of the view."""
RISK_PREFIX = "probability_"


@dataclass(frozen=True)
class Outcome:
    classes: tuple[str, ...]
    """Every logit is a class's log-odds against the first."""
    positive: tuple[str, ...]
    """The view: the classes that count as positive, against the rest."""

    def __post_init__(self) -> None:
        if not 2 <= len(set(self.classes)) == len(self.classes) <= MOST_CLASSES:
            raise MilcoreError(f"An outcome needs 2 to {MOST_CLASSES} classes, each with a name of its own.")
        if not set() < set(self.positive) < set(self.classes):
            raise MilcoreError(
                f"Choose some of {listing(self.classes, limit=MOST_CLASSES)} as positive, but not all."
            )

    @classmethod
    def of(cls, classes: Iterable[str], positive: Iterable[str] = ()) -> Self:
        """By default every class but the first is positive."""
        names, chosen = tuple(classes), set(positive)
        if unknown := sorted(chosen - set(names)):
            raise MilcoreError(
                f"There is no class {listing(unknown)}. Choose from {listing(names, limit=MOST_CLASSES)}."
            )
        return cls(names, tuple(name for name in names if name in chosen) or names[1:])

    def viewing(self, positive: Iterable[str]) -> "Outcome":
        return Outcome.of(self.classes, tuple(positive) or self.positive)

    @property
    def has_many(self) -> bool:
        return len(self.classes) > 2

    @property
    def negative(self) -> tuple[str, ...]:
        return tuple(name for name in self.classes if name not in self.positive)

    @property
    def is_positive(self) -> np.ndarray:
        """(classes,)"""
        return np.isin(self.classes, self.positive)

    @property
    def label_names(self) -> tuple[str, str]:
        """The two sides, negative first."""
        sides = _side(self.negative, self.positive), _side(self.positive, self.negative)
        return with_neither(sides) if self.has_many else sides

    @property
    def in_words(self) -> str:
        """A sentence that states the view."""
        opening, negative = f"Of the {len(self.classes)} classes,", in_words(self.negative)
        if _is_long(self.positive, self.negative):
            return f"{opening} all but {negative} count as positive."
        verb = "count" if len(self.positive) > 1 else "counts"
        return f"{opening} {in_words(self.positive)} {verb} as positive, against {negative}."

    @property
    def risk_columns(self) -> list[str]:
        """Those of a predictions table that hold the classes' risks. Two classes need none."""
        return [RISK_PREFIX + name for name in self.classes] if self.has_many else []

    @property
    def usual_contrast(self) -> tuple[int, int]:
        """The first class of each side, positive first: a grouped logit is no sum of contributions."""
        return int(self.is_positive.argmax()), int(self.is_positive.argmin())

    def contrast(self, pair: tuple[int, int] | None = None) -> np.ndarray:
        """Give the weights that turn logits into the log-odds of one class against another."""
        one, other = np.eye(len(self.classes))[list(pair or self.usual_contrast)]
        return (one - other)[1:]

    def risk(self, class_risks: ArrayLike) -> np.ndarray:
        """(..., classes) to (...): the positive side's."""
        return np.asarray(class_risks)[..., self.is_positive].sum(-1).clip(max=1)

    def risks(self, cases: pd.DataFrame) -> np.ndarray:
        """(cases, classes), from rows of a predictions table."""
        if self.has_many:
            return cases[self.risk_columns].to_numpy(float)
        return np.column_stack([1 - cases["probability"], cases["probability"]])

    def with_risks(self, cases: pd.DataFrame, risks: np.ndarray) -> pd.DataFrame:
        """Give rows of a predictions table other risks, (cases, classes)."""
        return cases.assign(
            probability=self.risk(risks), **dict(zip(self.risk_columns, risks.T, strict=False))
        )

    def codes(self, cases: pd.DataFrame) -> np.ndarray:
        """Give each case's class, by its place in `classes`."""
        if self.has_many:
            return pd.Index(self.classes).get_indexer(cases[CLASS]).astype(np.int64)
        return np.where(cases["label"] == 1, *self.usual_contrast)

    def viewed(self, cases: pd.DataFrame) -> pd.DataFrame:
        """Set `label`, and any `probability`, from the cases' classes and their risks."""
        if not self.has_many:
            return cases
        cases = cases.assign(label=cases[CLASS].isin(self.positive).astype(int))
        if self.risk_columns[0] not in cases:
            return cases
        return cases.assign(probability=self.risk(cases[self.risk_columns].to_numpy(float)))


TWO_CLASSES = Outcome.of(["negative", "positive"])


def with_neither(sides: Sequence[str]) -> tuple[str, str]:
    """Word a side that is "not a or b", against "a or b", as "neither a nor b".

    A stored view may have either wording, so pass it through this before comparing it.
    """

    def worded(own: str, other: str) -> str:
        denied = other.split(" or ")
        return f"neither {in_words(denied, last='nor')}" if own == f"not {other}" and denied[1:] else own

    return worded(*sides), worded(*reversed(sides))


def _side(own: Sequence[str], others: Sequence[str]) -> str:
    """Name a side by its classes, or by the other's where that is much shorter."""
    return f"not {' or '.join(others)}" if _is_long(own, others) else " or ".join(own)


def _is_long(own: Sequence[str], others: Sequence[str]) -> bool:
    return len(own) > max(3, len(others))
