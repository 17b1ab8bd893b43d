"""Made-up patients whose outcome depends on their variables in a known way."""

import numpy as np
import pandas as pd
from scipy.special import expit

GRADES = ["2", "3", "4a", "4b", "4c", "5"]


def cases(n=240, *, seed=0):
    """`signal` is a part of the true logit that no variable holds."""
    random = np.random.default_rng(seed)
    age, grade, signal = random.normal(55, 12, n), random.integers(6, size=n), random.normal(size=n)
    shape = random.choice(["oval", "round", "irregular"], n)
    logits = (age - 55) / 15 + (grade - 2.5) / 2 + (shape == "irregular") + signal - 0.6
    names = [f"P{number:04}" for number in range(n)]
    table = pd.DataFrame(
        {
            "bag": names,
            "patient": names,
            "center": random.choice(["North", "South"], n),
            "label": (random.random(n) < expit(logits)).astype(int),
            "age": [f"{value:.3f}" for value in age],
            "birads": np.array(GRADES)[grade],
            "shape": shape,
            "signal": signal,
        }
    )
    table.loc[random.random(n) < 0.1, "age"] = "not available"
    return table


def column(cells, *, name="x", labels=None, centres=""):
    labels = np.arange(len(cells)) % 2 if labels is None else labels
    patients = np.arange(len(cells)).astype(str)
    return pd.DataFrame({"patient": patients, "center": centres, "label": labels, name: cells})
