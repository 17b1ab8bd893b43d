from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score

from milcore.analysis.answers import calibration_answers, discrimination_answer
from milcore.analysis.repeats import other_splits, spread_table
from milcore.analysis.selection import opening_methods
from milcore.analysis.series import split_series
from milcore.analysis.verdict import judge_calibration
from milcore.mil.methods import ALL_METHODS
from tests.analysis.studies import made_up_study
from tests.analysis.tables import series_of, simulated_table

TABLE = simulated_table(3000, intercept=0, slope=1)


def test_a_page_opens_on_the_papers_contrast_and_any_other_model():
    contrast = ["instance-mean", "instance-max", "gated-uncertainty"]
    assert opening_methods([*ALL_METHODS, "mine"]) == [*contrast, "clinical", "combined", "mine"]
    heads = ["mil-mean", "mil-max", "abmil", "gated", "gated-uncertainty"]
    assert opening_methods(heads) == heads


def test_the_calibration_answer_names_the_methods_to_trust():
    (answer,) = calibration_answers([judge_calibration(each) for each in series_of(TABLE)])
    assert str(answer) == (
        "The risks of probability can be taken at face value. "
        "The risks of probability_b are too extreme and too high on average."
    )


def test_a_lead_is_called_clear_only_where_it_is():
    best, noisy, twin = series_of(TABLE.assign(probability_c=expit(logit(TABLE["probability"]) + 1)))
    auroc = roc_auc_score(TABLE["label"], TABLE["probability"])
    text = discrimination_answer(noisy, best, resamples=20).text
    assert text.startswith(f"probability has the highest AUROC, {auroc:.3f}")
    assert "clearly ahead of probability_b, by 0." in text
    assert discrimination_answer(best, twin, resamples=20).text.endswith("may be chance.")
    partial = replace(best, method="Score", rows=best.rows.head(2000), is_risk=False)
    text = discrimination_answer(noisy, partial, resamples=20).text
    assert "On the 2,000 cases that have both, Score clearly does better" in text


def test_only_other_splits_of_the_same_design_count_as_repeats(tmp_path):
    studies = [made_up_study(tmp_path / f"split-{n}", "vit", split_seed=n, seed=n) for n in range(3)]
    made_up_study(tmp_path / "same-split", "vit", seed=9)
    made_up_study(tmp_path / "other-encoder", "resnet", split_seed=5)
    others = other_splits(studies[0])
    assert [each.name for each in others] == ["split-1", "split-2"]
    own = [study.predictions.query("method == 'gated'") for study in studies]
    aurocs = [roc_auc_score(rows["label"], rows["probability"]) for rows in own]
    row = spread_table(split_series(studies[0].predictions), others).set_index("Method").loc["MIL+GA"]
    spread = row["AUROC"].estimate
    assert (row["Splits"], spread.estimate, spread.lower, spread.upper) == pytest.approx(
        (3, np.mean(aurocs), min(aurocs), max(aurocs))
    )
