"""Tables for a printed page, a spreadsheet and LaTeX. In none is a user's text ever run."""

import math
import unicodedata
from collections.abc import Iterable, Sequence
from io import BytesIO

import numpy as np
import pandas as pd
from openpyxl import Workbook
from openpyxl.styles import Font
from openpyxl.utils import get_column_letter

from milcore.analysis.blocks import TableBlock
from milcore.analysis.report.contents import printable

_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    # After a row's \\, a bracket or a star would be read as its argument.
    | {character: f"{{{character}}}" for character in "[]*-"}
    | {
        "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}",
        "<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "`": r"\textasciigrave{}",
        "−": "$-$", "Δ": r"$\Delta$", "²": "$^2$", "·": r"$\cdot$", "≥": r"$\geq$", "≤": r"$\leq$",
        "√": r"$\surd$", "≈": r"$\approx$", "∞": r"$\infty$", "λ": r"$\lambda$",
    }
    | {letter: f"$\\{unicodedata.name(letter).split()[-1].lower()}$" for letter in "αβγδεζηθικμνξπρστυφχψω"}
)  # fmt: skip

_LETTER_MM, _PADDING_MM, _WIDEST_MM = 1.6, 4, 200
"""A table of up to the widest is squeezed onto the page's 180 mm with no word broken."""


def longest(texts: Iterable[str]) -> int:
    """Count the letters of the longest, up to those that one column may have."""
    return min(max(map(len, texts), default=0), 60)


def least_widths(frame: pd.DataFrame) -> np.ndarray:
    """Give the millimetres that each column needs for its longest word."""
    words = (" ".join(map(str, [name, *cells])).split() for name, cells in frame.items())
    return _LETTER_MM * np.array(list(map(longest, words))) + _PADDING_MM


def page_wide_parts(frame: pd.DataFrame) -> list[pd.DataFrame]:
    """Cut a table that is too wide for a page into runs of columns, each after the names of the rows."""
    first, *others = least_widths(frame)
    count = math.ceil(sum(others) / (_WIDEST_MM - first)) or 1
    return [frame.iloc[:, [0, *run]] for run in np.array_split(np.arange(1, frame.shape[1]), count)]


def latex_text(text: object) -> str:
    return printable(text).translate(_LATEX)


def latex_table(table: TableBlock) -> str:
    """A float to `\\input`. One that is wider than the text is scaled down to fit."""

    def row(cells: Iterable[object]) -> str:
        return "    " + " & ".join(map(latex_text, cells)) + r" \\"

    frame = table.as_text()
    columns = "".join("r" if pd.api.types.is_numeric_dtype(kind) else "l" for kind in frame.dtypes)
    lines = [
        r"% Needs \usepackage{booktabs,graphicx}",
        r"\begin{table}",
        r"  \centering",
        rf"  \caption{{{latex_text(table.caption)}}}",
        rf"  \label{{tab:{table.name}}}",
        r"  \resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"  \begin{{tabular}}{{{columns}}}",
        r"    \toprule",
        row(frame.columns),
        r"    \midrule",
        *map(row, frame.itertuples(index=False)),
        r"    \bottomrule",
        r"  \end{tabular}}",
        *(rf"  \par{{\raggedright\footnotesize {latex_text(note)}\par}}" for note in table.notes),
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def workbook(tables: Sequence[TableBlock]) -> bytes:
    """A sheet for each table, with its caption and notes below it."""
    book = Workbook()
    book.remove(book.active)
    for table in tables:
        sheet = book.create_sheet(table.name)
        frame = table.as_text()
        grid = [list(frame.columns), *frame.itertuples(index=False)]
        remarks = [[text] for text in (table.caption, *table.notes)]
        for row, values in enumerate([*grid, [], *remarks], 1):
            for column, value in enumerate(values, 1):
                if isinstance(value, str):
                    # Left to itself, openpyxl stores text that starts with = as a formula.
                    sheet.cell(row, column, printable(value)).data_type = "s"
                elif not pd.isna(value):
                    sheet.cell(row, column, value)
        for column, cells in enumerate(zip(*grid, strict=True), 1):
            sheet.cell(1, column).font = Font(bold=True)
            longest = max(len(str(cell)) for cell in cells)
            sheet.column_dimensions[get_column_letter(column)].width = min(longest, 60) + 2
        sheet.freeze_panes = "A2"
    file = BytesIO()
    book.save(file)
    return file.getvalue()
