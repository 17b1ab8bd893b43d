"""The answer on added value: its numbers, its sentences and its tables."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

import pandas as pd

from milcore.analysis.measures import PValue, Quantity, format_estimate, format_number
from milcore.analysis.percent import format_threshold
from milcore.mil.clinical.scores import Score
from milcore.mil.methods import METHODS
from milcore.stats.added_value import CoefficientTest
from milcore.stats.estimate import Estimate, undefined
from milcore.tables.codes import is_rads
from milcore.words import counted

TITLES = {"auroc": "AUROC", "brier": "Brier", "net_benefit": "Net benefit"}
GAIN_TITLES = {"auroc": "Gain in AUROC", "brier": "Fall in Brier", "net_benefit": "Gain in net benefit"}
NO_BRIER = undefined("A score that is no probability has no Brier score.")


@dataclass(frozen=True)
class AddedValueRow:
    """One set of risks, or the gain of one over another: then a positive value is always the better."""

    title: str
    colour: str
    measures: dict[str, Estimate]
    """Net benefit is for every 100 cases."""


@dataclass(frozen=True)
class AddedValue:
    validation: str
    score: Score | None
    """What is already known. None stands for the clinical model."""
    model: str
    """The method whose worth is in question."""
    n: int
    events: int
    left_out: int
    """Cases that the model scored, but that have no value of the score."""
    act_at: float
    sides: tuple[AddedValueRow, ...]
    """What is known, the model, and the combined model if there is one."""
    gains: tuple[AddedValueRow, ...]
    """The first is the one that answers the question."""
    test: CoefficientTest
    given_risk_only: bool = False
    """A table holds the clinical model's risks, but does not say which variables made them."""

    @property
    def known(self) -> str:
        return self.score.title if self.score else "the clinical variables"

    @property
    def given(self) -> str:
        """What the test held fixed."""
        return "the clinical model's risk" if self.given_risk_only else self.known

    @property
    def sentence(self) -> str:
        """It claims no more than the intervals allow."""
        known, last = (self.sides[place].measures["auroc"] for place in (0, -1))
        gain, model = self.gains[0].measures["auroc"], _in_a_sentence(self.model)
        if known.estimate is None or last.estimate is None:
            return f"These cases cannot show whether anything is added to {self.known}. {gain.reason}"
        before, after = format_number(known.estimate), format_number(last.estimate)
        cases = counted(self.n, "case")
        if len(self.sides) == 3:
            if not self.test.adds:
                verdict = f"It is not shown that anything is added to {self.known} by {model}"
            elif (gain.lower or 0) > 0:
                verdict = f"Adding {model} to {self.known} tells the cases apart better"
            else:
                verdict = f"There is information in {model} beyond {self.given}, but no clear gain in ranking"
            return (
                f"{verdict}: on {cases} the AUROC goes from {before} to {after}, a change of "
                f"{format_estimate(gain)}."
            )
        if (gain.upper or 0) < 0:
            verdict = "better than"
        else:
            verdict = "worse than" if (gain.lower or 0) > 0 else "neither clearly better nor worse than"
        if self.score and is_rads(self.score.title):
            subject = f"The radiologists ({self.known}) do"
        else:
            subject = f"{self.known} does" if self.score else "The clinical variables do"
        return (
            f"{subject} {verdict} {model}: on the {cases} with both, AUROC {before} against {after}, a "
            f"difference of {format_estimate(negated(gain))}."
        )

    @property
    def test_sentence(self) -> str:
        coefficient, model = self.test.coefficient, _in_a_sentence(self.model)
        if coefficient.estimate is None:
            return f"Whether anything is added to {self.known} cannot be tested. {coefficient.reason}"
        verdict = "there is further information" if self.test.adds else "no further information is shown"
        return (
            f"Given {self.given}, {verdict} in {model}: the coefficient of the logit is "
            f"{format_estimate(coefficient, 2)}, {_p(self.test.p_value)}."
        )

    @property
    def notes(self) -> tuple[str, ...]:
        notes = [self.score.note] if self.score else []
        if self.left_out:
            notes.append(f"Left out for want of {self.known}: {counted(self.left_out, 'case')}.")
        notes.append(
            f"Net benefit is in true positives for every 100 cases, acting at a risk of "
            f"{format_threshold(self.act_at)}. All cases are pooled, and the 95% intervals come from "
            "resampling the patients in pairs. Gains are estimated; only the coefficient is tested."
        )
        if self.given_risk_only:
            notes.append(
                "A table does not say which variables its clinical model used, so the test is given that "
                "model's risk alone. A model that only echoes one of the variables can pass it."
            )
        if self.test.firth:
            notes.append(
                "The test's regression is Firth's, because the cases are few for its terms, or because the "
                "terms separate the outcomes."
            )
        if self.test.p_value != self.test.plain_p_value:
            notes.append(
                "The coefficient's standard error is multiplied by √2, because cross-validated risks depend "
                f"on each other's outcomes. Without that, {_p(self.test.plain_p_value)}."
            )
        rows = (*self.sides, *self.gains)
        reasons = (each.reason for row in rows for each in row.measures.values() if each is not NO_BRIER)
        return (*notes, *dict.fromkeys(filter(None, reasons)))

    def document(self) -> dict[str, object]:
        """For JSON."""

        def rows(rows: Sequence[AddedValueRow]) -> dict[str, object]:
            return {row.title: {name: asdict(each) for name, each in row.measures.items()} for row in rows}

        return {
            "validation": self.validation,
            "known": self.score.variable.name if self.score else "clinical",
            "method": self.model,
            "n": self.n,
            "events": self.events,
            "act_at": self.act_at,
            "sentence": self.sentence,
            "measures": rows(self.sides),
            "gains": rows(self.gains),
            "test": asdict(self.test),
            "notes": self.notes,
        }


def sides_table(result: AddedValue) -> pd.DataFrame:
    return _table(result, "Risks from", result.sides, TITLES)


def gains_table(result: AddedValue) -> pd.DataFrame:
    return _table(result, "Comparison", result.gains, GAIN_TITLES)


def _table(
    result: AddedValue, heading: str, rows: Sequence[AddedValueRow], titles: dict[str, str]
) -> pd.DataFrame:
    return pd.DataFrame(
        {heading: row.title, "Cases": result.n}
        | {
            titles[name]: Quantity(each, 1 if name == "net_benefit" else 3)
            for name, each in row.measures.items()
        }
        for row in rows
    )


def negated(value: Estimate) -> Estimate:
    estimate, upper, lower = (None if x is None else -x for x in (value.estimate, value.lower, value.upper))
    return Estimate(estimate, lower, upper, value.reason, value.se)


def bare_name(method: str) -> str:
    """A table's column `probability_clinical` is a method of that name."""
    return method.removeprefix("probability_").casefold()


def _in_a_sentence(method: str) -> str:
    if method in METHODS or bare_name(method) in ("image", "images"):
        return "the images"
    return "the model" if method == "probability" else f"the {bare_name(method)} model"


def _p(value: float | None) -> str:
    text = str(PValue.of(value))
    return f"p {text}" if text.startswith("<") else f"p = {text}"
