import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score

from milcore.analysis.prediction_set import PredictionSet, open_dataset
from milcore.analysis.sections.calibration import calibration, each_method
from milcore.analysis.sections.cohort import cohort
from milcore.analysis.sections.performance import at_the_threshold, main_results, overview
from milcore.analysis.sections.repeated_splits import other_splits, repeated_splits
from milcore.mil.methods import METHODS
from tests.analysis.studies import made_up_study
from tests.analysis.tables import answer_of, selected_of, simulated_table, table_in

TABLE = simulated_table(3000, intercept=0, slope=1)


def ranking(source, **choices):
    return answer_of(main_results(selected_of(source, layout="rhode", **choices)))


def test_the_calibration_answer_is_about_the_lead_alone():
    risk, share = TABLE[["probability_b", "label"]].mean()
    assert answer_of(calibration(selected_of(TABLE, lead="probability_b"))) == (
        "Calibration was off: risks were too extreme and too high on average. "
        f"The average risk was {risk:.0%}, and {share:.0%} of the cases had the outcome."
    )


def test_performance_opens_on_sensitivity_and_specificity_beside_the_auroc():
    table = {"label": [1, 1, 1, 1, 0, 0] * 20, "probability": [0.9, 0.8, 0.7, 0.3, 0.4, 0.6] * 20}
    answer, figure, _ = overview(selected_of(table)).blocks
    assert re.match(r"At a threshold of 50%, it found 75% .* cleared 50% .*AUROC was 0.750", answer.text)
    assert [trace.x[0] for trace in figure.plot.data] == [0.75, 0.5, 0.75]


def test_each_figure_of_small_panels_names_its_validation():
    section = each_method(selected_of(open_dataset("simulated-ovarian"), methods=("gated",)))
    assert [figure.heading for figure in section.blocks] == ["Cross-validation", "Leave one centre out"]


def test_a_lead_is_called_clear_only_where_it_is_and_every_other_method_is_named():
    text = ranking(TABLE.assign(probability_c=expit(logit(TABLE["probability"]) + 1)))
    auroc = roc_auc_score(TABLE["label"], TABLE["probability"])
    assert text.startswith(f"probability has the highest AUROC, {auroc:.3f}")
    assert "clearly ahead of probability_b, by 0." in text
    assert text.endswith("Its lead over probability_c may be chance.")
    partial = TABLE.assign(score=logit(TABLE["probability"]).round(3)[:2000])
    text = ranking(partial, methods=("probability_b",), scores=("score",))
    assert "On the 2,000 cases that have both, Score clearly does better" in text


def test_a_higher_auroc_among_the_methods_that_are_not_shown_is_named():
    rows = simulated_table(90).drop(columns="probability_b")
    perfect = {"mil-max": 0.1 + 0.8 * rows["label"]}
    dataset = pd.concat(
        rows.assign(method=m, probability=perfect.get(m, rows["probability"])) for m in METHODS
    )
    assert ranking(dataset).endswith("not shown, MIL+Max is higher still, at 1.000.")
    assert ranking(dataset, all_methods=True).startswith("MIL+Max has the highest AUROC")


def test_a_pooled_figure_beside_a_mean_over_folds_says_which_it_is():
    selected = selected_of(open_dataset("simulated-cornea"), methods=("instance-mean",))
    results = main_results(selected)
    assert results.answers[0].subject == "Cross-validation, pooled over folds"
    assert "Mean over folds" in table_in(results, "main-results").frame
    assert "Pooled over folds" in table_in(calibration(selected), "verdicts").frame


def test_each_cell_of_the_confusion_matrix_leads_to_its_cases():
    table = {"id": list("abcd"), "label": [1, 1, 1, 0], "probability": [0.4, 0.1, 0.5, 0.2]}
    matrix = table_in(at_the_threshold(selected_of(table)), "confusion-matrix")
    cells = [[matrix.cases_at(row, column)[1].rows["id"].tolist() for column in (0, 1)] for row in (0, 1)]
    assert cells == [[["c"], ["a", "b"]], [[], ["d"]]]
    assert matrix.frame.iloc[0, 1:].tolist() == ["1 true positives", "2 false negatives"]


def test_only_other_splits_of_the_same_design_count_as_repeats(tmp_path):
    studies = [made_up_study(tmp_path / f"split-{n}", "vit", split_seed=n, seed=n) for n in range(3)]
    made_up_study(tmp_path / "same-split", "vit", seed=9)
    made_up_study(tmp_path / "other-encoder", "resnet", split_seed=5)
    selected = selected_of(PredictionSet.from_study(studies[0]), methods=("gated",))
    others = other_splits(selected)
    assert [each.name for each in others] == ["split-1", "split-2"]
    own = [study.predictions.query("method == 'gated'") for study in studies]
    aurocs = [roc_auc_score(rows["label"], rows["probability"]) for rows in own]
    row = table_in(repeated_splits(selected), "repeated-splits").frame.set_index("Method").loc["MIL+GA"]
    spread = row["AUROC"].estimate
    assert (row["Splits"], spread.estimate, spread.lower, spread.upper) == pytest.approx(
        (3, np.mean(aurocs), min(aurocs), max(aurocs))
    )


def test_the_cohorts_first_screen_warns_of_a_shortcut():
    answer, warning, *_ = cohort(selected_of(open_dataset("biliary-atresia"))).blocks
    assert "1,140 cases" in answer.text
    assert warning.warns
    assert "see the shortcut check" in warning.text
