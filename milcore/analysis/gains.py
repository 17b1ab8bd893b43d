"""What a model gains over clinical variables or an existing score: the numbers, and their sentences."""

from dataclasses import asdict, dataclass, replace

import numpy as np

from milcore.analysis.comparison import paired
from milcore.analysis.evaluation import mean_over_cases
from milcore.analysis.measures import PValue, clear_sign, format_estimate, format_number
from milcore.analysis.percent import format_threshold
from milcore.analysis.prediction_set import PredictionSet
from milcore.analysis.series import Scored
from milcore.mil.clinical.models import terms_of
from milcore.mil.clinical.scores import Score
from milcore.mil.methods import METHODS, method_title
from milcore.stats.added_value import CoefficientTest, benefits, coefficient_test
from milcore.stats.classification import is_positive
from milcore.stats.estimate import Estimate, undefined
from milcore.stats.measures import Measurer, paired_differences
from milcore.stats.sample import clipped_logit
from milcore.tables.spelling import is_rads
from milcore.words import counted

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
    pair: tuple[Scored, Scored]
    """The two sides of that gain, on the same cases."""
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
        """Whether the model adds to what is known. It claims no more than the intervals allow."""
        known, last = (self.sides[place].measures["auroc"] for place in (0, -1))
        gain, model = self.gains[0].measures["auroc"], _in_a_sentence(self.model)
        if known.estimate is None or last.estimate is None:
            return f"These cases could not show whether anything was added to {self.known}. {gain.reason}"
        before, after = format_number(known.estimate), format_number(last.estimate)
        cases, images = counted(self.n, "case"), f"{model[0].upper()}{model[1:]}"
        if len(self.sides) == 3:
            if not self.test.adds:
                verdict = f"{images} did not clearly add to {self.known}"
            elif (gain.lower or 0) > 0:
                verdict = f"Adding {model} to {self.known} told the cases apart better"
            else:
                verdict = f"{images} added information to {self.given}, but no clear gain in ranking"
            return (
                f"{verdict}: on {cases} the AUROC went from {before} to {after}, a change of "
                f"{format_estimate(gain)}."
            )
        verdict = {1: "worse", 0: "neither clearly better nor worse", -1: "better"}[clear_sign(gain)]
        subject = f"the radiologists ({self.known})" if self.score and is_rads(self.score.key) else self.known
        adds = f"{images} {'added information' if self.test.adds else 'did not clearly add'} to {self.given}."
        if self.test.coefficient.estimate is None:
            adds = f"These cases could not show whether anything was added to {self.known}."
        return (
            f"{adds} Taken alone, {subject} did {verdict} than {model}: on the {cases} with both, the AUROC "
            f"was {before} against {after}, a difference of {format_estimate(negated(gain))}."
        )

    @property
    def test_sentence(self) -> str:
        coefficient, model = self.test.coefficient, _in_a_sentence(self.model)
        if coefficient.estimate is None:
            return f"No test against {self.known} was possible. {coefficient.reason}"
        return (
            f"Adjusted for {self.given}, the logit of the risk from {model} had a coefficient of "
            f"{format_estimate(coefficient, 2)}, {_p(self.test.p_value)}."
        )

    @property
    def notes(self) -> tuple[str, ...]:
        notes = [self.score.note] if self.score else []
        if self.score and (self.sides[0].measures["auroc"].upper or 1) < 0.5:
            notes.append(
                f"{self.known} ranks worse than chance. Check whether higher or lower values are worse."
            )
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
        reasons = (
            measure.reason for row in rows for measure in row.measures.values() if measure is not NO_BRIER
        )
        return (*notes, *dict.fromkeys(filter(None, reasons)))

    def document(self) -> dict[str, object]:
        """Return the keys that `evaluate --json` prints."""
        title, key = (self.score.title, self.score.key) if self.score else ("", "")
        sides, gains = (
            {row.title.replace(title, key): asdict(row)["measures"] for row in rows}
            for rows in (self.sides, self.gains)
        )
        return {
            "validation": self.validation,
            "known": self.score.variable.name if self.score else "clinical",
            "method": self.model,
            "n": self.n,
            "events": self.events,
            "act_at": self.act_at,
            "sentence": self.sentence,
            "measures": sides,
            "gains": gains,
            "test": asdict(self.test),
            "notes": self.notes,
        }


def beyond_clinical(
    dataset: PredictionSet,
    model: Scored,
    clinical: Scored,
    combined: Scored | None = None,
    *,
    act_at: float,
    resamples: int,
) -> AddedValue:
    """Test the images given the variables' own terms, which only a study knows.

    Given just the clinical model's logit, images that echo a variable win back what the penalty took.
    """
    sides = _on_shared_cases([clinical, model, *filter(None, [combined])])
    rows, risks = sides[0].rows, sides[0].rows["probability"].to_numpy()
    if dataset.model and (models := dataset.model.manifest.clinical):
        terms = terms_of(models.variables, rows)
        if dataset.model.manifest.outcome.has_many:
            # The logit of a sum of classes' risks is not linear in the terms, and images could echo its bend.
            terms = np.column_stack([terms, clipped_logit(risks)])
        return _added_value(sides, terms, None, model, act_at, resamples)
    result = _added_value(sides, clipped_logit(risks), None, model, act_at, resamples)
    return replace(result, given_risk_only=True)


def beyond_score(model: Scored, score: Score, scored: Scored, *, act_at: float, resamples: int) -> AddedValue:
    """`scored` is the score as a series."""
    sides = _on_shared_cases([scored, model])
    known = score.predictor(sides[0].rows[score.variable.name])
    return _added_value(sides, known, score, model, act_at, resamples)


def _on_shared_cases(series: list[Scored]) -> list[Scored]:
    first = series[0]
    for other in series[1:]:
        first = paired(first, other)[0]
    return [paired(first, side)[1] for side in series]


def _added_value(
    sides: list[Scored], known: np.ndarray, score: Score | None, model: Scored, act_at: float, resamples: int
) -> AddedValue:
    sample = sides[1].sample
    pairs = [(2, 0), (2, 1), (1, 0)] if len(sides) == 3 else [(1, 0)]
    return AddedValue(
        validation=model.validation,
        score=score,
        model=model.method,
        n=sample.n,
        events=sample.events,
        left_out=len(model.rows) - sample.n,
        act_at=act_at,
        sides=tuple(_side(side, act_at, resamples) for side in sides),
        gains=tuple(paired_gain(sides[one], sides[other], act_at, resamples) for one, other in pairs),
        pair=(sides[-1], sides[0]),
        test=coefficient_test(sample, known, cross_validated=sides[1].rows["fold"].nunique() > 1),
    )


def _side(series: Scored, act_at: float, resamples: int) -> AddedValueRow:
    measures = Measurer(series.sample).bootstrap(["auroc", "brier"], resamples=resamples)
    measures["net_benefit"] = mean_over_cases(series, _benefits(series, act_at), resamples)
    title = f"Images ({method_title(series.method)})" if series.method in METHODS else _title(series)
    return AddedValueRow(title, series.colour, measures if series.is_risk else measures | {"brier": NO_BRIER})


def paired_gain(series: Scored, over: Scored, act_at: float, resamples: int) -> AddedValueRow:
    gains = paired_differences(series.sample, over.sample, ["auroc", "brier"], resamples=resamples)
    gains["brier"] = negated(gains["brier"]) if series.is_risk and over.is_risk else NO_BRIER
    benefit = _benefits(series, act_at) - _benefits(over, act_at)
    gains["net_benefit"] = mean_over_cases(series, benefit, resamples)
    return AddedValueRow(f"{_title(series)} over {_title(over)}", series.colour, gains)


def _benefits(series: Scored, act_at: float) -> np.ndarray:
    treated = is_positive(series.rows["probability"], act_at if series.is_risk else series.thresholds)
    return 100 * benefits(series.rows["label"].to_numpy(), treated, act_at)


def _title(series: Scored) -> str:
    if series.method in METHODS:
        return "Images"
    if series.method == "probability":
        return "Model"
    return method_title(series.method.removeprefix("probability_"))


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
