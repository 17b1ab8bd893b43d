"""A table with a column for each eye or side, such as `DME_OD` and `DME_OS`, as one with a row for each."""

import re
from collections import defaultdict
from dataclasses import replace

import pandas as pd

from milcore.cohort.labels import outcome_candidates
from milcore.cohort.matching.file_cells import names_files
from milcore.cohort.matching.sides import EYES, side_of
from milcore.tables.table import Table

_WORD = re.compile(r"[^\W\d_]+")


def paired_columns(table: Table) -> dict[str, tuple[str, str]]:
    """Find the headers that differ only in their side. Give the right and the left one by what they share."""
    by_name: dict[str, dict[str, str]] = defaultdict(dict)
    for header in table.headers:
        if word := _side_word(header):
            rest = re.sub(rf"(?i)(?<![^\W\d_])({word}|eye)(?![^\W\d_])", "", header)
            name = re.sub(r"([ _.-])[ _.-]+", r"\1", re.sub(r"\(\W*\)", "", rest)).strip(" _.-")
            name = name or ("image" if names_files(table.typed[header]) else "outcome")
            by_name[name][side_of(word)] = header
    return {
        name: (sides["right"], sides["left"])
        for name, sides in by_name.items()
        if len(sides) == 2 and not table.find(name)
    }


def row_per_side(table: Table, label: str | None) -> Table:
    """Give each side a row, if the outcome has a column for each. A side with only blanks gets none."""
    if table.find(label) if label else outcome_candidates(table):
        return table
    if not (pairs := paired_columns(table)):
        return table
    words = [_side_word(header) for header in next(iter(pairs.values()))]
    heading = "eye" if EYES & set(map(str.lower, words)) else "side"
    shared = table.cells.drop(columns=[header for pair in pairs.values() for header in pair])
    shared = shared.rename(columns={table.find(heading): f"{heading} of the patient"})
    said = [
        pd.concat([table.filled(pair[n]) != "" for pair in pairs.values()], axis=1).any(axis=1)
        for n in (0, 1)
    ]
    right, left = (
        shared.assign(**{heading: word}, **{name: table.cells[pair[n]] for name, pair in pairs.items()})
        for n, word in enumerate(words)
    )
    # A row that says nothing of either side stays, to be reported.
    cells = pd.concat([right[said[0] | ~said[1]], left[said[1]].rename(index=lambda row: -row)])
    note = f"{table.name} has a column for each {heading}, so each {heading} was given a row."
    coded = {name: table.coded[pair[0]] for name, pair in pairs.items() if pair[0] in table.coded}
    split = replace(
        table,
        cells=cells.sort_index(key=abs, kind="stable").astype(object),
        notes=(*table.notes, note),
        coded={**table.coded, **coded},
        by_side=True,
    )
    return split if (split.find(label) if label else outcome_candidates(split)) else table


def _side_word(header: str) -> str:
    words = list(filter(side_of, _WORD.findall(header)))
    return words[0] if len(words) == 1 else ""
