import pytest

from benchmarks.calibration_verdict import simulate


@pytest.mark.slow
@pytest.mark.parametrize("slope", [0.5, 0.3])
def test_risks_that_are_only_too_extreme_are_not_called_too_high_or_low(slope):
    rates = simulate(slope, runs=200)
    assert rates.too_high_or_low <= 0.07 < rates.by_glm_error
