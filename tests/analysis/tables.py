"""Predictions tables for the tests."""

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from milcore.analysis.blocks import TableBlock
from milcore.analysis.prediction_set import PredictionSet
from milcore.analysis.selected import Selected
from milcore.analysis.selection import Selection
from milcore.analysis.series import split_series
from tests.stats.simulation import miscalibrated


def simulated_table(patients=400, *, seed=0, **options):
    """Three centres and five folds. `probability_b` is a noisier second method."""
    labels, risks, owners = miscalibrated(patients, seed=seed, **options)
    noise = np.random.default_rng(seed + 1).normal(size=len(risks))
    return pd.DataFrame(
        {
            "id": [f"B{number}" for number in range(len(risks))],
            "patient": [f"P{owner}" for owner in owners],
            "center": np.array(["North", "South", "West"])[owners % 3],
            "fold": owners % 5 + 1,
            "label": labels,
            "probability": risks,
            "probability_b": expit(logit(risks) + 1.5 * noise),
        }
    )


def dataset_of(table):
    return PredictionSet.from_table("table.csv", pd.DataFrame(table).to_csv(index=False).encode())


def series_of(table):
    return split_series(dataset_of(table).predictions)


def selected_of(source, **choices):
    """A table or a dataset under a selection, with few resamples."""
    dataset = source if isinstance(source, PredictionSet) else dataset_of(source)
    return Selected(dataset, Selection(**{"resamples": 40} | choices))


def table_in(section, name):
    (table,) = [block for block in section.blocks if isinstance(block, TableBlock) and block.name == name]
    return table


def answer_of(section):
    return " ".join(answer.text for answer in section.answers)
