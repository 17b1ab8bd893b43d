import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn.metrics import accuracy_score, roc_auc_score
from statsmodels.stats.proportion import proportion_confint

import milcore
from milcore.analysis import evaluate
from milcore.analysis.blocks import TableBlock
from milcore.analysis.evaluation import NOT_A_RISK, Evaluation, evaluate_series
from milcore.analysis.prediction_set import PredictionSet, open_dataset
from milcore.analysis.sections.calibration import calibration
from milcore.analysis.tables import footnotes, paper_table, tidy_table
from milcore.analysis.verdict import judge_calibration, read_coefficients
from milcore.errors import MilcoreError
from milcore.stats.estimate import Estimate, wald
from milcore.stats.recalibration import fit_recalibration
from milcore.stats.sample import Sample
from milcore.tables.writing import csv_bytes
from tests.analysis.studies import made_up_study
from tests.analysis.tables import answer_of, dataset_of, selected_of, series_of, simulated_table
from tests.running import milcore_command, milcore_json


def first_result(table, **options):
    return evaluate(dataset_of(table).predictions, resamples=300, **options)[0]


def test_results_follow_the_papers_order_whatever_the_rows():
    names = [("loco", "gated"), ("kfold", "mine"), ("kfold", "gated"), ("kfold", "instance-mean")]
    rows = simulated_table(40).drop(columns="probability_b")
    table = pd.concat(rows.assign(validation=validation, method=method) for validation, method in names)
    series = series_of(table)
    assert [(each.validation, each.method) for each in series] == names[::-1]
    assert len({each.colour for each in series}) == 3


def test_the_fold_mean_averages_each_folds_own_value():
    table = simulated_table()
    by_fold = [roc_auc_score(rows["label"], rows["probability"]) for _, rows in table.groupby("fold")]
    auroc = first_result(table, measures=["auroc"], summary="fold-mean").metrics["auroc"]
    assert auroc.estimate == pytest.approx(np.mean(by_fold))
    assert min(by_fold) < auroc.lower < auroc.upper < max(by_fold)


def test_a_fold_without_events_is_named():
    table = simulated_table()
    table.loc[table["fold"] == 3, "label"] = 0
    result = first_result(table, measures=["auroc"], summary="fold-mean")
    assert footnotes([result]) == [
        "AUROC: The mean of 4 of the 5 folds. Fold 3: Every case has the same outcome."
    ]


def test_a_fold_mean_needs_folds():
    with pytest.raises(MilcoreError, match="'fold' column"):
        first_result(simulated_table().drop(columns="fold"), summary="fold-mean")


@pytest.mark.parametrize("threshold", [None, 0.3])
def test_each_rows_own_threshold_is_the_default(threshold):
    table = simulated_table().assign(threshold=lambda rows: rows["fold"] / 10)
    called = table["probability"] >= (threshold or table["threshold"])
    result = first_result(table, measures=["accuracy"], threshold=threshold)
    assert result.metrics["accuracy"].estimate == pytest.approx(accuracy_score(table["label"], called))


@pytest.mark.parametrize(
    ("patients", "intercept", "slope", "sentence"),
    [
        (4000, 0, 1, "Calibration was good: risks agreed with what happened"),
        (4000, -0.25, 0.5, "Calibration was off: risks were too extreme"),
        (4000, 0.3, 1.8, "Calibration was off: risks were too close to the average"),
        (4000, 0.8, 1, "Calibration was off: risks were too low on average."),
        (4000, -1.2, 0.6, "Calibration was off: risks were too extreme and too high on average."),
        (4000, 0, -1, "Calibration was off: risks pointed the wrong way"),
        (100, 0, 1, "Calibration showed no clear fault, but there were too few events"),
        (100, -5, 1, "There were too few events to judge calibration"),
    ],
)
def test_the_reading_respects_the_interval(patients, intercept, slope, sentence):
    table = simulated_table(patients, intercept=intercept, slope=slope).drop(columns="probability_b")
    assert judge_calibration(series_of(table.drop(columns="center"))[0]).sentence.startswith(sentence)


@pytest.mark.parametrize(("shift", "verdict"), [(0, "agrees"), (0.7, "miscalibrated")])
def test_centres_that_cancel_out_do_not_read_as_agreement(shift, verdict):
    table = simulated_table(3000, intercept=0, slope=1).drop(columns="probability_b")
    shifts = table["center"].map({"North": shift, "South": -shift, "West": 0})
    shifted = expit(logit(table["probability"]) + shifts)
    # Fitted to these same cases, so that the pooled slope is exactly 1 and the intercept 0.
    table["probability"] = fit_recalibration(Sample.of(table["label"], shifted), "logistic").apply(shifted)
    reading = judge_calibration(series_of(table)[0])
    assert (reading.state, "centre by centre" in reading.sentence) == (verdict, shift > 0)


def test_tables_state_what_is_undefined():
    results = [first_result({"label": [1, 1], "probability": [0.3, 0.7]}, measures=["auroc", "ece"])]
    table = TableBlock("results", "", paper_table(results))
    assert table.as_text().loc[0, ["AUROC", "ECE"]].tolist() == [
        "undefined",
        "0.500 (0.300 to 0.700)",
    ]
    numbers = table.unrounded().loc[0, ["AUROC", "ECE", "ECE lower", "ECE upper"]]
    assert numbers.tolist() == pytest.approx([None, 0.5, 0.3, 0.7])
    assert tidy_table(results).loc[0, "reason"] == "Every case has the same outcome."


def test_a_download_holds_no_formula():
    table = pd.DataFrame({"method": ["=1+1"], "estimate": [-0.5]})
    assert csv_bytes(table).decode("utf-8-sig").split() == ["method,estimate", "'=1+1,-0.5"]


def test_folds_leave_out_a_validation_that_lacks_them():
    rows = simulated_table(90).drop(columns="probability_b")
    table = pd.concat([rows.assign(validation="kfold"), rows.assign(validation="loco", fold=rows["center"])])
    narrowed = selected_of(table, centres=("North",), folds=("1",)).series
    assert [(each.validation, each.sample.n) for each in narrowed] == [("kfold", 6)]


def test_a_study_is_evaluated_on_its_stored_predictions():
    dataset = open_dataset("simulated-ovarian")
    stored = pd.read_csv(dataset.study.folder / "predictions.csv").groupby(["validation", "method"])
    results = evaluate(dataset.predictions, measures=["auroc"], resamples=10)
    assert len(results) == stored.ngroups
    for result in results:
        rows = stored.get_group((result.validation, result.method))
        assert result.metrics["auroc"].estimate == pytest.approx(
            roc_auc_score(rows["label"], rows["probability"])
        )


@pytest.mark.slow
def test_the_command_prints_nulls_with_reasons_and_loads_no_torch(tmp_path):
    table = tmp_path / "risks.csv"
    table.write_text("label,probability\n0,0.1\n0,0.2\n1,0.8\n1,0.9\n")
    command = [sys.executable, "-X", "importtime", "-m", "milcore", "evaluate", table, "--json"]
    finished = subprocess.run(command, capture_output=True, text=True, check=True)
    (result,) = json.loads(finished.stdout)["results"]
    assert (result["n"], result["events"], result["metrics"]["auroc"]["estimate"]) == (4, 2, 1)
    assert result["metrics"]["slope"]["estimate"] is None
    assert "separate" in result["metrics"]["slope"]["reason"]
    assert not {"torch", "streamlit"} & {line.split()[-1] for line in finished.stderr.splitlines()}


def test_the_command_prints_a_readable_table(shared, capsys):
    _, out, _ = milcore_command(capsys, "evaluate", shared / "reference/statistics/adnex.csv")
    printed = " ".join(out.split())
    for expected in (
        "AUROC 0.911",
        "Slope 0.934",
        "Intercept in the large 0.810",
        "Calibration was off: risks were too low on average.",
    ):
        assert expected in printed


@pytest.mark.parametrize(
    ("slope", "intercept", "sentence"),
    [
        (wald(1.5, 1), 0, "Risks said too little about the outcome for calibration to be judged."),
        (
            wald(-0.4, 0.5),
            0,
            "Calibration was off: risks differed between cases, but said little about the outcome.",
        ),
        (
            wald(-0.4, 0.5),
            1,
            "Calibration was off: risks were too low on average, and said little about the outcome.",
        ),
    ],
)
def test_a_slope_that_may_be_zero_says_nothing_of_the_spread(slope, intercept, sentence):
    metrics = {"slope": slope, "intercept_in_the_large": wald(intercept, 0.1)}
    assert read_coefficients(Evaluation("gated", "", 300, 114, 300, metrics, {}, ()))[1] == sentence


def test_a_share_that_never_varies_has_wilsons_interval():
    table = {"label": [0] * 5 + [1] * 8, "probability": [0.1] * 9 + [0.9] * 4}
    metrics = first_result(table, measures=["specificity", "ppv", "sensitivity"]).metrics
    for name, count in {"specificity": 5, "ppv": 4}.items():
        expected = proportion_confint(count, count, method="wilson")
        assert (metrics[name].lower, metrics[name].upper) == pytest.approx(expected)
        assert "Wilson" in metrics[name].reason
    assert metrics["sensitivity"].reason is None


def test_a_footnote_names_its_methods_unless_it_holds_for_all():
    results = [
        Evaluation(
            method, "", 9, 4, 9, {"slope": Estimate(1, reason=own), "ppv": Estimate(1, reason="All.")}, {}, ()
        )
        for method, own in {"gated": "One.", "mine": "Two.", "yours": "Two."}.items()
    ]
    assert footnotes(results) == ["Slope (MIL+GA): One.", "PPV: All.", "Slope (mine; yours): Two."]


def test_the_command_looks_for_a_study_in_the_home_that_is_given(tmp_path, capsys, monkeypatch, home):
    monkeypatch.setenv("MILCORE_HOME", str(home))
    made_up_study(tmp_path / "studies" / "elsewhere", "vit", patients=30)
    _, out, _ = milcore_command(capsys, "evaluate", "elsewhere", "--home", tmp_path, "--resamples", "5")
    assert "60 cases of 30 patients" in out


@pytest.mark.slow
def test_the_verdict_is_the_same_under_any_intervals_and_in_the_report(shared, capsys):
    """The bootstrap's interval for this table's slope includes 1, and Wald's does not."""
    table = shared / "reference/statistics/heart_4centre.csv"
    for intervals in ("bootstrap", "formula"):
        printed = milcore_json(capsys, "evaluate", table, "--resamples", 50, "--intervals", intervals)
        assert printed["results"][0]["calibration"] == "Calibration was off: risks were too extreme."
    assert "too extreme" in answer_of(calibration(selected_of(open_dataset(table), intervals="bootstrap")))


def test_the_limit_on_resamples_is_stated():
    with pytest.raises(MilcoreError, match="from 1 to 100,000 resamples, not 1,000,000,000"):
        evaluate(dataset_of(simulated_table(20)).predictions, resamples=10**9)


def test_a_score_that_is_no_probability_is_ranked_and_keeps_its_cut_off():
    table = simulated_table().assign(threshold=0.3)
    score = replace(series_of(table)[0], is_risk=False).at(0.8)
    metrics = evaluate_series(score, resamples=20).metrics
    assert metrics["auroc"].estimate == pytest.approx(roc_auc_score(table["label"], table["probability"]))
    assert metrics["accuracy"].estimate == pytest.approx(
        accuracy_score(table["label"], table["probability"] >= 0.3)
    )
    assert {metrics[name].reason for name in ("brier", "slope", "ece", "ici")} == {NOT_A_RISK}
    assert judge_calibration(score).sentence == NOT_A_RISK


def test_the_samples_of_parts_are_those_of_the_parts_rows():
    series = series_of(simulated_table(90, eyes=2))[0]
    for name, sample in series.samples_by("center").items():
        expected = series.by("center")[name].sample
        for field in ("labels", "risks", "patients", "rows"):
            assert np.array_equal(getattr(sample, field), getattr(expected, field))


def test_rival_columns_are_chosen_and_named_and_a_data_frame_keeps_a_centre_called_na(tmp_path, capsys):
    table = simulated_table(60).drop(columns="probability_b").rename(columns={"label": "target"})
    table = table.assign(Label=(table["probability"] > 0.5) * 1).replace({"center": {"North": "NA"}})
    table.to_csv(path := tmp_path / "risks.csv", index=False)
    code, _, err = milcore_command(capsys, "evaluate", path)
    assert (code, "--label" in err) == (1, True)
    printed = milcore_json(capsys, "evaluate", path, "--label", "target", "--resamples", 5)
    assert printed["columns"] == {"label": "target", "probability": ["probability"]}
    auroc = roc_auc_score(table["target"], table["probability"])
    assert printed["results"][0]["metrics"]["auroc"]["estimate"] == pytest.approx(auroc)
    assert milcore.evaluate(table, label="target", resamples=5)[0].metrics["auroc"].estimate == pytest.approx(
        auroc
    )
    assert "NA" in set(PredictionSet.from_frame(table.drop(columns="Label")).predictions["center"])
