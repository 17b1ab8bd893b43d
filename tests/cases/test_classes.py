"""A case of more than two classes: shown, recalibrated and registered."""

from dataclasses import replace
from datetime import date
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import milcore
from milcore.analysis.percent import format_risk, format_shares
from milcore.analysis.prediction_set import PredictionSet
from milcore.analysis.recalibration import cross_fitted, fit_for_saving
from milcore.analysis.updating import propose_update
from milcore.cases import markup
from milcore.cases.case import cohort_case
from milcore.cases.explanation import waterfall
from milcore.cases.register.dataset import prospective
from milcore.cases.register.entry import Entry, Pictures
from milcore.cases.register.store import Register
from milcore.cases.thumbnails import Thumbnail
from milcore.errors import MilcoreError
from milcore.outcome import CLASS
from milcore.study.recalibrations import RECALIBRATIONS
from tests.running import milcore_json
from tests.tiny import write_cohort

NAMES = ("benign", "borderline", "malignant")


@pytest.fixture
def study(three_class_study, tmp_path, monkeypatch):
    monkeypatch.setenv("MILCORE_HOME", str(tmp_path / "home"))
    return three_class_study


def test_rounded_shares_add_up_to_the_headline_and_to_all():
    random = np.random.default_rng(0)
    for count in random.integers(3, 13, 200):
        risks, positive = (
            random.dirichlet([0.4] * count),
            random.permutation(count) < random.integers(1, count),
        )
        texts = [*format_shares(risks, positive), format_risk(risks @ positive)]
        *whole, headline = [int({"<1%": "0", ">99%": "100"}.get(text, text[:-1])) for text in texts]
        assert (sum(whole), np.dot(whole, positive)) == (100, headline)
        assert np.abs(whole - 100 * risks).max() < 1


def test_the_explanation_follows_any_pair_of_classes(study):
    case = cohort_case(study, "P007", method="gated")
    risks = dict(zip(NAMES, case.risk().classes, strict=True))
    assert case.explaining().explained == (max(NAMES[1:], key=risks.get), "benign")
    for one, other in permutations(NAMES, 2):
        own = case.explaining(one, other)
        assert expit(waterfall(own)[-1].end) == pytest.approx(risks[one] / (risks[one] + risks[other]))
        assert own.risk() == case.risk()
        mean = replace(own, method="instance-mean")
        assert own.scores.image_probabilities().mean() == pytest.approx(mean.of_class(mean.risk()).value)
    for method in case.methods:
        own = replace(case, method=method).explaining("malignant")
        assert "malignant" in markup.reasons(own) and "malignant" in markup.lesion_reasons(own)
    report = markup.case_report(own, lambda _: Thumbnail(), None)
    assert '<span class="outcome positive">borderline</span>' in report and report.count("<li>") == 3


def test_a_recalibration_is_the_same_under_every_view(study):
    dataset, other = PredictionSet.from_study(study), PredictionSet.from_study(study.viewing(["malignant"]))
    usual, viewed = (cross_fitted(own.series[0], "intercept").rows for own in (dataset, other))
    assert usual[study.manifest.outcome.risk_columns].sum(axis=1).tolist() == pytest.approx([1] * 36)
    assert viewed["probability"].tolist() == pytest.approx(usual["probability_malignant"].tolist())
    assert not np.allclose(usual["probability"], dataset.series[0].rows["probability"])
    saved = fit_for_saving(dataset, study, "intercept")
    assert RECALIBRATIONS.load(RECALIBRATIONS.dump([saved]), "export") == [saved]
    cases = [replace(cohort_case(study, bag), recalibration=saved) for bag in study.bags["bag"]]
    assert sum(case.risk("instance-mean").classes for case in cases) == pytest.approx([12] * 3, abs=0.02)


def test_predict_and_the_register_give_each_class(study, tmp_path, capsys):
    table = write_cohort(tmp_path, patients=3, prefix="N", seed=5, classes=3)
    methods = milcore_json(capsys, "predict", study.folder, tmp_path / "images" / "N000_0.png")["methods"]
    for entry in methods.values():
        assert tuple(entry["classes"]) == NAMES and sum(entry["classes"].values()) == pytest.approx(1)
        assert entry["probability"] == pytest.approx(1 - entry["classes"]["benign"])

    rows = pd.read_csv(table)[["patient", "image", "label"]]
    calls = rows["label"].replace("malignant", "Borderline or malignant")
    rows.assign(call=calls).drop(columns="label").to_csv(table, index=False)
    milcore.register_add(study, table)
    outcomes = tmp_path / "outcomes.csv"
    outcomes.write_text("patient,label\nN000,carcinoma\nN001,Borderline\nN002,benign\n")
    with pytest.raises(MilcoreError, match="'carcinoma' is none of"):
        milcore.register_outcomes(study, outcomes)
    milcore.register_outcomes(study, outcomes, choices={"classes": "malignant=carcinoma"})
    assert milcore.register_show(study).cases["class"].tolist() == list(NAMES[::-1])
    assert [entry.call for entry in Register(study).entries()] == ["borderline or malignant"] * 2 + ["benign"]
    kept = prospective(Register(study)).predictions.set_index(["method", "id"]).loc["gated", "N000"]
    assert kept[CLASS] == "malignant"
    assert kept["probability_borderline"] == pytest.approx(
        methods["gated"]["classes"]["borderline"], abs=1e-4
    )


def test_a_register_recalibrates_every_class(study):
    register, risks = Register(study), dict(zip(NAMES, (0.9, 0.06, 0.04), strict=True))
    known = {"method": "gated", "build": study.manifest.build, "images": 1, "date": date.today().isoformat()}
    known |= {"risks": {"gated": {"raw": risks, "shown": risks}}}
    known |= {"thresholds": {"positive": {"gated": 0.5}, "triage": None}}
    entries = [
        register.add(Entry(code=f"N{n}", patient=f"N{n}", **known), Pictures((), ())) for n in range(60)
    ]
    register.record_outcomes({entry: NAMES[entry % 3] for entry in entries})
    viewed = prospective(register).viewing(["malignant"])
    assert viewed.cases["label"].sum() == 20 and np.allclose(viewed.predictions["probability"], 0.04)
    assert "threshold" not in viewed.predictions
    update = propose_update(prospective(register))
    assert update.helps
    assert update.fit.apply("gated", np.array([0.9, 0.06, 0.04])) == pytest.approx([1 / 3] * 3, abs=0.02)
