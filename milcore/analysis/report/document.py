"""The parts of a report, before they take any file format."""

import re
from dataclasses import dataclass
from typing import ClassVar

import pandas as pd
import plotly.graph_objects as go

SIMULATED = "Simulated data"
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f\ufffe\uffff]")


@dataclass(frozen=True, eq=False)
class ReportTable:
    kind: ClassVar = "Table"
    name: str
    """Of its files and its worksheet, so never a user's text."""
    caption: str
    frame: pd.DataFrame
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Figure:
    kind: ClassVar = "Figure"
    name: str
    caption: str
    plot: go.Figure
    notes: tuple[str, ...] = ()


Block = ReportTable | Figure | str


@dataclass(frozen=True)
class Section:
    title: str
    blocks: list[Block]
    items: tuple[str, ...] = ()
    """The TRIPOD+AI items that it speaks to."""


def printable(text: object) -> str:
    """XML, and so SVG and XLSX, cannot hold the control characters that a table's cells may."""
    return _CONTROL_CHARACTERS.sub(" ", str(text))


def numbered(name: str, number: int, total: int) -> str:
    """The name of one of several figures or tables of a kind."""
    return f"{name}-{number}" if total > 1 else name
