"""Which subgroup each case belongs to. The groups are those of the whole dataset, whatever is selected."""

import re
from contextlib import suppress
from itertools import pairwise

import numpy as np
import pandas as pd

from milcore.analysis.prediction_set import PredictionSet
from milcore.analysis.series import NOT_RECORDED, fold_title
from milcore.errors import MilcoreError
from milcore.outcome import CLASS
from milcore.tables.column import Column, read_column
from milcore.tables.names import matching
from milcore.tables.numbers import AmbiguousError, either_way, measurement
from milcore.words import listing

_NOT_GROUPS = {"id", "patient", "center", "method", "validation", "label", "probability", "threshold"}
_SOCIODEMOGRAPHIC = re.compile(r"(age|sex|gender|ethnicity|race)(?![a-z])", re.IGNORECASE)


def subgroup_columns(dataset: PredictionSet) -> list[str]:
    """List the columns that give a readable number of groups, the fold last.

    An ambiguous column is among them, so that choosing it says what is wrong.
    """
    usable = [name for name in dataset.predictions if name != "fold" and _splits(dataset, name)]
    return [*usable, "fold"] if _splits(dataset, "fold") else usable


def _splits(dataset: PredictionSet, name: str) -> bool:
    if name == "fold":
        return len(dataset.options["folds"]) > 1
    if name in (*_NOT_GROUPS, CLASS, *dataset.outcome.risk_columns) or name not in dataset.predictions:
        return False
    try:
        column = _column(dataset, name)
    except MilcoreError as error:
        return isinstance(error, AmbiguousError)
    ranks = (str(column.coding.read(cell).rank) for cell in dataset.predictions[name].unique())
    first = next(ranks)
    return any(rank != first for rank in ranks)


def usual_subgroups(dataset: PredictionSet) -> tuple[str, ...]:
    """List those that a reviewer asks for, where the table has them and they can be read."""

    def is_usual(name: str) -> bool:
        return any(map(_SOCIODEMOGRAPHIC.match, (name, dataset.dictionary[name].label)))

    usual = []
    for name in filter(is_usual, dataset.predictions):
        with suppress(AmbiguousError):
            usual += [_column(dataset, name).coding.name] if _splits(dataset, name) else []
    return tuple(usual)


def is_cut(dataset: PredictionSet, column: str) -> bool:
    with suppress(MilcoreError):
        return column != "fold" and _column(dataset, column).is_continuous
    return False


def reading_notes(dataset: PredictionSet, column: str) -> list[str]:
    return [] if column in ("center", "fold") else _column(dataset, column).notes()


def groups_of(dataset: PredictionSet, column: str, cuts: str = "") -> pd.Series:
    """Name the group of each prediction, as a categorical. Numbers are cut at `cuts`, or at their median."""
    rows, points = dataset.predictions, parse_cut_points(cuts)
    if column != "center" and not _splits(dataset, column):
        columns = subgroup_columns(dataset)
        raise MilcoreError(
            f"These cases cannot be split by '{column}'. Choose from {listing(columns, limit=30)}."
        )
    read = None if column in ("center", "fold") else _column(dataset, column)
    if points and not (read and read.coding.kind == "number"):
        raise MilcoreError(f"'{column}' does not hold numbers, so it takes no cut-points.")
    if read is None:
        title, values = (fold_title, "folds") if column == "fold" else (str, "centres")
        names = pd.Categorical(rows[column].replace("", NOT_RECORDED), dataset.options[values])
        return pd.Series(names.rename_categories(title), rows.index)
    groups = _bands(read, list(points)) if points or read.is_continuous else read.groups()
    groups[NOT_RECORDED] = np.isnan(read.ranks)
    codes = np.argmax(list(groups.values()), axis=0)[pd.factorize(rows["id"])[0]]
    return pd.Series(
        pd.Categorical.from_codes(codes, list(groups)), rows.index
    ).cat.remove_unused_categories()


def parse_cut_points(text: str) -> tuple[float, ...]:
    """Read `50,65`, `2.5, 5` or `2,5; 5`. Where something else separates them, a comma is a decimal mark."""
    words = [word for word in re.split(r"[,;]?\s+|;|,$", text.strip()) if word]
    if len(words) == 1 and ";" not in text:
        words = _split_at_commas(words[0])
    read = [found for word in words if (found := measurement(word)) and not (found.unit or found.limit)]
    if len(read) < len(words):
        raise MilcoreError(
            f"The cut-points {listing([text])} are not all numbers. Write them as 2.5, 50, 65."
        )
    for found in read:
        if found.reads_either_way and ("," in found.digits or found.digits.endswith("0")):
            raise AmbiguousError(f"The cut-point {either_way(found)}")
    return tuple(sorted({found.value for found in read}))


def _split_at_commas(word: str) -> list[str]:
    """Tell a list such as `50,65` from one number such as `12,5` or `0,25`."""
    if not (pair := re.fullmatch(r"(\d+),(\d+)", word)):
        return word.split(",")
    first, second = pair.groups()
    if first == "0" or second[0] == "0" or int(second) <= int(first) or (len(first), len(second)) == (1, 3):
        return [word]
    if len(first) == 1 and not second.endswith("0"):
        raise AmbiguousError(
            f"'{word}' may be one cut-point or two. Write {first}.{second} for one, or "
            f"{first}; {second} for two."
        )
    return [first, second]


def _column(dataset: PredictionSet, name: str) -> Column:
    """Read a column once for each case."""
    return dataset.cached(_read, dataset, name)


def _read(dataset: PredictionSet, name: str) -> Column:
    cells = dataset.predictions[name][~dataset.predictions["id"].duplicated()]
    recipe = dataset.recipe
    order = recipe.order.get(matching(name, recipe.order) or "", ())
    return read_column(cells, order=order, categorical=bool(matching(name, recipe.categorical))).worded(
        dataset.dictionary
    )


def _bands(column: Column, cuts: list[float]) -> dict[str, np.ndarray]:
    name, ranks = column.coding.name, column.ranks
    lowest, highest = np.nanmin(ranks), np.nanmax(ranks)
    for cut in cuts:
        if not lowest < cut <= highest:
            raise MilcoreError(
                f"The cut-point {cut:g} leaves no case on one side: '{name}' runs from {lowest:g} to "
                f"{highest:g} here. Choose one between them."
            )
        for value in column.values:
            if value.limit and (value.rank >= cut) == (value.limit in "<≤"):
                raise AmbiguousError(
                    f"'{name}' holds {value.shown}, which may lie on either side of {cut:g}. Choose another "
                    "cut-point."
                )
    # Where half of the cases share the lowest value, the median would leave one side empty.
    cuts = cuts or [max(np.nanquantile(ranks, 0.5, method="higher"), ranks[ranks > lowest].min())]
    titles = [
        f"under {cuts[0]:g}",
        *(f"{a:g} to under {b:g}" for a, b in pairwise(cuts)),
        f"{cuts[-1]:g} or more",
    ]
    spans = zip(titles, pairwise([-np.inf, *cuts, np.inf]), strict=True)
    return {title: (start <= ranks) & (ranks < end) for title, (start, end) in spans}
