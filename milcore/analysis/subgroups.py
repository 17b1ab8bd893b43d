"""Performance in subgroups such as sex or age, and the differences between them.

Subgroups are not draws from a population of groups, as centres are, so nothing is pooled or predicted.
"""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from milcore.analysis.breakdown import Group, few_events_note
from milcore.analysis.evaluation import replicates_within
from milcore.analysis.measures import MEASURES, Quantity
from milcore.analysis.selection import fold_title
from milcore.analysis.series import NOT_RECORDED, Series, natural_order
from milcore.analysis.verdict import FEWEST_EVENTS
from milcore.errors import MilcoreError
from milcore.stats.bootstrap import RESAMPLES, percentile_interval
from milcore.stats.estimate import LEVEL, Estimate
from milcore.tables.column import Coding, Column, read_column
from milcore.tables.names import matching, split_option
from milcore.tables.numbers import AmbiguousError, either_way, measurement
from milcore.words import counted, in_words, listing

SUBGROUP_MEASURES = ("auroc", "slope", "intercept_in_the_large", "sensitivity", "specificity")
_NOT_GROUPS = {"id", "patient", "center", "method", "validation", "label", "probability", "threshold"}
_SOCIODEMOGRAPHIC = re.compile(r"(age|sex|gender|ethnicity|race)(?![a-z])", re.IGNORECASE)
_CLAIMS = {
    "auroc": ("the outcomes are told apart less well", "the outcomes are told apart better"),
    "intercept_in_the_large": (
        "the risks run higher for the same outcomes",
        "the risks run lower for the same outcomes",
    ),
}
"""What a difference below 0, and one above it, means."""


@dataclass(frozen=True)
class Subgroups:
    column: str
    groups: list[Group]
    reference: Group
    """The largest group whose value is recorded."""
    differences: dict[str, dict[str, Estimate]]
    """By group and measure: each other group minus the reference."""
    sentence: str
    notes: tuple[str, ...]


def column_title(column: str) -> str:
    return {"center": "Centre", "fold": "Fold"}.get(column, column)


def subgroup_columns(series: Series) -> list[str]:
    """List the columns that split it into a readable number of groups, the fold last.

    An ambiguous column is among them, so that choosing it says what is wrong.
    """
    usable = [name for name in series.rows.columns if _splits(series, name)]
    return sorted(usable, key=lambda name: name == "fold")


def _splits(series: Series, name: str) -> bool:
    if name in _NOT_GROUPS or name not in series.rows:
        return False
    try:
        coding = _column(series, name).coding
    except MilcoreError as error:
        return isinstance(error, AmbiguousError)
    ranks = (str(coding.read(cell).rank) for cell in series.rows[name].unique())
    first = next(ranks)
    return any(rank != first for rank in ranks)


def usual_subgroups(series: Series) -> list[str]:
    """List those that a reviewer asks for, where the table has them and they can be read."""
    usual = []
    for name in filter(_SOCIODEMOGRAPHIC.match, series.rows.columns):
        with suppress(AmbiguousError):
            usual += [_column(series, name).coding.name] if _splits(series, name) else []
    return usual


def is_cut(series: Series, column: str) -> bool:
    with suppress(MilcoreError):
        return _column(series, column).is_continuous
    return False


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


def named_cut_points(
    subgroups: Mapping[str, Sequence[float]], columns: Sequence[str]
) -> dict[str, Sequence[float]]:
    """Put cut-points under the columns' own names. A name may end in them, as in `age=50,65`."""
    named = {}
    for text, cuts in subgroups.items():
        name, typed = split_option(text, columns)
        named[matching(name, columns) or name] = parse_cut_points(typed) if typed else cuts
    return named


def analyse_subgroups(
    series: Series, column: str, cuts: Sequence[float] = (), *, resamples: int = RESAMPLES
) -> Subgroups:
    """A numeric column is cut at `cuts`, or else at its median.

    All groups share one bootstrap of the patients, so a patient may have a case in several.
    """
    patients = pd.Index(np.sort(series.rows["patient"].unique()))
    if not _splits(series, column):
        usable = listing(subgroup_columns(series), limit=30)
        raise MilcoreError(f"These cases cannot be split by '{column}'. Choose from {usable}.")
    read = _column(series, column)
    groups, replicates = [], {}
    for name, members in _split(read, cuts).items():
        part = series.where(members)
        points, replicates[name] = replicates_within(part, patients, SUBGROUP_MEASURES, resamples)
        intervals = {m: percentile_interval(points[m].estimate or 0, r) for m, r in replicates[name].items()}
        groups.append(Group(name, part, points | intervals))
    reference = max(groups, key=lambda group: (group.name != NOT_RECORDED, group.series.sample.n))
    others = [group for group in groups if group is not reference]

    def difference(group: Group, measure: str, level: float = LEVEL) -> Estimate:
        ours, theirs = group.metrics[measure], reference.metrics[measure]
        if ours.estimate is None or theirs.estimate is None:
            return ours if ours.estimate is None else theirs
        drawn = replicates[group.name][measure] - replicates[reference.name][measure]
        return percentile_interval(ours.estimate - theirs.estimate, drawn, level=level)

    judged = [(g, m) for g in others for m in _CLAIMS if _enough(g, m) and _enough(reference, m)]
    # Bonferroni's level, or a column of many groups would often raise a false alarm.
    strict = {(g.name, m): difference(g, m, 1 - (1 - LEVEL) / len(judged)) for g, m in judged}
    differences = {group.name: {m: difference(group, m) for m in SUBGROUP_MEASURES} for group in others}
    sentence = _sentence(column_title(column), reference.name, strict)
    return Subgroups(column, groups, reference, differences, sentence, (*read.notes(), *_notes(groups)))


def _enough(group: Group, measure: str) -> bool:
    return group.series.sample.rarer_outcome >= FEWEST_EVENTS and group.metrics[measure].estimate is not None


def _sentence(column: str, reference: str, differences: dict[tuple[str, str], Estimate]) -> str:
    if not differences:
        return f"By {column}, too few groups have {FEWEST_EVENTS} cases of each outcome to be compared."
    claims: dict[str, list[str]] = {}
    for (name, measure), gap in differences.items():
        if (gap.upper or 0) < 0 or (gap.lower or 0) > 0:
            claims.setdefault(_CLAIMS[measure][(gap.lower or 0) > 0], []).append(f"“{name}”")
    allowing = f"allowing for {counted(len(differences), 'comparison')}"
    if not claims:
        return (
            f"By {column}, no group clearly differs from “{reference}” in its AUROC or in the level of its "
            f"risks, {allowing}. That does not show them equal: see how wide the intervals are."
        )
    found = "; ".join(f"{claim} in {in_words(names)}" for claim, names in claims.items())
    return f"By {column}, compared with “{reference}” and {allowing}, {found}."


def _notes(groups: list[Group]) -> tuple[str, ...]:
    concerned: dict[str, dict[str, None]] = {}
    for group in groups:
        for metric in group.metrics.values():
            if metric.reason:
                concerned.setdefault(metric.reason, {})[group.name] = None
    return (*(f"{', '.join(names)}: {why}" for why, names in concerned.items()), *few_events_note(groups))


def _column(series: Series, name: str) -> Column:
    cells = series.rows[name]
    if name == "fold":  # A fold is named by a number or by a centre, and either is only a name.
        folds = tuple(natural_order(set(cells) - {""}))
        return Column(Coding(name=name, kind="category", levels=folds), cells)
    return read_column(cells)


def _split(column: Column, cuts: Sequence[float]) -> dict[str, np.ndarray]:
    name = column.coding.name
    if cuts and column.coding.kind != "number":
        raise MilcoreError(f"'{name}' does not hold numbers, so it takes no cut-points.")
    groups = _bands(column, sorted(set(cuts))) if cuts or column.is_continuous else column.groups()
    if name == "fold":
        groups = {fold_title(fold): members for fold, members in groups.items()}
    groups[NOT_RECORDED] = np.isnan(column.ranks)
    return {title: members for title, members in groups.items() if members.any()}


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


def subgroup_table(result: Subgroups) -> pd.DataFrame:
    """Each group's estimates, and then each difference from the reference."""
    rows: list[dict[str, object]] = [
        {"Group": group.name, "Cases": group.series.sample.n, "Events": group.series.sample.events}
        | _cells(group.metrics)
        for group in result.groups
    ]
    rows += [
        {"Group": f"“{name}” minus “{result.reference.name}”", "Cases": "", "Events": ""}
        | _cells(differences)
        for name, differences in result.differences.items()
    ]
    return pd.DataFrame(rows)


def _cells(estimates: dict[str, Estimate]) -> dict[str, Quantity]:
    return {MEASURES[name].title: Quantity(estimates[name], 2) for name in SUBGROUP_MEASURES}
