"""How well each reader, and the average reader, did alone, with the model, and against it.

Every function takes rows of `responses.finished_cases`.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from milcore.cases.readers.statistics import paired_proportions, reader_average
from milcore.stats import delong
from milcore.stats.delong import PairedTest
from milcore.stats.estimate import Estimate, wilson
from milcore.stats.measures import Measurer
from milcore.stats.sample import Sample

MEASURES = ("accuracy", "sensitivity", "specificity", "auroc")
ARMS = ("unaided", "aided", "model")
CONTRASTS = (("aided", "unaided"), ("unaided", "model"), ("aided", "model"))
AVERAGE = "Average reader"


@dataclass(frozen=True)
class Performance:
    reader: str
    n: int
    events: int
    measures: dict[str, dict[str, Estimate]]
    """By arm, then measure. The model is judged on the same cases as the reader."""
    differences: dict[tuple[str, str], dict[str, PairedTest]]
    """By contrast (the first arm minus the second), then measure."""


def reader_performance(cases: pd.DataFrame) -> Performance:
    """For one reader's rows."""
    return Performance(
        cases["reader"].iloc[0],
        len(cases),
        int(cases["truth"].sum()),
        {arm: {name: _measure(cases, arm, name) for name in MEASURES} for arm in ARMS},
        {pair: {name: _difference(cases, *pair, name) for name in MEASURES} for pair in CONTRASTS},
    )


def average_performance(cases: pd.DataFrame) -> Performance | None:
    """On the cases that every reader finished. None without two readers and two such cases."""
    common = in_common(cases).sort_values("case")
    readers = [rows for _, rows in common.groupby("reader")]
    if len(readers) < 2 or len(readers[0]) < 2:
        return None
    jackknives = {arm: np.stack([_jackknife(_sample(rows, arm)) for rows in readers]) for arm in ARMS}

    def averages(values: np.ndarray, lowest: float) -> dict[str, Estimate]:
        return {
            name: reader_average(values[:, 0, column], values[:, 1:, column], lowest=lowest)
            for column, name in enumerate(MEASURES)
        }

    measures = {arm: averages(jackknives[arm], 0) for arm in ("unaided", "aided")}
    measures["model"] = {name: _measure(readers[0], "model", name) for name in MEASURES}
    differences = {
        (a, b): {
            name: PairedTest(gap, None) for name, gap in averages(jackknives[a] - jackknives[b], -1).items()
        }
        for a, b in CONTRASTS
    }
    return Performance(AVERAGE, len(readers[0]), int(readers[0]["truth"].sum()), measures, differences)


def in_common(cases: pd.DataFrame) -> pd.DataFrame:
    return cases[cases.groupby("case")["reader"].transform("size") == cases["reader"].nunique()]


def _sample(cases: pd.DataFrame, arm: str) -> Sample:
    if arm == "model":
        return Sample.of(cases["truth"], cases["model_risk"], threshold=cases["model_threshold"])
    # Ratings 1 to 5 are negative diagnoses and 6 to 10 positive ones, so the threshold of 0.5 parts them.
    return Sample.of(cases["truth"], cases[f"rating_{arm}"] / 11)


def _correct(cases: pd.DataFrame, arm: str, measure: str) -> np.ndarray:
    """Whether each of the cases that the measure counts was called correctly."""
    right = cases["model_diagnosis" if arm == "model" else f"diagnosis_{arm}"] == cases["truth"]
    outcomes = {"accuracy": [0, 1], "sensitivity": [1], "specificity": [0]}[measure]
    return right[cases["truth"].isin(outcomes)].to_numpy()


def _measure(cases: pd.DataFrame, arm: str, measure: str) -> Estimate:
    if measure == "auroc":
        return delong.auroc(_sample(cases, arm))
    correct = _correct(cases, arm, measure)
    return wilson(int(correct.sum()), len(correct))


def _difference(cases: pd.DataFrame, first: str, second: str, measure: str) -> PairedTest:
    if measure == "auroc":
        return delong.paired_test(_sample(cases, first), _sample(cases, second))
    return paired_proportions(_correct(cases, first, measure), _correct(cases, second, measure))


def _jackknife(sample: Sample) -> np.ndarray:
    """(1 + cases, measures): on all the cases, then without each in turn."""
    weights = np.vstack([sample.once, 1 - np.eye(sample.n)[:, sample.rows]])
    return Measurer(sample).values(MEASURES, weights)
