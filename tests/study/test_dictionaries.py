"""A data dictionary from a cohort's files to a study's pages, its edits and its exports."""

import io
import json
import shutil
import zipfile

import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import milcore
from milcore.analysis.card import current_card
from milcore.analysis.carrying_over import applicable
from milcore.analysis.characteristics import characteristics
from milcore.analysis.comparators import existing_score, score_columns
from milcore.analysis.prediction_set import PredictionSet
from milcore.analysis.sections.added_value import comparisons
from milcore.analysis.sections.clinical_variables import odds_ratios
from milcore.analysis.sections.groups import subgroups
from milcore.analysis.selection import Selection
from milcore.cases.case import cohort_case
from milcore.cases.worklist import Worklist
from milcore.cohort import PredictionChoices, read_cohort
from milcore.errors import MilcoreError
from milcore.home.exporting import prepare_export
from milcore.home.housekeeping import rename_study
from milcore.mil.recipe import Recipe
from milcore.pipelines.jobs.job import training_job
from milcore.pipelines.training.covariates import read_covariates
from milcore.study import Study
from milcore.study.dictionaries import save_edits
from milcore.tables.dictionary import Entry
from milcore.ui.studies.dictionary import edited_entry
from tests.analysis.tables import selected_of, simulated_table, table_in
from tests.running import milcore_command, milcore_json
from tests.tiny import write_cohort

DICTIONARY = """\
name,label,unit,values,role
label,Outcome,,0 = intact | 1 = perforated,
age,Age at scan,years,,
v2,Sex,,1 = female | 2 = male,
histology,Histology,,,known only afterwards
code,Ward code,,,identifier
severity,Severity,,,
"""
SETTINGS = {"covariates": "age,v2", "comparators": "max(severity)", "methods": "instance-mean"}


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    table = write_cohort(tmp_path_factory.mktemp("worded"), patients=24)
    rows = pd.read_csv(table)
    number, ill = rows["age"] - 40, (rows["label"] == "malignant").astype(int)
    rows = rows.drop(columns="image_label").assign(label=ill, v2=number // 2 % 2 + 1, code=number % 5)
    rows.assign(histology=ill.map({0: "a", 1: "b"}), severity=rows.index % 3 + ill).to_csv(table, index=False)
    table.with_name("dictionary.csv").write_text(DICTIONARY)
    return table


@pytest.fixture(scope="module")
def choices(table):
    return {"dictionary": table.with_name("dictionary.csv"), "image_label": "severity"}


@pytest.fixture(scope="module")
def trained(table, choices, tiny_settings):
    settings = tiny_settings | SETTINGS | {"validation": "kfold"}
    return milcore.train(table, table.parent / "study", settings=settings, choices=choices)


@pytest.fixture
def study(trained, tmp_path, monkeypatch):
    monkeypatch.setenv("MILCORE_HOME", str(tmp_path))
    return Study(shutil.copytree(trained.folder, tmp_path / "studies" / "worded"))


def test_labels_change_nothing_that_is_trained_on(table, choices):
    worded, bare = read_cohort(table, choices), read_cohort(table, image_label="severity")
    recipe = Recipe(covariates=("age", "v2"))
    assert worded.bags.equals(bare.bags.drop(columns="code"))
    assert worded.images.equals(bare.images)
    assert read_covariates(worded, recipe).identity == read_covariates(bare, recipe).identity
    assert worded.label_names == ("intact", "perforated")


@pytest.mark.parametrize("key", ["covariates", "comparators"])
def test_what_is_known_only_afterwards_is_refused(table, choices, tiny_settings, capsys, key):
    options = [
        "--out",
        table.parent / key,
        "--dictionary",
        choices["dictionary"],
        "--set",
        f"{key}=histology",
    ]
    code, _, err = milcore_command(capsys, "train", table, *options, settings=tiny_settings)
    assert code and "'histology' is known only afterwards" in " ".join(err.split())


def test_a_job_keeps_the_dictionary(table, choices, study):
    cohort = read_cohort(table, choices)
    job = training_job("job", cohort, {"job": Recipe()})
    assert read_cohort(job.table, job.plan().choices).dictionary == cohort.dictionary


def test_another_tables_dictionary_and_a_lost_role_are_noticed(table, tmp_path):
    (path := tmp_path / "d.csv").write_text("name,role\nhistolgy,afterwards\n")
    with pytest.raises(MilcoreError, match="has none of those columns"):
        read_cohort(table, dictionary=path)
    path.write_text("name,label,role\nage,Age,\nhistolgy,,afterwards\n")
    assert "'histolgy' is known only afterwards" in " ".join(read_cohort(table, dictionary=path).notes)


def test_sections_cases_and_the_card_use_it(study):
    dataset = PredictionSet.from_study(study)
    selected = selected_of(dataset)
    by_sex = table_in(subgroups(selected_of(dataset, splits=("v2",))), "subgroups")
    assert by_sex.frame["Group"].tolist()[:2] == ["female", "male"]
    assert selected.splits == ("age", "v2")
    rows = set(characteristics(dataset, selected.cases).frame["Characteristic"])
    assert {"Age at scan (years): median (quartiles)", "Sex: female"} <= rows
    terms = odds_ratios(study.clinical, study.bags)["Term"].tolist()
    assert terms[:2] == ["Age at scan, for each 1 year", "Sex: male against female"]
    case = cohort_case(study, "P002")
    assert case.description.endswith("Age at scan: 42 years · Sex: male")
    assert list(case.details[0]) == ["Severity"]
    assert len(Worklist(study, "kfold", study.lead).select(Selection(search="female"))) == 12
    assert "- Sex. Number: 1 = female, 2 = male" in study.card
    assert study.clinical.named({"Sex": "male"}) == {"v2": "2"}
    assert "histology" not in score_columns(dataset)


@pytest.mark.parametrize("how", ["max", "mean"])
def test_a_column_of_images_compares_by_its_mean_or_maximum(study, table, capsys, how):
    rows = pd.read_csv(table).groupby("patient")
    expected = roc_auc_score(rows["label"].first(), rows["severity"].agg(how))
    name = f"{how}(severity)"
    printed = milcore_json(capsys, "evaluate", study.folder, "--comparator", name, "--resamples", 5)
    (score,) = printed["comparators"]
    assert (score["method"], score["metrics"]["auroc"]["estimate"]) == (name, pytest.approx(expected))
    with pytest.raises(MilcoreError, match=r"Compare with 'max\(severity\)'"):
        existing_score(PredictionSet.from_study(study), "severity")


def test_edits_leave_the_folder_alone_and_follow_a_rename_and_an_export(study, tmp_path, monkeypatch):
    before = {path: path.read_bytes() for path in study.folder.rglob("*") if path.is_file()}
    save_edits(study.manifest, {"age": Entry(label="Age_*", role="afterwards")})
    assert before == {path: path.read_bytes() for path in study.folder.rglob("*") if path.is_file()}
    renamed = Study(rename_study(study.folder, "other"))
    assert renamed.dictionary["age"].title == "Age_*"
    assert "use Age\\_\\* and Sex." in current_card(renamed)
    assert "known only afterwards" in renamed.warnings[-1]

    with zipfile.ZipFile(io.BytesIO(prepare_export(renamed, model_only=True).zipped())) as model:
        assert set(json.loads(model.read("study/dictionary.json"))["entries"]) == {"age", "v2"}
    file = milcore.export_study(renamed, tmp_path / "whole.zip")
    monkeypatch.setenv("MILCORE_HOME", str(tmp_path / "elsewhere"))
    assert milcore.import_study(file).dictionary == renamed.dictionary


def test_a_dictionary_for_one_report_is_not_saved(study, tmp_path):
    (path := tmp_path / "d.csv").write_text("name,label\nAGE,Alter\n")
    dataset = PredictionSet.from_study(study, choices=PredictionChoices(dictionary=path))
    assert dataset.study.clinical.titles == ["Alter (years)", "Sex"]
    assert Study(study.folder).dictionary["age"].label == "Age at scan"


@pytest.mark.parametrize("labels", [("Risk", "Risk"), ("probability", "B")])
def test_scores_stay_apart_and_keep_their_address_whatever_their_labels(labels, tmp_path):
    rows = simulated_table(60).drop(columns="probability_b")
    rows = rows.assign(a=rows.index % 5, b=rows.index % 4 + rows["label"])
    (path := tmp_path / "d.csv").write_text("name,label\na,{}\nb,{}\n".format(*labels))
    dataset = PredictionSet.from_frame(rows, choices=PredictionChoices(dictionary=path))
    selected = selected_of(dataset, scores=("a", "b"), lead="b")
    assert len({series.method for series in selected.series}) == 3
    assert selected.lead == selected.scores[1].title
    assert applicable(selected.selection, dataset) == (selected.selection, [])
    assert "a" in comparisons(selected)[0].document()["measures"]


def test_an_old_studys_sex_is_not_yes_against_no(study):
    models = study.manifest.clinical
    stored = models.variables[1].model_copy(
        update={"name": "gender", "kind": "category", "levels": ("no", "yes")}
    )
    models = models.model_copy(update={"variables": (stored,)})
    study.manifest = study.manifest.model_copy(update={"clinical": models})
    study.bags["gender"] = ["0", "1"] * 12
    assert study.clinical.variables[0].read("1").fact == "Gender: 1"


def test_the_editor_refuses_names_that_it_cannot_read():
    row = {"Label": "Sex", "Unit": None, "Names for values": "1 = f | 2 = m", "Known only afterwards": False}
    assert edited_entry("v2", row, Entry(role="afterwards")) == Entry(
        label="Sex", values={"1": "f", "2": "m"}
    )
    with pytest.raises(MilcoreError, match="Nothing was saved"):
        edited_entry("v2", row | {"Names for values": "female, male"}, Entry())


def test_a_new_cases_value_may_be_given_by_its_name(study, table):
    image = next((table.parent / "images").iterdir())
    named, coded = (milcore.predict(study, image, values={"Sex": sex}) for sex in ("male", 2))
    assert named.probabilities == coded.probabilities
    assert named.values[1].status == "ok"
