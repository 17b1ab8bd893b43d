"""What a section is made of. The page, HTML, Word, LaTeX and JSON only render these."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, is_dataclass, replace
from typing import ClassVar

import pandas as pd
import plotly.graph_objects as go

from milcore.analysis.measures import Quantity
from milcore.analysis.series import Scored

CasesAt = Callable[[int, int], tuple[str, Scored]]
"""From a table's row and column, or a marker's custom data, to the cases behind it and their title."""
About = Mapping[str, object]
"""What a table or figure is of, as further columns of its download. It goes before what the selection says of
`positive`, `selection` and `recalibration`. None leaves a column out, as `positive` where no view applies."""


@dataclass(frozen=True)
class Answer:
    """What a section concludes. Its first answer is its headline, and a page folds the others away."""

    subject: str
    """What it holds for, such as a validation. It may be empty."""
    text: str
    """The manuscript quotes most, so they are whole sentences in the past tense that open on no name."""

    def __str__(self) -> str:
        return f"{self.subject}: {self.text}" if self.subject else self.text


@dataclass(frozen=True)
class Note:
    """A remark in small print, or with `warns` one that must not be missed."""

    text: str
    warns: bool = False

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True, eq=False)
class TableBlock:
    kind: ClassVar = "Table"
    name: str
    """Of its files and its worksheet, so never a user's text."""
    caption: str
    frame: pd.DataFrame
    """The first column names the rows, apart from any `heading` column."""
    notes: Sequence[str] = ()
    heading: str = "Validation"
    """The column that is shown as a heading above each run of rows."""
    colours: Sequence[str] = ()
    meanings: Mapping[str, str] = field(default_factory=dict)
    """Of the titles of rows and columns, for a hover."""
    numbers: pd.DataFrame | None = None
    """For a download, where the frame's cells do not hold all of them."""
    about: About = field(default_factory=dict)
    cases_at: CasesAt | None = None
    folded: bool = False
    bold_diagonal: bool = False
    """For a matrix of `cases_at`, whose right calls would be hard to pick out."""

    def as_text(self) -> pd.DataFrame:
        """Return the frame with each cell as it is printed."""
        return self._named.map(lambda cell: str(cell) if is_dataclass(cell) else cell)

    def unrounded(self) -> pd.DataFrame:
        """Return the numbers for a download: each column of `Quantity` is followed by its limits, if any."""
        if self.numbers is not None:
            return with_about(self.numbers, self.about)
        columns = {}
        for (name, cells), (_, texts) in zip(self._named.items(), self.as_text().items(), strict=True):
            estimates = [cell.estimate if isinstance(cell, Quantity) else None for cell in cells]
            columns[name] = (
                [estimate and estimate.estimate for estimate in estimates] if any(estimates) else texts
            )
            for limit in ("lower", "upper"):
                values = [estimate and getattr(estimate, limit) for estimate in estimates]
                columns |= {f"{name} {limit}": values} if set(values) != {None} else {}
        return with_about(pd.DataFrame(columns), self.about)

    def under_headings(self) -> tuple[pd.DataFrame, dict[int, str]]:
        """Return the frame without its `heading` column, and the heading that stands above some rows instead.

        A heading takes the counts too, if all of its rows share them.
        """
        frame = self.frame.reset_index(drop=True)
        names = frame.pop(self.heading) if self.heading in frame else pd.Series("", frame.index)
        starts, counts = names.drop_duplicates(), []
        if {"Cases", "Events"} <= set(frame):
            counts = frame[["Cases", "Events"]].assign(name=names).drop_duplicates().to_numpy().tolist()
        if len(counts) != len(starts):
            return frame, {row: name for row, name in starts.items() if name}
        headings = [
            " · ".join(filter(None, (name, f"{n:,} cases, {events:,} events"))) for n, events, name in counts
        ]
        return frame.drop(columns=["Cases", "Events"]), dict(zip(starts.index, headings, strict=True))

    @property
    def _named(self) -> pd.DataFrame:
        """Without a `heading` column that names nothing."""
        is_blank = self.heading in self.frame and self.frame[self.heading].eq("").all()
        return self.frame.drop(columns=self.heading) if is_blank else self.frame


@dataclass(frozen=True, eq=False)
class FigureBlock:
    kind: ClassVar = "Figure"
    name: str
    caption: str
    plot: go.Figure
    notes: Sequence[str] = ()
    half: bool = False
    """A square panel that stands alone takes half of the width."""
    key: Sequence[tuple[str, str, str]] = ()
    """The shape, colour and meaning of marks that the caption also explains."""
    cases_at: CasesAt | None = None
    heading: str = ""
    """What all of its panels show, such as a validation. A page puts it above them."""
    about: About = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Download:
    """A table that is too long to show."""

    name: str
    label: str
    frame: Callable[[], pd.DataFrame]


Block = Answer | Note | TableBlock | FigureBlock | Download | str


@dataclass(frozen=True)
class Section:
    """The answer to one question. It has no blocks where the question does not arise."""

    title: str
    blocks: Sequence[Block]
    items: tuple[str, ...] = ()
    """The TRIPOD+AI items that it speaks to."""

    @property
    def answers(self) -> list[Answer]:
        return [block for block in self.blocks if isinstance(block, Answer)]

    def about(self, **about: object) -> "Section":
        """Say what all of its tables and figures are of, where they do not say so themselves."""
        blocks = [
            replace(block, about={**about, **block.about})
            if isinstance(block, TableBlock | FigureBlock)
            else block
            for block in self.blocks
        ]
        return replace(self, blocks=blocks)


def with_about(table: pd.DataFrame, about: About) -> pd.DataFrame:
    """Add columns that say what the numbers are of, since a file outlives the page that it came from."""
    return table.assign(**{name: of for name, of in about.items() if of is not None and name not in table})


def figure_of(table: TableBlock, blocks: Sequence[Block]) -> FigureBlock | None:
    """Find the figure that draws a table's numbers, and whose caption already holds the table's."""
    figures = (block for block in blocks if isinstance(block, FigureBlock) and block.name == table.name)
    return next((figure for figure in figures if figure.caption.startswith(table.caption)), None)


def numbered(name: str, number: int, total: int) -> str:
    """Name one of several figures or tables of a kind."""
    return f"{name}-{number}" if total > 1 else name
