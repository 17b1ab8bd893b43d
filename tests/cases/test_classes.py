"""A case of more than two classes: shown, recalibrated and registered."""

from dataclasses import replace
from datetime import date
from itertools import permutations, product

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
from milcore.cases.explanation import lesion_waterfall, waterfall
from milcore.cases.register.dataset import prospective
from milcore.cases.register.entry import Entry, Pictures
from milcore.cases.register.store import Register
from milcore.cases.thumbnails import Thumbnail
from milcore.errors import MilcoreError
from milcore.imaging import Box
from milcore.outcome import CLASS
from milcore.pipelines.inference.scorer import Scorer
from milcore.study import ImageLibrary
from milcore.study.recalibrations import RECALIBRATIONS
from milcore.ui.case.encoding import heat_maps
from milcore.ui.case.pixels import Pixels, UploadedImages
from tests.cases.test_new import opened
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


@pytest.fixture(scope="module")
def new(three_class_study):
    library, rows = ImageLibrary(three_class_study), three_class_study.rows("P007")
    return opened(Scorer(three_class_study), *map(library.source, range(rows.start, rows.stop)))


def boxed(new):
    return new.corrected({new.scored.bag.names[0]: {0: [Box(44, 30, 58, 44)]}})


def test_everything_adds_up_after_a_box_an_unticked_image_and_a_recalibration(study, new):
    saved = fit_for_saving(PredictionSet.from_study(study), study, "intercept")
    changed = replace(boxed(new).without([1]), recalibration=saved)
    for case, method in product([new.case, changed], study.methods):
        case = replace(case, method=method)
        raw = dict(zip(NAMES, case.raw_risk().classes, strict=True))
        assert sum(raw.values()) == pytest.approx(1) == case.risk().classes.sum()
        for one, other in permutations(NAMES, 2):
            own, log_odds = case.explaining(one, other), np.log(raw[one] / raw[other])
            if method != own.probability_method:
                assert waterfall(own)[-1].end == pytest.approx(log_odds, abs=1e-6)
            levels = [step.end for step in lesion_waterfall(own)]
            reversed_levels = [-step.end for step in lesion_waterfall(case.explaining(other, one))]
            assert levels == pytest.approx(reversed_levels, abs=1e-4)
            assert lesion_waterfall(own)[-1].among_all == case.shares(case.raw_risk())[NAMES.index(one)].text
            assert levels[-1] == pytest.approx(log_odds, abs=1e-4)
        by_class = [case.explaining(name).scores.image_probabilities() for name in NAMES]
        assert sum(case.explaining(name).shown_probabilities for name in NAMES) == pytest.approx(1)
        assert sum(by_class) == pytest.approx(np.ones(len(case.kept)))
        assert case.explaining("benign").image_risks[case.kept] == pytest.approx(1 - by_class[0], abs=1e-6)


def test_a_heat_map_is_of_its_own_classes_and_boxes(new, monkeypatch):
    monkeypatch.setattr("milcore.ui.case.encoding.load_scorer", lambda study: new.scorer)
    monkeypatch.setattr("milcore.cases.regions.NEGLIGIBLE_SHARE", 0)
    pixels = Pixels("open", UploadedImages(new.scored.bag, new.scorer.recipe.preprocessing))
    for case, pair in product([new.case, boxed(new).case], [NAMES[:2], NAMES[1:], NAMES[:2]]):
        own = case.explaining(*pair)
        ((subject, heat),) = heat_maps(own, pixels, [0])
        lesion = own.scores.heads["instance"].lesion_logits[:, 0].mean(0) @ own.scores.contrast
        assert subject.classes == pair and heat.values.sum() == pytest.approx(lesion, abs=1e-2)
    assert len(pixels.heat) == 4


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


def test_thresholds_for_recalibrated_risks_are_no_warning_on_a_cohort_case(study):
    saved = fit_for_saving(PredictionSet.from_study(study), study, "intercept")
    RECALIBRATIONS.save(study, saved)
    milcore.thresholds(study, recalibration="all", rule_out=0.2, save=True)
    case = cohort_case(study, "P007")
    assert not (case.zones or case.why_no_zone) and "Zones show on New case" in markup.risk_card(case, None)
    assert replace(case, held_out=None, recalibration=saved).zones.rule_out == 0.2
    milcore.thresholds(study, view="malignant", recalibration="all", rule_out=0.2, save=True)
    card = markup.risk_card(cohort_case(study.viewing(["malignant"]), "P007"), None)
    assert "New case" not in card and "under another recalibration" in card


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
    for proposed in (update, propose_update(viewed)):
        loss = proposed.table["Log loss over all classes"][0].estimate.estimate
        assert loss == pytest.approx(-np.log([0.9, 0.06, 0.04]).mean(), abs=0.05)
    assert update.fit.apply("gated", np.array([0.9, 0.06, 0.04])) == pytest.approx([1 / 3] * 3, abs=0.02)
