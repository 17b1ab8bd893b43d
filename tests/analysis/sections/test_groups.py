"""Comparisons, breakdowns, utility and the cohort's checks."""

import json
from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm
from sklearn.metrics import roc_auc_score

from milcore.analysis.comparison import compare
from milcore.analysis.prediction_set import open_dataset
from milcore.analysis.sections.cohort import counts_table
from milcore.analysis.sections.groups import break_down, centres, read_breakdown
from milcore.analysis.sections.positive_images import localise
from milcore.analysis.sections.utility import clinical_utility
from milcore.analysis.series import split_series
from milcore.stats.estimate import UndefinedError
from tests.analysis.tables import answer_of, selected_of, series_of, simulated_table, table_in


def test_the_heart_table_gives_rs_pooled_values_and_paired_test(shared):
    folder = shared / "reference/statistics"
    r = json.loads((folder / "heart_4centre.json").read_text())
    first, second = split_series(open_dataset(folder / "heart_4centre.csv").predictions)
    assert compare(first, second, resamples=10).delong.p_value == pytest.approx(r["paired_delong"]["p_value"])
    breakdown = break_down(first)
    assert {group.name: group.series.sample.n for group in breakdown.groups} == {
        k: v["n"] for k, v in r["centers"].items()
    }
    for group in breakdown.groups:
        sample, shift = group.series.sample, group.metrics["intercept_in_the_large"]
        model = sm.GLM(sample.labels, np.ones(sample.n), sm.families.Binomial(), offset=sample.logits)
        sandwich = model.fit(cov_type="cluster", cov_kwds={"groups": sample.patients})
        assert (shift.estimate, shift.se) == pytest.approx((sandwich.params[0], sandwich.bse[0]), abs=1e-5)
    for measure in ("auroc", "slope"):
        pooled = breakdown.pooled[measure]
        theirs = r["pooled"][measure].get("back_transformed", r["pooled"][measure])
        assert [pooled.prediction.lower, pooled.prediction.upper] == pytest.approx(
            theirs["pi_hksj"], abs=1e-5
        )
    assert " ".join(read_breakdown(breakdown)).endswith(
        "0.83 (0.68 to 0.92). The AUROC to be expected at a new centre like these was 0.48 to 0.96."
    )


def test_comparisons_pair_by_case_and_count_the_unpaired():
    table = simulated_table()
    first, second = series_of(table)
    result = compare(first, replace(second, rows=second.rows.iloc[:9:-1]), resamples=200)
    ours, theirs = (
        roc_auc_score(table["label"][10:], table[name][10:]) for name in ("probability", "probability_b")
    )
    assert result.differences["auroc"].estimate == pytest.approx(ours - theirs)
    assert result.delong.difference.estimate == pytest.approx(ours - theirs)
    assert "10 cases" in result.notes[0]


def test_cases_that_disagree_on_the_outcome_are_not_paired():
    first, second = series_of(simulated_table(20))
    with pytest.raises(UndefinedError, match="20 cases a different label"):
        compare(first, replace(second, rows=second.rows.assign(label=1 - second.rows["label"])))


def test_a_centre_with_one_outcome_is_shown_but_not_pooled():
    table = simulated_table()
    table.loc[table["center"] == "West", "label"] = 0
    breakdown = break_down(series_of(table)[0])
    assert breakdown.pooled["auroc"].k == 2
    assert "West: Every case has the same outcome. It is left out of pooling." in breakdown.notes
    printed = table_in(centres(selected_of(table)), "centres").as_text().set_index("Centre")
    assert printed.loc[["West", "Prediction interval"], "AUROC"].eq("undefined").all()


def test_the_pooled_intervals_are_those_that_were_chosen():
    table = simulated_table()
    for kind in ("hartung-knapp", "wald"):
        numbers = table_in(centres(selected_of(table, pooling=kind)), "centres").unrounded()
        (pooled,) = numbers.query("row == 'pooled' and measure == 'slope'").itertuples()
        expected = break_down(series_of(table)[0], intervals=kind).pooled["slope"].mean
        assert (pooled.lower, pooled.upper, pooled.intervals) == (expected.lower, expected.upper, kind)


def test_net_benefit_by_hand():
    table = {"label": [1, 1, 0, 0, 0] * 40, "probability": [0.9, 0.2, 0.3, 0.1, 0.1] * 40}
    section = clinical_utility(selected_of(table, act_at=0.2, resamples=200))
    row = table_in(section, "net-benefit").frame.iloc[0]
    assert row["Model"].estimate.estimate == pytest.approx(40 - 20 / 4)
    gain = row["Gain over the better default"]
    assert gain.estimate.estimate == pytest.approx(35 - (40 - 60 / 4))
    claim = f"more good than either treating everyone or treating no one. The gain was {gain} true"
    assert claim in answer_of(section)
    assert answer_of(section).endswith(" to 90%.")
    assert "would have treated everyone." in answer_of(clinical_utility(selected_of(table, act_at=0.05)))


def test_the_prevalence_is_that_of_the_selected_cases():
    table = {"center": ["A"] * 10 + ["B"] * 10, "label": [1] * 7 + [0] * 12 + [1], "probability": 0.5}
    assert [selected_of(table, centres=chosen).act_at for chosen in ((), ("A",), ("B",))] == [0.4, 0.7, 0.1]


def test_counts_tell_patients_from_cases():
    table = simulated_table(30, eyes=2)
    counts = counts_table(series_of(table)[0], ("no", "yes")).set_index("Centre")
    assert counts.loc["All centres", ["Patients", "Cases", "Cases: yes"]].tolist() == [
        30,
        60,
        table["label"].sum(),
    ]
    assert counts.loc["North", "Cases"] == 20


@pytest.mark.slow
def test_localisation_matches_a_loop_over_the_cases():
    dataset = open_dataset("simulated-ovarian")
    study, series = dataset.study, split_series(dataset.predictions)[0]
    aurocs, hits = [], []
    for bag in study.bags["bag"]:
        positive = (study.images["image_label"].iloc[study.rows(bag)] == "malignant").to_numpy()
        if 0 < positive.sum() < len(positive) and len(aurocs) < 40:
            attention = study.scores(bag).attention("gated")
            aurocs.append((bag, roc_auc_score(positive, attention)))
            hits.append(positive[attention == attention.max()].mean())
    bags, aurocs = zip(*aurocs, strict=True)
    result = localise(series.where(series.rows["id"].isin(bags)), study, resamples=50)
    about, within, top, _ = result.set_index("Images ranked by").loc["Attention, MIL+GA"]
    assert f" · {len(bags)} cases with both kinds" in about
    assert (within.estimate.estimate, top.estimate.estimate) == pytest.approx(
        (np.mean(aurocs), np.mean(hits))
    )


def test_the_measures_that_cannot_be_pooled_are_named():
    table = simulated_table()
    breakdown = break_down(series_of(table.assign(label=(table["probability"] > 0.5) * 1))[0])
    assert list(breakdown.pooled) == ["intercept_in_the_large"]
    assert read_breakdown(breakdown)[0].endswith("for pooling (AUROC, Slope).")
