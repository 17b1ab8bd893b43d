"""Paired differences between two sets of risks for the same cases."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import pandas as pd

from milcore.analysis.evaluation import inapplicable
from milcore.analysis.series import Scored
from milcore.mil.methods import ALL_METHODS
from milcore.stats import delong
from milcore.stats.bootstrap import RESAMPLES
from milcore.stats.estimate import Estimate, UndefinedError, undefined
from milcore.stats.measures import paired_differences
from milcore.words import counted

COMPARED = ("auroc", "auprc", "brier", "ece")
NESTED = "DeLong's test is not valid for a model that contains the other."


@dataclass(frozen=True)
class Comparison:
    """A series minus its reference, on the cases that both scored."""

    series: Scored
    reference: Scored
    differences: dict[str, Estimate]
    delong: delong.PairedTest
    unpaired: int
    """Cases that only one of the two scored."""

    @property
    def notes(self) -> list[str]:
        reasons = [gap.reason for gap in (*self.differences.values(), self.delong.difference)]
        if self.unpaired:
            reasons.append(f"{self.unpaired:,} cases that only one of the two scored are left out.")
        return [f"{self.series.title}: {reason}" for reason in dict.fromkeys(reasons) if reason]


def compare(
    series: Scored, reference: Scored, *, measures: Sequence[str] = COMPARED, resamples: int = RESAMPLES
) -> Comparison:
    first, second = paired(series, reference)
    lacking = inapplicable(first, measures) | inapplicable(second, measures)
    others = [name for name in measures if name not in lacking]
    differences = paired_differences(first.sample, second.sample, others, resamples=resamples) | lacking
    return Comparison(
        first,
        second,
        {name: differences[name] for name in measures},
        delong.PairedTest(undefined(NESTED), None)
        if are_nested(first, second)
        else delong.paired_test(first.sample, second.sample),
        len(series.rows) + len(reference.rows) - 2 * len(first.rows),
    )


def are_nested(one: Scored, other: Scored) -> bool:
    """Whether one is the combined model, and the other the clinical or an image model."""
    methods = {one.method, other.method}
    return len(methods) == 2 and "combined" in methods and methods <= set(ALL_METHODS)


def paired(series: Scored, reference: Scored) -> tuple[Scored, Scored]:
    """Both on the cases that both scored, in the same order."""
    columns = ["id", "patient", "label"]
    if all(series.rows[name].array.equals(reference.rows[name].array) for name in columns):
        return series, reference
    places = pd.Index(reference.rows["id"]).get_indexer(series.rows["id"])
    first = series.where(places >= 0)
    second = replace(reference, rows=reference.rows.iloc[places[places >= 0]])
    names = f"{series.title} and {reference.title}"
    if first.rows.empty:
        raise UndefinedError(f"{names} have no case in common, so they cannot be paired.")
    for column in ("label", "patient"):
        differs = first.rows[column].to_numpy() != second.rows[column].to_numpy()
        if differs.any():
            # No case is named, since a report is meant to be passed around.
            raise UndefinedError(
                f"{names} give {counted(differs.sum(), 'case')} a different {column}. To pair them, give "
                "each case the same 'id' under every method."
            )
    return first, second
