import numpy as np
import pytest
import statsmodels.api as sm

from milcore.stats.estimate import UndefinedError
from milcore.stats.multinomial import class_logits, class_risks
from milcore.stats.recalibration import fit_to_classes, kinds_for

RANDOM = np.random.default_rng(0)
LOGITS = RANDOM.normal(size=(80, 3)) * 2
RISKS = class_risks(LOGITS)
CLASSES = RANDOM.multinomial(1, class_risks(0.6 * LOGITS + [0.5, -0.5, 0])).argmax(1)


@pytest.mark.parametrize("kind", kinds_for(4))
def test_a_recalibration_equals_statsmodels_fit(kind):
    """A multinomial model is a Poisson model with a term for each case."""
    logs, cases = np.log(RISKS).reshape(-1, 1), np.eye(80).repeat(4, axis=0)
    intercepts = np.tile(np.eye(4)[:, 1:], (80, 1))
    terms = {"intercept": [intercepts], "temperature": [logs], "logistic": [intercepts, logs]}[kind]
    counts, design = np.eye(4)[CLASSES].ravel(), np.hstack([cases, *terms])
    expected = sm.GLM(counts, design, sm.families.Poisson(), offset=logs[:, 0]).fit().mu
    risks = fit_to_classes(CLASSES, RISKS, kind).apply_to_classes(RISKS)
    np.testing.assert_allclose(risks.ravel(), expected, atol=1e-6)
    np.testing.assert_allclose(risks.sum(axis=1), 1)


def test_a_moved_threshold_keeps_every_call():
    fit, positive = fit_to_classes(CLASSES, RISKS, "logistic"), np.array([False, True, False, True])
    for threshold in (0.1, 0.4, 0.8):
        moved = fit.move(np.full(80, threshold), RISKS, positive)
        assert ((fit.apply_to_classes(RISKS) @ positive >= moved) == (RISKS @ positive >= threshold)).all()


@pytest.mark.parametrize(
    ("classes", "risks", "kind", "reason"),
    [
        (CLASSES, RISKS, "isotonic", "sum"),
        (CLASSES % 3, RISKS, "intercept", "no case"),
        (RISKS.argmax(1), RISKS, "temperature", "separate"),
        (RISKS.argmax(1), RISKS, "logistic", "separate"),
        (CLASSES, RISKS[[0] * 80], "logistic", "same risks"),
        (CLASSES, class_risks(-class_logits(RISKS)), "logistic", "reverse"),
    ],
)
def test_an_unsound_fit_is_refused(classes, risks, kind, reason):
    with pytest.raises(UndefinedError, match=reason):
        fit_to_classes(classes, risks, kind)
