"""What a page or a report says first: its answer, in a sentence or two for each validation."""

from collections.abc import Sequence
from dataclasses import dataclass

from milcore.analysis.comparison import are_nested, compare, paired
from milcore.analysis.evaluation import evaluate_series
from milcore.analysis.measures import format_estimate
from milcore.analysis.series import Series
from milcore.analysis.verdict import CalibrationVerdict, State
from milcore.mil.methods import method_title, validation_title
from milcore.stats import delong
from milcore.stats.bootstrap import RESAMPLES
from milcore.stats.estimate import Estimate, UndefinedError
from milcore.words import in_words

_ORDER: tuple[State, ...] = ("agrees", "miscalibrated", "unclear")


@dataclass(frozen=True)
class Conclusion:
    subject: str
    """What it holds for, such as a validation. It may be empty."""
    text: str

    def __str__(self) -> str:
        return f"{self.subject}: {self.text}" if self.subject else self.text


def calibration_answers(verdicts: Sequence[CalibrationVerdict]) -> list[Conclusion]:
    """Which methods to trust, under each validation."""
    answers = []
    for validation in dict.fromkeys(each.evidence.validation for each in verdicts):
        members = [each for each in verdicts if each.evidence.validation == validation]
        claims: dict[str, list[str]] = {}
        for each in sorted(members, key=lambda each: _ORDER.index(each.state)):
            claims.setdefault(_claim(each), []).append(method_title(each.evidence.method))
        text = " ".join(claim.format(in_words(titles)) for claim, titles in claims.items())
        answers.append(
            Conclusion(validation_title(validation), text if len(members) > 1 else members[0].sentence)
        )
    return answers


def _claim(verdict: CalibrationVerdict) -> str:
    """With a gap for the methods that it holds for."""
    if verdict.state == "miscalibrated":
        return verdict.sentence.replace("Risks", "The risks of {}", 1)
    if verdict.state == "agrees":
        return "The risks of {} can be taken at face value."
    return "For {}, these cases can neither show a fault nor rule one out."


def discrimination_answer(*series: Series, resamples: int = RESAMPLES) -> Conclusion:
    """Which of one validation's methods ranks the pooled cases best, and whether its lead is clear."""
    subject = validation_title(series[0].validation)
    aurocs = {each: delong.auroc(each.sample) for each in series}
    # A score that only some cases have cannot lead: it is compared on those cases alone.
    most = max(each.sample.n for each in series)
    whole = [each for each in series if each.sample.n == most]
    best = max(whole, key=lambda each: aurocs[each].estimate or 0)
    auroc = evaluate_series(best, measures=["auroc"], resamples=resamples).metrics["auroc"]
    if auroc.estimate is None:
        return Conclusion(subject, f"There is no AUROC. {auroc.reason}")
    name, number = method_title(best.method), format_estimate(auroc)
    sentences = [
        f"{name} has the highest AUROC, {number}." if len(whole) > 1 else f"{name} has an AUROC of {number}."
    ]
    if auroc.lower is not None and auroc.upper is not None and auroc.lower <= 0.5:
        sentences.append("That is worse than chance." if auroc.upper < 0.5 else "That may be mere chance.")
    if rivals := [each for each in whole if each is not best]:
        sentences.append(_lead(best, rivals, resamples))
    sentences += [_on_shared_cases(each, best) for each in series if each not in whole]
    return Conclusion(subject, " ".join(sentences))


def _lead(best: Series, rivals: Sequence[Series], resamples: int) -> str:
    gaps = {method_title(each.method): _difference(best, each, resamples) for each in rivals}
    worse = [name for name, gap in gaps.items() if gap and (gap.lower or 0) > 0]
    if None in gaps.values():
        return "Some methods scored other cases, and cannot be compared with it."
    if worse:
        widest = max(gap.estimate or 0 for name, gap in gaps.items() if gap and name in worse)
        whom = "all the others" if len(worse) == len(rivals) > 2 else in_words(worse)
        only = "" if len(worse) == len(rivals) else "only "
        return f"It is clearly ahead {only}of {whom}, by {'up to ' if len(worse) > 1 else ''}{widest:.3f}."
    return (
        "Its lead over the other may be chance."
        if len(rivals) == 1
        else "Its lead over the others may be chance."
    )


def _on_shared_cases(series: Series, best: Series) -> str:
    name = method_title(series.method)
    if (gap := _difference(series, best, RESAMPLES)) is None:
        return f"{name} cannot be compared with it on the same cases."
    ours, theirs = (delong.auroc(each.sample).estimate for each in paired(series, best))
    if (gap.lower or 0) > 0:
        verdict = "clearly does better"
    else:
        verdict = "clearly does worse" if (gap.upper or 0) < 0 else "is not clearly different"
    shared = len(paired(series, best)[0].rows)
    return f"On the {shared:,} cases that have both, {name} {verdict}: {ours:.3f} against {theirs:.3f}."


def _difference(series: Series, reference: Series, resamples: int) -> Estimate | None:
    """In the AUROC, with DeLong's interval where that is valid. None if their cases give none."""
    try:
        first, second = paired(series, reference)
    except UndefinedError:
        return None
    if are_nested(first, second):
        gap = compare(first, second, measures=["auroc"], resamples=resamples).differences["auroc"]
    else:
        gap = delong.paired_test(first.sample, second.sample).difference
    return None if gap.estimate is None else gap
