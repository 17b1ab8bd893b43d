"""A column of single images as a score for the case: `max(grade)` or `mean(grade)`."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from milcore.errors import MilcoreError
from milcore.tables.column import Column, read_column
from milcore.tables.dictionary import PER_CASE
from milcore.tables.names import matching
from milcore.words import listing

PAIRS = (("no", "yes"), ("negative", "positive"))
"""Two categories that have an order."""


def summary_names(images: pd.DataFrame) -> list[str]:
    """Name both summaries of each column. `images` has `bag` and the cohort's own columns."""
    return [f"{how}({name})" for name in images.columns.drop("bag") for how in ("max", "mean")]


def with_summary(
    cases: pd.DataFrame, images: pd.DataFrame, name: str, order: Mapping[str, Sequence[str]]
) -> pd.DataFrame:
    """Add the column that `name` asks for, if it is a summary. `cases` are indexed by their bags."""
    own, asked = list(images.columns.drop("bag")), PER_CASE.fullmatch(name)
    if name in cases or not asked:
        if not matching(name, list(cases)) and (source := matching(name, own)):
            raise MilcoreError(
                f"'{source}' has a value for each image. Compare with 'max({source})' or 'mean({source})'."
            )
        return cases
    how = asked[1]
    if source := matching(asked[2], own):
        cells, bags = images[source], images["bag"]
    elif source := matching(asked[2], list(cases)):  # In this cohort it never varies within a case.
        cells, bags = cases[source], cases.index
    else:
        raise MilcoreError(f"The table has no column {listing([asked[2]])} that describes the images.")
    column = read_column(cells, order=order.get(matching(f"max({source})", order) or "", ()))
    summary = pd.Series(_numbers(column)).groupby(np.asarray(bags)).agg(how).dropna()
    if how == "max" and column.coding.kind != "number":
        written = summary.map(column.coding.written)
    else:
        # Grades count from 1. Six decimals are never taken for a mark between thousands.
        summary += column.coding.kind == "ordered"
        written = summary.map(lambda x: f"{f'{x:.6f}'.removesuffix('.000000')} {column.coding.unit}".strip())
    return cases.assign(**{f"{how}({source})": written.reindex(cases.index, fill_value="")})


def _numbers(column: Column) -> np.ndarray:
    coding = column.coding
    is_pair = any([value.number for value in coding.read_all(pair)] == [0, 1] for pair in PAIRS)
    if coding.kind == "category" and not (is_pair and len(coding.levels) == 2):
        raise MilcoreError(
            f"'{coding.name}' holds categories with no evident order ({listing(coding.levels)}), so it has "
            "no mean or maximum. Number them from low to high."
        )
    return column.numbers
