"""Thresholds, from asking for them to every place where they show."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

import milcore
from milcore.analysis.blocks import FigureBlock
from milcore.analysis.prediction_set import PredictionSet
from milcore.analysis.recalibration import fit_for_saving
from milcore.analysis.sections.triage import chosen_triage, triage
from milcore.analysis.selection import Selection
from milcore.analysis.triage import for_saving, triage_of
from milcore.cases import markup
from milcore.cases.case import cohort_case
from milcore.cases.register.dataset import prospective
from milcore.cases.register.store import Register
from milcore.cases.worklist import Worklist
from milcore.study import Study, open_study
from milcore.study.recalibrations import save_recalibration
from milcore.study.thresholds import THRESHOLDS, cohort_thresholds, thresholds_for
from tests.analysis.tables import answer_of, selected_of, simulated_table, table_in
from tests.cases.register.filling import entry, pictures
from tests.running import milcore_command, milcore_json

LEAD = "instance-mean"


@pytest.fixture(autouse=True)
def own_home(tmp_path, monkeypatch):
    monkeypatch.setenv("MILCORE_HOME", str(tmp_path / "home"))


@pytest.fixture(scope="module")
def study():
    return open_study("simulated-ovarian")


@pytest.fixture(scope="module")
def dataset(study):
    return PredictionSet.from_study(study)


def test_one_given_risk_is_counted_in_all_and_at_each_centre():
    table = simulated_table()
    section = triage(selected_of(table, rule_out=0.1))
    table["missed"] = (table["probability"] < 0.1) & (table["label"] == 1)
    assert "of referrals by ruling out below 10%. It would" in answer_of(section)
    assert f"missed {table['missed'].sum()} of {table['label'].sum()}" in answer_of(section)
    frame = table_in(section, "triage").frame
    assert frame["Missed"].tolist() == [table["missed"].sum(), *table.groupby("center")["missed"].sum()]
    assert "PPV" not in frame
    assert len(table_in(section, "triage-zones").cases_at(0, 3)[1].rows) == table["missed"].sum()


def test_the_histogram_counts_what_its_lines_miss_where_cross_fitting_gives_another_count():
    table, differences = simulated_table(), set()
    for target in (0.8, 0.85, 0.9, 0.95):
        selected = selected_of(table, sensitivity=target)
        result, section = triage_of(selected), triage(selected)
        (figure,) = [block for block in section.blocks if isinstance(block, FigureBlock)]
        below = table["label"][table["probability"] < result.thresholds.rule_out].sum()
        differences.add(differs := below != result.achieved.counts["rule-out"][1])
        assert (f"these very patients, and missed {below} of" in figure.caption) == differs
        assert "thresholds chosen on other patients, it would have missed" in answer_of(section)
    assert differences == {True, False}


def test_a_small_cohort_and_thresholds_that_cross_are_said_to_be_so():
    (small,) = milcore.thresholds(simulated_table(90, eyes=2), sensitivity=0.95).warnings
    assert "too small to support 95% sensitivity" in small and "at least 72" in small
    (crossing,) = milcore.thresholds(simulated_table(), sensitivity=0.5, specificity=0.5).warnings
    assert "cross" in crossing
    assert "Too few" in answer_of(triage(selected_of({"label": [0, 0, 1], "probability": [0.1, 0.2, 0.9]})))


def test_zones_that_came_with_the_rows_are_judged_as_they_stand():
    table = simulated_table(300).assign(zone=["rule-out", "refer", "rule-in", ""] * 75)
    result = milcore.thresholds(table)
    assert result.achieved.counts["rule-out"][1] == table["label"][::4].sum()
    assert (result.basis, result.achieved.n) == ("recorded", 225)
    assert "as they were recorded" in answer_of(chosen_triage(selected_of(table)))
    assert not chosen_triage(selected_of(table.assign(zone="peripheral"))).blocks


def test_a_register_keeps_its_zones_whatever_is_saved_later(study):
    register = Register(study)
    for n, (zone, label) in enumerate([("rule-out", 1), ("rule-out", 0), ("refer", 1), ("", 0)]):
        number = register.add(entry(study, f"R{n}", 0.9 - n / 10, zone=zone), pictures(n))
        register.record_outcomes({number: study.manifest.label_names[label]})
    milcore.thresholds(study, save=True)
    result = triage_of(selected_of(PredictionSet.from_register(prospective(register))))
    assert result.achieved.counts == {"rule-out": (1, 1), "refer": (0, 1), "rule-in": (0, 0)}
    assert result.warnings == ["Left out, with no zone recorded: 1 of 4 cases."]


def test_saved_thresholds_make_the_calls_of_cases_the_worklist_and_the_pages(study, dataset, capsys):
    asked = ("thresholds", study.name, "--sensitivity", 0.95, "--specificity", 0.9)
    assert "Nothing was saved" in milcore_command(capsys, *asked)[1] and not thresholds_for(study, LEAD)
    document = milcore_json(capsys, *asked, "--save")
    zones = cohort_thresholds(study, LEAD)
    assert zones.given == [document["rule_out"]["threshold"], document["rule_in"]["threshold"]]
    assert milcore_json(capsys, "thresholds", study.name) == document

    worklist = Worklist(study, "kfold", LEAD, zones=zones)
    cases = worklist.cases
    assert cases["wrong"].equals(cases["zone"] == np.where(cases["label"], "rule-out", "rule-in"))
    assert set(worklist.select(Selection(zones=("refer",)))["zone"]) == {"refer"}
    for threshold, zone in zip(zones.given, ("refer", "rule-in"), strict=True):
        (bag,) = cases.index[cases["risk"] == threshold]
        case = cohort_case(study, bag)
        assert case.risk().zone == zone and f'zone {zone}"' in markup.risk_card(case, None)
    assert cohort_case(study, bag, method="gated").risk().zone is None

    selected = selected_of(dataset)
    assert set(selected.risks[0].thresholds) == {zones.rule_out} and "triage" in selected.threshold_phrase
    assert selected_of(dataset, threshold=0.3).threshold == 0.3
    assert selected_of(dataset, lead="gated").threshold is None
    assert chosen_triage(selected).blocks


def test_thresholds_belong_to_a_build_and_a_recalibration(study, dataset):
    raw = milcore.thresholds(study, save=True)
    fit = fit_for_saving(dataset, study, "logistic")
    save_recalibration(study, fit)
    new_case = replace(cohort_case(study, study.bags["bag"][0]), held_out=None, recalibration=fit)
    assert new_case.risk().zone is None and "another recalibration" in new_case.why_no_zone

    own = milcore.thresholds(study, recalibration="all", save=True)
    assert own.thresholds.given == pytest.approx(fit.methods[LEAD].apply(raw.thresholds.given))
    assert replace(new_case).zones == own.thresholds
    assert cohort_thresholds(study, LEAD).given == pytest.approx(raw.thresholds.given)

    for saved in (raw.saved, own.saved):
        THRESHOLDS.forget(study, saved)
    THRESHOLDS.save(study, replace(own.saved, build="earlier"))
    assert "earlier weights" in replace(new_case).why_no_zone


@pytest.mark.parametrize("choices", [{"validations": ("loco",)}, {"centres": ("Centre A",)}])
def test_only_the_stored_models_risks_for_all_cases_can_be_saved(dataset, choices):
    selected = selected_of(dataset, **choices)
    with pytest.raises(milcore.MilcoreError, match="new case"):
        for_saving(selected, triage_of(selected))


def test_an_external_validation_judges_them_as_they_stand(study, tmp_path):
    saved = milcore.thresholds(study, save=True).saved
    folder = shutil.copytree(study.folder, tmp_path / "elsewhere")
    manifest = json.loads((folder / "study.json").read_bytes())
    manifest |= {"id": "ab12", "earlier_ids": [], "trained_on": study.manifest.id}
    (folder / "study.json").write_text(json.dumps(manifest))
    external = Study(folder)
    external.predictions["probability"] /= 2
    result = milcore.thresholds(external)
    rows = result.series.rows
    assert (result.basis, result.thresholds, result.warnings) == ("fixed", saved.thresholds, [])
    assert (
        result.achieved.counts["rule-out"][1]
        == rows["label"][rows["probability"] < saved.thresholds.rule_out].sum()
    )
    assert "no test of the saved" in milcore.thresholds(external, sensitivity=0.95).warnings[0]


@pytest.mark.parametrize("model_only", [False, True])
def test_they_travel_and_a_model_holds_no_patients_risk(
    tiny_study, tiny_cohort, tmp_path, monkeypatch, model_only
):
    sent = milcore.thresholds(tiny_study, sensitivity=0.95, specificity=0.9, save=True).thresholds
    file = milcore.export_study(tiny_study, tmp_path / "sent.zip", model_only=model_only)
    monkeypatch.setenv("MILCORE_HOME", str(tmp_path / "recipient"))
    received = milcore.import_study(file)
    prediction = milcore.predict(received, tiny_cohort.parent / "images" / "P000_0.png")
    own = prediction.thresholds[LEAD]
    assert prediction.zones == {prediction.lead: own.zone(prediction.probabilities[LEAD])}
    assert (own == sent) != model_only
    assert tiny_study.predictions["probability"].isin(own.given).any() != model_only
    assert 0 <= min(sent.given) - min(own.given) < 0.001 and 0 <= max(own.given) - max(sent.given) < 0.001


@pytest.mark.parametrize(("text", "said"), [("{", "damaged"), ('{"format": 9}', "newer milcore")])
def test_an_unreadable_file_hides_no_risk_and_is_never_overwritten(study, tmp_path, text, said):
    milcore.thresholds(study, save=True)
    (path,) = (tmp_path / "home" / "thresholds").iterdir()
    path.write_text(text)
    assert said in markup.risk_card(cohort_case(study, study.bags["bag"][0]), None)
    with pytest.raises(milcore.MilcoreError, match=said):
        milcore.thresholds(study, save=True)
    assert path.read_text() == text
