"""Results as tables: numbers for a spreadsheet, and text for a paper."""

from collections.abc import Sequence

import pandas as pd

from milcore.analysis.evaluation import Evaluation
from milcore.analysis.measures import MEASURES, format_estimate
from milcore.methods import method_title, validation_title


def tidy_table(results: Sequence[Evaluation]) -> pd.DataFrame:
    """One row per method, validation and measure, at full precision."""
    return pd.DataFrame(
        {
            "validation": result.validation,
            "method": result.method,
            "n": result.n,
            "events": result.events,
            "measure": name,
            "estimate": metric.estimate,
            "lower": metric.lower,
            "upper": metric.upper,
            "if_calibrated": result.if_calibrated.get(name),
            "reason": metric.reason,
        }
        for result in results
        for name, metric in result.metrics.items()
    )


def paper_table(results: Sequence[Evaluation]) -> pd.DataFrame:
    """The papers' Table 1: a row per validation and method, and "estimate (lower to upper)" in each cell."""
    table = pd.DataFrame(
        {
            "Validation": validation_title(result.validation),
            "Method": method_title(result.method),
            "Cases": result.n,
            "Events": result.events,
            **{MEASURES[name].title: format_estimate(metric) for name, metric in result.metrics.items()},
        }
        for result in results
    )
    return table if table["Validation"].ne("").any() else table.drop(columns="Validation")


def footnotes(results: Sequence[Evaluation]) -> list[str]:
    """Each distinct reason once, with the measures that it concerns."""
    concerned: dict[str, dict[str, None]] = {}
    for result in results:
        for name, metric in result.metrics.items():
            if metric.reason:
                concerned.setdefault(metric.reason, {})[MEASURES[name].title] = None
    notes = dict.fromkeys(note for result in results for note in result.notes)
    return [*notes, *(f"{', '.join(titles)}: {reason}" for reason, titles in concerned.items())]
