"""Reasons for doubt about a bag. Code tells them apart by their kind, and people by their message."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

Kind = Literal[
    # Of a file that is not in the bag.
    "unreadable",
    "not-a-scan",
    "blank-file",
    "duplicate",
    # Of the bag's instances.
    "blank",
    "mask",
    "sampled",
    "turned",
    "several-patients",
    "both-eyes",
    "look-alike",
    # Of the bag beside a study's training data.
    "simulated",
    "unfamiliar",
    "seen-in-training",
    "unusual-size",
    "unknown-angle",
    "saved-case",
]
_NOTES: frozenset[Kind] = frozenset({"not-a-scan", "blank-file", "duplicate", "sampled", "turned"})
_NAMES_SHOWN = 4


@dataclass(frozen=True)
class BagWarning:
    kind: Kind
    message: str
    instances: tuple[int, ...] = ()
    """The places in the bag of those that it is about."""
    file: str = ""
    """The file that it is about, if that was left out."""

    @property
    def is_note(self) -> bool:
        """Whether it only says what was done, and casts no doubt on the risk."""
        return self.kind in _NOTES


def named(names: Sequence[str], places: Sequence[int]) -> str:
    """`a.png, b.png and 3 more`."""
    more = f" and {len(places) - _NAMES_SHOWN} more" if len(places) > _NAMES_SHOWN else ""
    return ", ".join(names[place] for place in places[:_NAMES_SHOWN]) + more
