"""What a manuscript is made of, and which of the tables and figures that it cites are its own."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from milcore.analysis.blocks import FigureBlock, TableBlock
from milcore.analysis.report.contents import Report, number_blocks
from milcore.analysis.report.examples import Picture

# By name, the most needed first. Of those that the results have, the first few stand in the manuscript.
TABLES = (
    "characteristics",
    "overview",
    "verdicts",
    "class-matrix",
    "equation",
    "gains",
    "cohort",
    "net-benefit",
)
FIGURES = ("participants", "roc", "calibration", "decision-curves", "example-cases", "calibration-by-class")
MOST_TABLES, MOST_FIGURES = 4, 5

Display = TableBlock | FigureBlock | Picture


def base_name(display: Display) -> str:
    """Name the first of several of a kind, such as one for each validation, as if it were the only one."""
    return display.name.removesuffix("-1")


@dataclass(frozen=True)
class Gap:
    """Something that the authors must write, or check."""

    wanted: str
    items: tuple[str, ...] = ()
    """Of TRIPOD+AI, which it leaves unmet."""

    def __str__(self) -> str:
        return f"[Authors: {self.wanted}.]"

    @classmethod
    def of_caution(cls, text: str) -> "Gap":
        return cls(f"Address this caution. {text.removesuffix('.')}")


Paragraph = list[str | Gap | tuple[Display, ...]]
"""Sentences and gaps. A tuple refers the sentence before it to tables and figures."""


@dataclass(frozen=True)
class Part:
    title: str
    paragraphs: Sequence[Paragraph] = ()
    items: tuple[str, ...] = ()
    """Of TRIPOD+AI, which it meets."""
    level: int = 2

    @property
    def gaps(self) -> list[Gap]:
        return [piece for paragraph in self.paragraphs for piece in paragraph if isinstance(piece, Gap)]

    @property
    def cited(self) -> list[Display]:
        pieces = (piece for paragraph in self.paragraphs for piece in paragraph)
        return [display for piece in pieces if isinstance(piece, tuple) for display in piece]


@dataclass(frozen=True, eq=False)
class Manuscript:
    title: str
    parts: Sequence[Part]
    """The first is the title page."""
    references: Sequence[str]
    supplement: Report

    @cached_property
    def displays(self) -> list[Display]:
        """Its own tables and figures, in the order in which they are cited."""
        cited = {(display.kind, base_name(display)): display for part in self.parts for display in part.cited}
        chosen = [
            *[cited["Table", name] for name in TABLES if ("Table", name) in cited][:MOST_TABLES],
            *[cited["Figure", name] for name in FIGURES if ("Figure", name) in cited][:MOST_FIGURES],
        ]
        return [display for display in cited.values() if display in chosen]

    @cached_property
    def labels(self) -> dict[Display, str]:
        """Of everything that is cited. What is not its own has the label of its like in the supplement."""
        elsewhere = {(block.kind, block.name): label for block, label in self.supplement.labels.items()}
        own = {(display.kind, display.name): label for display, label in number_blocks(self.displays).items()}
        return {
            display: (elsewhere | own)[display.kind, display.name]
            for part in self.parts
            for display in part.cited
        }

    def written(self, paragraph: Paragraph) -> list[str | Gap]:
        """Put each reference to tables and figures at the end of its sentence, in any brackets there."""
        pieces: list[str | Gap] = []
        for piece in paragraph:
            if not isinstance(piece, tuple):
                pieces.append(piece)
            elif piece:
                own_first = sorted(piece, key=lambda display: display not in self.displays)
                labels = ", ".join(self.labels[display] for display in own_first)
                sentence = str(pieces[-1]).removesuffix(".")
                opened = f"{sentence[:-1]}; " if sentence.endswith(")") else f"{sentence} ("
                pieces[-1] = f"{opened}{labels})."
        return pieces
