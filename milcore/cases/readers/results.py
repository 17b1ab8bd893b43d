"""What a closed reader study's answers show. Every function takes rows of `finished_cases`, at least one."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd

from milcore.cases.readers import statistics
from milcore.stats import delong
from milcore.stats.estimate import Estimate, wilson
from milcore.stats.measures import Measurer
from milcore.stats.sample import Sample

MEASURES = ("accuracy", "sensitivity", "specificity", "auroc")
STAGES = ("unaided", "aided")
ARMS = (*STAGES, "model")
CONTRASTS = {
    f"{first} minus {second}": (first, second)
    for first, second in (("aided", "unaided"), ("unaided", "model"), ("aided", "model"))
}
TALKED_INTO = "talked into the right answer"
TALKED_OUT_OF = "talked out of the right answer"
AGAINST_MODEL = "changed against the model"
AVERAGE, EVERYONE = "Average reader", "All readers"


@dataclass(frozen=True)
class Result:
    """One row of a table."""

    reader: str
    n: int
    events: int
    """The cases with the outcome, or in `influence` the diagnoses that were changed."""
    condition: str
    """One of the `ARMS` or `CONTRASTS`."""
    values: dict[str, Estimate]
    """By measure."""
    p_values: dict[str, float | None] = field(default_factory=dict)


def performance(cases: pd.DataFrame) -> Iterator[Result]:
    """Measure every arm and contrast for the average reader, then for each. The model gets the same cases."""
    yield from _average(cases)
    for reader, rows in cases.groupby("reader", sort=False):
        result = partial(Result, reader, len(rows), int(rows["truth"].sum()))
        for arm in ARMS:
            yield result(arm, {name: _measure(rows, arm, name) for name in MEASURES})
        for contrast, arms in CONTRASTS.items():
            tests = {name: _difference(rows, *arms, name) for name in MEASURES}
            gaps = {name: test.difference for name, test in tests.items()}
            yield result(contrast, gaps, {name: test.p_value for name, test in tests.items()})


def agreement(cases: pd.DataFrame) -> Iterator[Result]:
    """Compare all readers together if there are three or more, then each pair, on the cases they share."""
    names = list(cases["reader"].unique())
    wide = cases.pivot(index=["case", "truth"], columns="reader", values=[f"diagnosis_{s}" for s in STAGES])
    for group in [tuple(names)] * (len(names) > 2) + list(combinations(names, 2)):
        title = " and ".join(group) if len(group) == 2 else EVERYONE
        for stage in STAGES:
            shared = wide[f"diagnosis_{stage}"][list(group)].dropna()
            calls, events = shared.to_numpy(int), sum(shared.index.get_level_values("truth"))
            values = {"same diagnosis": statistics.pair_agreement(calls), "kappa": statistics.kappa(calls)}
            yield Result(title, len(calls), events, stage, values)


def influence(cases: pd.DataFrame) -> Iterator[list[Result]]:
    """Count each kind of change, out of the readings that allowed it: for each reader, then for all."""
    readers = list(cases.groupby("reader", sort=False))
    for reader, rows in [*readers, (EVERYONE, cases)] if len(readers) > 1 else readers:
        challenged = rows["diagnosis_unaided"] != rows["model_diagnosis"]
        was_right = rows["correct_unaided"] == 1
        kinds = {TALKED_INTO: challenged & ~was_right, TALKED_OUT_OF: challenged & was_right}
        kinds[AGAINST_MODEL] = ~challenged
        yield [_changes(reader, rows, kind, allowed) for kind, allowed in kinds.items()]


def _changes(reader: str, cases: pd.DataFrame, kind: str, allowed: pd.Series) -> Result:
    changed = allowed & (cases["diagnosis_unaided"] != cases["diagnosis_aided"])
    count, total = int(changed.sum()), int(allowed.sum())
    by_case = (flags.groupby(cases["case"]).sum().to_numpy() for flags in (changed, allowed))
    share = wilson(count, total) if cases["reader"].nunique() == 1 else statistics.pooled_share(*by_case)
    return Result(reader, total, count, "aided", {kind: share})


def _average(cases: pd.DataFrame) -> Iterator[Result]:
    """Average the readers on the cases that all finished, given two readers and two such cases."""
    is_common = cases.groupby("case")["reader"].transform("size") == cases["reader"].nunique()
    readers = [rows for _, rows in cases[is_common].sort_values("case").groupby("reader")]
    if len(readers) < 2 or len(readers[0]) < 2:
        return
    jackknives = {arm: np.stack([_jackknife(_sample(rows, arm)) for rows in readers]) for arm in ARMS}

    def averages(values: np.ndarray, lowest: float) -> dict[str, Estimate]:
        return {
            name: statistics.reader_average(values[:, 0, column], values[:, 1:, column], lowest=lowest)
            for column, name in enumerate(MEASURES)
        }

    result = partial(Result, AVERAGE, len(readers[0]), int(readers[0]["truth"].sum()))
    for stage in STAGES:
        yield result(stage, averages(jackknives[stage], 0))
    yield result("model", {name: _measure(readers[0], "model", name) for name in MEASURES})
    for contrast, (first, second) in CONTRASTS.items():
        yield result(contrast, averages(jackknives[first] - jackknives[second], -1))


def _sample(cases: pd.DataFrame, arm: str) -> Sample:
    if arm == "model":
        return Sample.of(cases["truth"], cases["model_risk"], threshold=cases["model_threshold"])
    # Ratings 1 to 5 are negative diagnoses and 6 to 10 positive ones, so the threshold of 0.5 parts them.
    return Sample.of(cases["truth"], cases[f"rating_{arm}"] / 11)


def _correct(cases: pd.DataFrame, arm: str, measure: str) -> np.ndarray:
    """Tell whether each of the cases that the measure counts was called correctly."""
    right = cases["model_diagnosis" if arm == "model" else f"diagnosis_{arm}"] == cases["truth"]
    outcomes = {"accuracy": [0, 1], "sensitivity": [1], "specificity": [0]}[measure]
    return right[cases["truth"].isin(outcomes)].to_numpy()


def _measure(cases: pd.DataFrame, arm: str, measure: str) -> Estimate:
    if measure == "auroc":
        return delong.auroc(_sample(cases, arm))
    correct = _correct(cases, arm, measure)
    return wilson(int(correct.sum()), len(correct))


def _difference(cases: pd.DataFrame, first: str, second: str, measure: str) -> delong.PairedTest:
    if measure == "auroc":
        return delong.paired_test(_sample(cases, first), _sample(cases, second))
    return statistics.paired_proportions(_correct(cases, first, measure), _correct(cases, second, measure))


def _jackknife(sample: Sample) -> np.ndarray:
    """Measure on all the cases, then without each in turn: (1 + cases, measures)."""
    weights = np.vstack([sample.once, 1 - np.eye(sample.n)[:, sample.rows]])
    return Measurer(sample).values(MEASURES, weights)
