import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit, logit

from milcore.analysis.prediction_set import PredictionSet, open_dataset
from milcore.analysis.recalibration import fit_for_saving
from milcore.errors import MilcoreError
from milcore.stats.estimate import UndefinedError
from milcore.study.recalibrations import (
    RAW,
    RECALIBRATIONS,
    choose_recalibration,
    find_recalibration,
    forget_recalibration,
    recalibrations_of,
    save_recalibration,
)
from tests.analysis.studies import made_up_study
from tests.analysis.tables import dataset_of, simulated_table


@pytest.fixture(autouse=True)
def own_home(tmp_path, monkeypatch):
    monkeypatch.setenv("MILCORE_HOME", str(tmp_path))
    (tmp_path / "recalibrations").mkdir()


@pytest.fixture
def study(tmp_path):
    return made_up_study(tmp_path / "source", "vit")


def fitted(study, kind="logistic", **options):
    return fit_for_saving(PredictionSet.from_study(study), study, kind, **options)


def test_they_come_back_by_centre_and_are_found_by_name(study):
    local, general = fitted(study, "isotonic", name="Zürich"), fitted(study)
    for each in (local, fitted(study, "intercept"), general):
        save_recalibration(study, each)
    assert recalibrations_of(study).usable == (general, local)
    assert "300 cases with 100 events from source (cross-validation)" in general.description
    assert [find_recalibration(study, name) for name in ("zürich", "all")] == [local, general]
    assert RECALIBRATIONS.load(RECALIBRATIONS.dump([local]), "export") == [local]
    forget_recalibration(study, general)
    with pytest.raises(MilcoreError, match=r"no saved recalibration 'all'\. It has 'Zürich'"):
        find_recalibration(study, "all")


def test_a_map_is_applied_at_the_stage_where_it_was_fitted(study):
    saved, by_fold = fitted(study), np.array([0.1, 0.7])

    def line(method, risks):
        return expit(saved.methods[method].intercept + saved.methods[method].slope * logit(risks))

    def recalibrated(saved, method, risk):
        return saved.recalibrate(method, np.array([1 - risk, risk]), np.c_[1 - by_fold, by_fold])[0][1]

    middle = expit(logit(by_fold).mean())
    assert recalibrated(saved, "gated", middle) == pytest.approx(line("gated", middle))
    assert recalibrated(saved, "instance-mean", 0.4) == pytest.approx(line("instance-mean", by_fold).mean())
    average_first = recalibrated(replace(saved, averaged=True), "instance-mean", 0.4)
    assert average_first == pytest.approx(line("instance-mean", 0.4))
    assert recalibrated(saved, "abmil", 0.4) == 0.4


def test_only_the_models_that_score_new_cases_can_be_recalibrated_for_them():
    dataset = open_dataset("simulated-ovarian")
    with pytest.raises(UndefinedError, match="score no new case"):
        fit_for_saving(dataset, dataset.study, "intercept", centres=["Centre C"], validation="loco")
    saved = fit_for_saving(dataset, dataset.study, "intercept", centres=["Centre C"])
    rows = dataset.predictions.query("center == 'Centre C' and validation == 'kfold' and method == 'gated'")
    assert (saved.centre, saved.n) == ("Centre C", len(rows))
    assert saved.methods["gated"].apply(rows["probability"]).mean() == pytest.approx(rows["label"].mean())


def test_a_hospitals_fit_is_saved_for_the_source_studys_models(study, tmp_path):
    source = {"id": "feed", "trained_on": study.manifest.id, "validations": ("external",)}
    hospital = made_up_study(tmp_path / "hospital", "vit", draw=1, manifest=source)
    hospital.predictions["validation"] = "external"
    with pytest.raises(UndefinedError, match="Name the hospital"):
        fitted(hospital)
    save_recalibration(hospital, fitted(hospital, name="Leuven"))
    saved = find_recalibration(study, "Leuven")
    assert (saved.source, saved.averaged) == ("hospital (external validation)", True)
    assert recalibrations_of(hospital).usable == (saved,)


def test_one_for_earlier_weights_is_listed_and_never_applied(study):
    earlier = replace(fitted(study), build="earlier")
    save_recalibration(study, earlier)
    with pytest.raises(MilcoreError, match="earlier weights"):
        find_recalibration(study, "all")
    save_recalibration(study, present := fitted(study, "intercept"))
    found = recalibrations_of(study)
    assert (found.usable, found.outdated) == ((present,), (earlier,))


def write_format_1(study, home, centre):
    line = {"gated": {"kind": "intercept", "intercept": 1.0, "slope": 1.0, "raw": [], "mended": []}}
    entry = {"centre": centre, "kind": "intercept", "n": 90, "events": 30, "saved": "2026-01-01"}
    path = home / "recalibrations" / f"{study.manifest.id}.json"
    path.write_text(json.dumps({"format": 1, "recalibrations": [entry | {"methods": line}]}))


def test_format_1_applies_only_when_chosen_and_says_that_its_source_is_unknown(study, tmp_path):
    write_format_1(study, tmp_path, "")
    save_recalibration(study, fitted(study, name="C"))
    unasked = choose_recalibration(study, None)
    assert unasked.recalibration is None and "only if chosen" in unasked.notes[0]
    old = choose_recalibration(study, "all").recalibration
    assert old.methods["gated"].apply([0.5]) == pytest.approx(expit(1))
    assert "source is unknown" in old.description
    as_first_written = (
        "Intercept update recalibration for all centres, fitted to 90 cases with 30 events and saved on "
        "2026-01-01."
    )
    assert choose_recalibration(study, None, as_first_written).recalibration == old


def test_a_case_gets_what_is_asked_then_what_it_was_saved_with_then_the_one_for_all_centres(study):
    general, local = fitted(study), fitted(study, name="C")
    save_recalibration(study, local)
    assert choose_recalibration(study, None).recalibration is None
    save_recalibration(study, general)
    for asked, saved_with, expected in [
        (None, None, general),
        ("c", None, local),
        (RAW, local.description, None),
        ("all", local.description, general),
        (None, local.description, local),
        (None, RAW, None),
    ]:
        choice = choose_recalibration(study, asked, saved_with)
        assert (choice.recalibration, choice.warnings) == (expected, ())
    forget_recalibration(study, local)
    lost = choose_recalibration(study, None, local.description)
    assert lost.recalibration is None and local.description in lost.warnings[0]


def test_a_validations_own_fit_is_not_displaced_by_its_sources(study, tmp_path):
    hospital = made_up_study(
        tmp_path / "hospital", "vit", manifest={"id": "feed", "trained_on": study.manifest.id}
    )
    save_recalibration(study, general := fitted(study))
    assert choose_recalibration(hospital, None).recalibration is None
    write_format_1(hospital, tmp_path, "")
    assert find_recalibration(hospital, "all").n == 90
    save_recalibration(hospital, newer := fitted(study, "intercept"))
    assert find_recalibration(hospital, "all") == newer
    forget_recalibration(hospital, newer)
    assert recalibrations_of(study).usable == (general,)


def test_a_handful_of_cases_cannot_be_saved(study):
    table = dataset_of(simulated_table(15).drop(columns="probability_b").assign(method="gated"))
    with pytest.raises(UndefinedError, match="at least 10 cases of each"):
        fit_for_saving(table, study, "intercept", name="Here")


@pytest.mark.parametrize(("content", "message"), [("{", "damaged"), ('{"format": 4}', "newer milcore")])
def test_an_unreadable_file_is_reported_and_kept(study, tmp_path, content, message):
    path = tmp_path / "recalibrations" / f"{study.manifest.id}.json"
    path.write_text(content)
    found = recalibrations_of(study)
    assert found.usable == ()
    assert message in found.problems[0]
    assert message in choose_recalibration(study, None).warnings[0]
    with pytest.raises(MilcoreError, match=message):
        save_recalibration(study, fitted(study))
    assert path.read_text() == content
