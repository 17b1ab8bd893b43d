"""A case's review as the sum of its changes, the call that a verdict is about, and both in words."""

import math
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal

from milcore.analysis.percent import format_risk
from milcore.mil.methods import method_title, validation_title
from milcore.stats.classification import is_positive
from milcore.words import counted, in_words

Verdict = Literal["agree", "disagree"]
Field = Literal["verdict", "note", "flag"]
SAME_RISK = 1e-5
"""A risk pooled from a study's stored outputs is this close to the one in its predictions."""


@dataclass(frozen=True)
class Call:
    """What the model said of a case, as the reviewer saw it."""

    method: str
    validation: str
    risk: float
    threshold: float | None
    """Not known, and nor is the validation, of a verdict that an older milcore stored on other weights."""
    left_out: tuple[int, ...] = ()
    """The images that were unticked."""
    earlier_build: str = ""
    """Which weights gave it, if not those that the study has now."""
    other_view: tuple[str, str] | None = None
    """The two sides between which it decided, if they are not those that the study is now seen with."""

    @property
    def positive(self) -> bool | None:
        return None if self.threshold is None else bool(is_positive(self.risk, self.threshold))

    def name(self, label_names: tuple[str, str]) -> str:
        """Name the side that was called, if that is known."""
        return "" if self.positive is None else (self.other_view or label_names)[self.positive]

    @property
    def images(self) -> str:
        """Such as "without images 1 and 3"."""
        if not self.left_out:
            return "with all images"
        numbers = in_words([str(image + 1) for image in self.left_out])
        return f"without {'image' if len(self.left_out) == 1 else 'images'} {numbers}"

    def is_same_but_for_ticks(self, other: "Call") -> bool:
        unticked = replace(self, left_out=other.left_out, risk=other.risk)
        return self.left_out != other.left_out and unticked.is_same(other)

    def is_same(self, other: "Call") -> bool:
        mine, theirs = (
            (call.method, call.validation, set(call.left_out), call.earlier_build, call.other_view)
            for call in (self, other)
        )
        numbers = [(self.risk, other.risk), (self.threshold or 0, other.threshold or 0)]
        return mine == theirs and all(math.isclose(*pair, abs_tol=SAME_RISK) for pair in numbers)


@dataclass(frozen=True)
class Change:
    key: str
    field: Field
    value: str
    """Empty when a verdict, note or flag is withdrawn."""
    author: str
    at: datetime
    image: int | None = None
    call: Call | None = None
    replaces: str | None = None
    """The key of the change that its author meant to overwrite. Two who overwrite the same one both stand."""


@dataclass(frozen=True)
class Review:
    history: tuple[Change, ...] = ()
    """Oldest first."""

    @property
    def verdicts(self) -> tuple[Change, ...]:
        """One for each call that was judged."""
        latest: list[Change] = []
        for change in self._not_replaced("verdict"):
            latest = [other for other in latest if not _is_on(other, change.call)] + [change]
        return tuple(change for change in latest if change.value)

    def verdict_on(self, call: Call | None) -> Change | None:
        return next((change for change in self.verdicts if _is_on(change, call)), None)

    @property
    def notes(self) -> tuple[Change, ...]:
        return tuple(change for change in self._not_replaced("note") if change.value)

    @property
    def flagged(self) -> tuple[int, ...]:
        """The flagged images' places in the bag, from 0."""
        states = {change.image: change.value for change in self.history if change.image is not None}
        return tuple(sorted(image for image, value in states.items() if value))

    def summary(self, call: Call | None) -> str:
        """Such as "Disagree, flagged, 2 notes", for a page that shows `call`. Empty if nothing stands."""
        parts = []
        if verdict := self.verdict_on(call):
            parts.append(verdict.value)
        elif on_other_images := [
            f"{change.value} {change.call.images}"
            for change in self.verdicts
            if change.call and call and change.call.is_same_but_for_ticks(call)
        ]:
            parts.append(on_other_images[-1])
        elif self.verdicts:
            parts.append("verdict on another call")
        if self.flagged:
            parts.append("flagged")
        if self.notes:
            parts.append("note" if len(self.notes) == 1 else counted(len(self.notes), "note"))
        return ", ".join(parts).capitalize()

    def _not_replaced(self, field: Field) -> list[Change]:
        changes = [change for change in self.history if change.field == field]
        replaced = {change.replaces for change in changes}
        return [change for change in changes if change.key not in replaced]


def _is_on(verdict: Change, call: Call | None) -> bool:
    return bool(verdict.call and call and verdict.call.is_same(call))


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
    if call.other_view:
        source.append(" against ".join(call.other_view[::-1]))
    risk = f"a risk of {format_risk(call.risk, call.threshold)} ({', '.join(filter(None, source))})"
    return risk if call.positive is None else f"{call.name(label_names)}, at {risk}"


def signed(text: str, change: Change) -> str:
    return f"{change.author}: {text}" if change.author else text
