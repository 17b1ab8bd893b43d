"""Risks whose miscalibration is known."""

import numpy as np
from scipy.special import expit

from milcore.stats.sample import Sample


def miscalibrated(patients, *, seed, intercept=0.4, slope=0.7, eyes=1):
    """Labels, risks and patients, where logit P(event) = intercept + slope × logit(risk).

    A patient's eyes have similar risks and share one uniform draw, so their outcomes are strongly linked.
    """
    rng = np.random.default_rng(seed)
    owners = np.repeat(np.arange(patients), eyes)
    logits = -0.8 + 2 * (0.96 * rng.normal(size=patients)[owners] + 0.28 * rng.normal(size=len(owners)))
    labels = rng.random(patients)[owners] < expit(intercept + slope * logits)
    return labels.astype(int), expit(logits), owners


def simulated_sample(patients, *, seed, **options):
    labels, risks, owners = miscalibrated(patients, seed=seed, **options)
    return Sample.of(labels, risks, patients=owners)
