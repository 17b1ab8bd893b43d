"""How the lead method gets from a case's images to its risk."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

from milcore.analysis.percent import format_risk
from milcore.cases.case import Case, Risk
from milcore.mil.methods import METHODS, method_title
from milcore.mil.poolings import InstanceMax
from milcore.stats.multinomial import class_risks
from milcore.stats.sample import clipped_logit
from milcore.words import counted, in_words

NEGLIGIBLE_STEP = 0.02
"""In log-odds. It moves a risk by half a percentage point at most."""
LOW_ATTENTION = "An image with low attention can be reassuring, not irrelevant."
LOW_ATTENTION_WITH_FINDER = "An image with low attention can be reassuring, or show no lesion."
_STEPS_ALWAYS_SHOWN = 6
_MOST_NAMED = 3


@dataclass(frozen=True)
class Step:
    """One row of a waterfall, in log-odds."""

    title: str
    start: float
    end: float
    risk: str = ""
    """Set for a total, which starts where it ends. With more than two classes, it is out of the two."""
    among_all: str = ""
    """With more than two, the explained class's risk as the rest of the page gives it."""
    attention: float | None = None
    members: tuple[str, ...] = ()
    """The images of a step that holds several."""


@dataclass(frozen=True)
class Vote:
    """An image's part in Instance+Mean or Instance+Max."""

    title: str
    probability: float
    share: float


def waterfall(case: Case) -> list[Step]:
    """From a MIL head's bias to the bag's logit, the largest step first. In a long list, the negligible
    images make one last step together."""
    scores, titles = case.scores, [case.title(image) for image in case.kept]
    sizes, weights = scores.contributions(case.method), scores.attention(case.method)
    order = np.argsort(-np.abs(sizes), kind="stable")
    apart = max(int(np.sum(np.abs(sizes) >= NEGLIGIBLE_STEP)), _STEPS_ALWAYS_SHOWN)
    level = scores.bias(case.method)
    steps = [Step("Start", level, level, format_risk(expit(level)))]
    for group in np.split(order, range(1, min(apart + 1, len(order)))):
        members = tuple(titles[image] for image in sorted(group)) if len(group) > 1 else ()
        title = f"{len(group)} other images" if members else titles[group[0]]
        attention = weights[group].sum() if case.attention_method == case.method else None
        steps.append(Step(title, level, level + sizes[group].sum(), attention=attention, members=members))
        level = steps[-1].end
    return [*steps, _total(case, "Risk", level, case.raw_risk())]


def _total(case: Case, title: str, level: float, risk: Risk) -> Step:
    return Step(
        title, level, level, case.of_pair(risk).text, case.of_class(risk).text if case.explained else ""
    )


def lesion_waterfall(case: Case) -> list[Step]:
    """From the start through the lesion's part and the rest to the images' risk. Empty without a finder."""
    if not (method := _image_method(case)) or not (risks := _lesion_risks(case, method)):
        return []
    start, between, end = logit(np.clip(risks, 1e-12, 1 - 1e-12)).tolist()
    return [
        Step("Start", start, start, format_risk(risks[0])),
        Step("The lesion", start, between),
        Step("The rest", between, end),
        _total(case, "Risk" if method == case.method else "Images' risk", end, case.raw_risk(method)),
    ]


def lesion_in_words(case: Case) -> str:
    if not (steps := lesion_waterfall(case)):
        return ""
    start, lesion, rest, end = steps
    subject = "The lesion" if case.has_lesion else "No lesion was found. What looks most like one"
    between = "For {} against {} alone, ".format(*case.explained) if case.explained else ""
    title = method_title(_image_method(case) or "")
    return (
        f"{between}{title} starts from {start.risk}. {subject} {_moves(lesion)} "
        f"{format_risk(expit(lesion.end))}, and the rest of the picture {_moves(rest)} {end.risk}"
        f"{' of the two' if case.explained else ''}"
        f"{' before recalibration' if case.is_recalibrated else ''}."
    )


def _moves(step: Step) -> str:
    if format_risk(expit(step.end)) == format_risk(expit(step.start)):
        return "leaves the risk at"
    return f"{'raises' if step.end > step.start else 'lowers'} the risk to"


def _image_method(case: Case) -> str | None:
    """The lead method, or the one whose risk Combined takes. None under Clinical."""
    models = case.study.manifest.clinical
    method = models.image_method if models and case.method == "combined" else case.method
    return method if method in METHODS else None


def _lesion_risks(case: Case, method: str) -> list[float]:
    """Give the risk from the bias alone, then with the lesions' part, then with everything."""
    scores, pooling = case.scores, METHODS[method].pooling
    output = scores.heads[METHODS[method].head]
    if output.lesion_logits is None or output.lesion_contributions is None:
        return []
    nothing, sizes = np.zeros_like(output.bias), np.array([scores.size])
    bias_alone = replace(output, image_logits=output.bias, contributions=nothing)
    logits = output.bias + output.lesion_logits
    with_lesion = replace(output, image_logits=logits, contributions=output.lesion_contributions)
    start, between, end = (pooling.risks(part, sizes)[0] for part in (bias_alone, with_lesion, output))
    if isinstance(pooling, InstanceMax):
        # Each class's is that of the image that sets its risk, whichever has the most suspicious lesion.
        highest = class_risks(output.image_logits).argmax(1, keepdims=True)
        chosen = np.take_along_axis(class_risks(logits), highest, axis=1)
        between = pooling.average(pooling.combine(chosen, np.array([1])))[0]
    return [scores.conditional(risks) for risks in (start, between, end)]


def clinical_waterfall(case: Case) -> list[Step]:
    """From the average patient to the clinical risk, and on to the combined one unless Clinical leads."""
    if not (clinical := case.clinical):
        return []
    level, combined = clinical.bias("clinical"), clinical.logit("combined")
    steps = [Step("Average patient", level, level, format_risk(float(expit(level))))]
    for value, change in zip(clinical.values, clinical.contributions("clinical").tolist(), strict=True):
        steps.append(Step(value.fact, level, level + change))
        level += change
    steps.append(_total(case, "Clinical risk", level, case.raw_risk("clinical")))
    if case.method != "clinical" and case.knows("combined"):
        # One step, since the images' own term also holds all that they show of the variables, and the
        # variables' weights shrink to make room for it.
        steps.append(Step("Adding the images", level, combined))
        steps.append(_total(case, "Combined risk", combined, case.raw_risk("combined")))
    return steps


def neutral_image_risk(case: Case) -> float | None:
    """The images' risk at which Combined would equal Clinical, given this case's clinical values. None where
    a higher one would not raise Combined."""
    models, clinical = case.study.manifest.clinical, case.clinical
    if models is None or clinical is None or not case.knows("combined"):
        return None
    images = case.of_pair(case.raw_risk(models.image_method))
    if (weight := models.image_slope(case.held_out)) <= 0:
        return None
    step = clinical.logit("combined") - clinical.logit("clinical")
    return float(expit(clipped_logit([images.value])[0] - step / weight))


def axis(steps: Sequence[Step]) -> tuple[float, float]:
    """Its left end and its length. It spans at least one logit, so that small steps look small."""
    levels = [step.end for step in steps]
    length = 1.06 * max(max(levels) - min(levels), 1)
    return (min(levels) + max(levels) - length) / 2, length


def votes(case: Case) -> list[Vote]:
    """The most suspicious image first. Under Instance+Max, an image's share is that of the fold models
    for which it is the most suspicious."""
    scores = case.scores
    probabilities, shares = case.shown_probabilities, np.full(scores.size, 1 / scores.size)
    if takes_highest(case.method):
        highest = scores.followed(class_risks(scores.heads[scores.image_head].image_logits)).argmax(1)
        shares = np.bincount(highest, minlength=scores.size) / len(highest)
    order = np.argsort(-scores.image_probabilities(), kind="stable")
    return [Vote(case.title(case.kept[image]), probabilities[image], shares[image]) for image in order]


def takes_highest(method: str) -> bool:
    return isinstance(METHODS[method].pooling, InstanceMax)


def unevenness(weights: np.ndarray) -> float:
    """How much of the attention would have to move to make it uniform."""
    return float(np.abs(weights - 1 / len(weights)).sum() / 2)


def about_equal(weights: np.ndarray) -> bool:
    return unevenness(weights) < 0.12 and weights.max() * len(weights) < 1.5


def other_methods(case: Case) -> str:
    """Say how far the methods that are folded away range."""
    others = [method for method in case.methods if method != case.method]
    risks = sorted(
        (case.risk(method) for method in others if case.knows(method)), key=lambda risk: risk.value
    )
    span = " to ".join(dict.fromkeys(risk.text for risk in (*risks[:1], *risks[-1:])))
    return ": ".join(filter(None, (counted(len(others), "other method"), span)))


def which_counted(case: Case) -> str:
    """For the filmstrip: what the lead method made of the images, then what the attention row says."""
    if len(case.kept) == 1:
        return ""
    sentences = [] if case.method == case.attention_method else [_without_attention(case)]
    if case.attention_method:
        sentences.append(_by_attention(case, case.attention_method))
    return " ".join(sentences)


def _without_attention(case: Case) -> str:
    title = method_title(case.method)
    if case.method not in METHODS and (models := case.study.manifest.clinical):
        if case.method == "clinical":
            return f"{title} uses no image."
        return f"{title} takes the images' risk from {method_title(models.image_method)}."
    if takes_highest(case.method):
        highest = [vote.title for vote in votes(case) if vote.share]
        if case.explained:
            return f"{title} takes {case.explained[0]} from {_named(highest)}, where it is most probable."
        if len(highest) > 1:
            return f"{title} counts each fold model's most suspicious image: {_named(highest)}."
        return f"{title} counts only the most suspicious image, {_named(highest)}."
    if not METHODS[case.method].pooling.repools:
        return f"{title} takes each feature from the image where it is strongest."
    if case.method != case.probability_method or len(case.kept) <= _MOST_NAMED:
        return f"{title} counts every image equally."
    names = _named([vote.title for vote in votes(case)[:_MOST_NAMED]])
    of_class = f" for {case.explained[0]}" if case.explained else ""
    return f"{title} counts every image equally, and {names} score highest{of_class}."


def _by_attention(case: Case, method: str) -> str:
    title, weights = METHODS[method].title, case.scores.attention(method)
    if about_equal(weights):
        every = "both" if len(weights) == 2 else f"all {len(weights)}"
        return f"Under {title} {every} images counted about equally."
    leading = np.flatnonzero(weights >= max(1.1 / len(weights), weights.max() / 3))
    leading = leading[np.argsort(-weights[leading], kind="stable")][:_MOST_NAMED]
    names, share = _named([case.title(image) for image in case.kept[leading]]), weights[leading].sum()
    low = LOW_ATTENTION_WITH_FINDER if case.regions else LOW_ATTENTION
    return f"Under {title}, {names} counted most, with {format_risk(share)} of the attention. {low}"


def _named(titles: list[str]) -> str:
    """Name the first few."""
    named = [title.lower() if title.startswith(("Image ", "Clip ")) else title for title in titles]
    rest = [f"{len(named) - _MOST_NAMED} more"] if len(named) > _MOST_NAMED else []
    return in_words([*named[:_MOST_NAMED], *rest])
