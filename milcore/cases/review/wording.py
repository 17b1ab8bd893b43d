"""A review's changes in words, the same on the page and in the printed report."""

from milcore.analysis.percent import format_risk
from milcore.cases.review.history import Call, Change
from milcore.mil.methods import method_title, validation_title


def describe(change: Change, label_names: tuple[str, str]) -> str:
    if change.call:
        verb = f"{change.value.capitalize()}d with" if change.value else "Withdrew the verdict on"
        return f"{verb} {describe_call(change.call, label_names)}."
    if change.image is not None:
        return f"{'Flagged' if change.value else 'Unflagged'} image {change.image + 1}."
    return f"Note: {change.value}" if change.value else "Removed a note."


def describe_call(call: Call, label_names: tuple[str, str]) -> str:
    """Such as "malignant, at a risk of 69% (Instance+Mean, cross-validation)"."""
    source = [method_title(call.method), validation_title(call.validation).lower()]
    if call.left_out:
        source.append(call.images)
    if call.earlier_build:
        source.append("an earlier build of this study")
    risk = f"a risk of {format_risk(call.risk, call.threshold)} ({', '.join(filter(None, source))})"
    return risk if call.positive is None else f"{label_names[call.positive]}, at {risk}"


def signed(text: str, change: Change) -> str:
    return f"{change.author}: {text}" if change.author else text
