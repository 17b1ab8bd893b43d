import json
import shlex
import shutil

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import milcore
from milcore import doors
from milcore.cohort import ImportChoices, cohort_for, cohort_to_validate, read_cohort
from milcore.cohort.labels import known_positives, usual_order, usual_worries
from milcore.cohort.predictions.reading import read_predictions
from milcore.errors import MilcoreError
from milcore.mil.clinical.columns import candidates, understand
from milcore.mil.recipe import load_recipe
from milcore.mil.splits import make_splits
from milcore.outcome import CLASS, Outcome
from milcore.pipelines.jobs.job import training_job
from milcore.tables.classes import read_class, write_class
from milcore.tables.dictionary import Entry
from tests.cohort.files import write_scans
from tests.running import milcore_command
from tests.tiny import write_cohort

THREE = ("benign", "borderline", "malignant")
KINDS = ["normal", "cyst", "Fibroma", "carcinoma, ductal", "HER2+", "unclear"]
GROUPED = 'normal,benign=cyst+fibroma,malignant="carcinoma, ductal"+HER2+'


def table_of(folder, labels, patients=None, **columns):
    """A row and a scan for each label, each of a patient of its own by default."""
    names = [f"{number}.png" for number in range(len(labels))]
    write_scans(folder, *names)
    patients = patients or [f"P{number}" for number in range(len(labels))]
    table = pd.DataFrame({"patient": patients, "label": labels, "image": names, **columns})
    table.to_csv(folder / "cohort.csv", index=False)
    return folder / "cohort.csv"


def test_a_table_trains_on_three_classes(three_class_study):
    outcome, predictions = three_class_study.manifest.outcome, three_class_study.predictions
    assert (outcome.classes, outcome.positive) == (THREE, THREE[1:])
    assert three_class_study.bags[CLASS].value_counts().to_dict() == dict.fromkeys(THREE, 12)
    assert predictions["label"].tolist() == (predictions[CLASS] != "benign").tolist()
    np.testing.assert_allclose(predictions[outcome.risk_columns].sum(axis=1), 1, atol=1e-5)
    assert candidates(predictions.drop_duplicates("id")) == ["age"]


@given(st.lists(st.text('ab ,+="()<>', min_size=1).map(str.strip).filter(bool), min_size=2, max_size=4))
def test_any_names_and_labels_can_be_written_in_a_list_of_classes(texts):
    name, *labels = texts
    listed = ImportChoices(classes=f"{write_class(name, labels)},{write_class(name, [name])}").classes
    assert [read_class(entry) for entry in listed] == [
        ("" if labels == [name] else name, labels),
        ("", [name]),
    ]


@pytest.mark.parametrize(
    ("entry", "read"),
    [
        ("ER+/PR+", ("", ["ER+/PR+"])),
        ("grade>=2", ("", ["grade>=2"])),
        ("high=2++3+", ("high", ["2+", "3+"])),
    ],
)
def test_the_signs_of_usual_labels_need_no_quotes(entry, read):
    assert read_class(entry) == read


def test_labels_are_kept_grouped_named_and_ordered(tmp_path):
    table = table_of(tmp_path, KINDS, **{CLASS: list("uvwxyz")})
    cohort = read_cohort(table, classes=GROUPED, positive="malignant")
    assert cohort.classes == Outcome(("normal", "benign", "malignant"), ("malignant",))
    assert cohort.bags[CLASS].tolist() == ["normal", "benign", "benign", "malignant", "malignant"]
    assert (cohort.bags["label"].tolist(), cohort.label_names) == (
        [0, 0, 0, 1, 1],
        ("normal or benign", "malignant"),
    )
    assert [(step.reason, step.patients) for step in cohort.flow.exclusions] == [
        ("Outcome in none of the classes", 1)
    ]
    assert cohort.bags[f"{CLASS} (table)"].tolist() == list("uvwxy")
    with pytest.raises(MilcoreError, match="has no column"):
        understand(cohort.bags, [CLASS])

    by_name = {"normal": "normal", "benign": ["cyst", "fibroma"], "malignant": KINDS[3:5]}
    recipe = load_recipe("fast", {"classes": by_name, "negative": "normal,cyst"})
    pd.testing.assert_frame_equal(cohort_for(table, recipe).bags, cohort.bags)
    job = training_job("grouped", cohort, {"grouped": recipe})
    assert job.cohort().classes == cohort.classes
    pd.testing.assert_frame_equal(job.cohort().bags, cohort.bags)
    shutil.rmtree(job.folder)


def test_two_classes_are_negative_and_positive(tmp_path):
    table = table_of(tmp_path, KINDS)
    listed, sided = (
        read_cohort(table, classes="cyst,HER2+"),
        read_cohort(table, negative="cyst", positive="HER2+"),
    )
    assert (listed.classes, listed.label_names, listed.flow) == (None, sided.label_names, sided.flow)
    pd.testing.assert_frame_equal(listed.bags, sided.bags)
    recipe = load_recipe("fast", {"classes": "low=cyst+normal,high=HER2+"})
    other = table_of(tmp_path, ["high", "cyst"])
    assert cohort_to_validate(other, recipe, ImportChoices(), Outcome.of(["low", "high"])).bags[
        "label"
    ].tolist() == [1, 0]


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({}, 'list the classes.*\'normal,"carcinoma, ductal",cyst,'),
        ({"classes": "normal,cist,fibroma"}, "never says 'cist'"),
        ({"classes": "normal,cyst,both=cyst+fibroma"}, "'cyst' is in the list of classes twice"),
        ({"classes": "normal"}, "2 to 12 classes, not 1"),
        ({"classes": list("abcdefghijklm")}, "2 to 12 classes, not 13"),
        ({"classes": GROUPED, "positive": "cancer"}, "no class 'cancer'"),
        ({"classes": GROUPED, "positive": "malignant", "negative": "normal"}, "either positive or negative"),
        ({"classes": GROUPED, "positive_name": "ill"}, "Name those instead"),
        ({"classes": "normal,cyst", "positive": "normal"}, "List 'normal' last"),
    ],
)
def test_a_list_that_makes_no_outcome_is_refused(tmp_path, choices, message):
    with pytest.raises(MilcoreError, match=message):
        read_cohort(table_of(tmp_path, KINDS), **choices)


def test_a_bag_has_one_class_even_on_one_side(tmp_path):
    table = table_of(tmp_path, ["benign", "borderline", "borderline", "malignant", "benign"], list("AABBC"))
    with pytest.raises(MilcoreError, match=r"(?s)'A' has conflicting labels.*'B' has conflicting labels"):
        read_cohort(table, classes=THREE)
    with pytest.raises(MilcoreError, match="rows 4 and 5: 'B' has images of 'borderline' and 'malignant'"):
        read_cohort(table, classes=THREE, any_positive=True)
    cohort = read_cohort(table, classes=THREE, positive="malignant", any_positive=True)
    assert cohort.bags[CLASS].tolist() == ["borderline", "malignant", "benign"]


def test_each_eye_has_its_own_class(tmp_path):
    write_scans(tmp_path, *(f"{patient}_{eye}.png" for patient in "AB" for eye in ("OD", "OS")))
    rows = [
        "patient,outcome_OD,outcome_OS,image_OD,image_OS",
        "A,dry,wet,A_OD.png,A_OS.png",
        "B,normal,dry,B_OD.png,B_OS.png",
    ]
    (tmp_path / "eyes.csv").write_text("\n".join(rows))
    cohort = read_cohort(tmp_path / "eyes.csv", classes="normal,dry,wet")
    assert cohort.bags[CLASS].tolist() == ["dry", "wet", "normal", "dry"]


@pytest.mark.parametrize(
    ("labels", "positive"),
    [
        (["no atresia", "atresia"], ["atresia"]),
        (["COVID", "Non-COVID"], ["COVID"]),
        (["normal", "not normal"], ["not normal"]),
        (["no atresia", "cyst"], None),
    ],
)
def test_a_finding_is_positive_beside_its_denial(labels, positive):
    assert known_positives(labels) == positive


@pytest.mark.parametrize(
    ("order", "worries"),
    [
        ("normal benign cyst malignant", "cyst malignant"),
        ("none mild severe", "mild severe"),
        ("- + ++", "+ ++"),
        ("0 1 2", "1 2"),
        ("1 2 10", ""),
        ("A B C", ""),
        ("B N M", "M"),
        ("dermoid endometrioma sarcoma", ""),
    ],
)
def test_an_order_and_the_classes_to_worry_about_are_proposed_by_convention_alone(order, worries):
    assert usual_order(reversed(order.split()), Entry()) == order.split()
    assert usual_worries(order.split()) == worries.split()


def test_codes_are_ordered_by_their_names_and_a_minus_beside_a_plus_is_a_class(tmp_path):
    assert usual_order("123", Entry(values={"1": "malignant", "2": "cyst", "3": "normal"})) == list("321")
    cohort = read_cohort(table_of(tmp_path, ["-", "++", "+", "-"]), classes="-,+,++")
    assert cohort.class_counts == {"-": 2, "+": 1, "++": 1}


def test_a_rare_class_is_refused_with_a_grouping_that_works(tmp_path):
    table = table_of(tmp_path, ["normal", "cyst", "fibroma", "HER2+"] * 3 + ["carcinoma, ductal"])
    doors.enter("cli")
    recipe = load_recipe(
        "fast", {"classes": 'normal,benign=cyst+fibroma,"carcinoma, ductal",HER2+', "folds": 3}
    )
    cohort = cohort_for(table, recipe)
    with pytest.raises(
        MilcoreError, match="'carcinoma, ductal' has 1 patient, too few for 3 folds"
    ) as refusal:
        make_splits(cohort.bags, recipe, cohort.classes)
    recipe = recipe.changed({"classes": shlex.split(str(refusal.value).split("`")[1])[1]})
    cohort = cohort_for(table, recipe)
    assert cohort.class_counts == {"normal": 3, "benign": 6, "carcinoma, ductal or HER2+": 4}
    assert len(make_splits(cohort.bags, recipe, cohort.classes)) == 3


def test_check_counts_the_classes_and_saves_a_table_that_reads_back(tmp_path, capsys):
    table, saved = table_of(tmp_path, KINDS * 2), tmp_path / "clean.csv"
    classes = GROUPED.replace("benign", "unknown")
    arguments = ["check", str(table), "--classes", classes, "--folds", "2", "--save", str(saved), "--json"]
    _, out, err = milcore_command(capsys, *arguments)
    assert json.loads(out)["classes"] == {"normal": 2, "unknown": 4, "malignant": 4}
    _, listed = shlex.split(err.split("Train on it with")[1])
    again, first = read_cohort(saved, classes=listed), read_cohort(table, classes=classes)
    assert (again.classes, again.bags[CLASS].tolist()) == (first.classes, first.bags[CLASS].tolist())


def test_another_cohort_is_grouped_as_the_study_was(tmp_path):
    recipe = load_recipe("fast", {"classes": GROUPED})
    outcome = Outcome.of(["normal", "benign", "malignant"], ["malignant"])

    def read(labels, **choices):
        return cohort_to_validate(table_of(tmp_path, labels), recipe, ImportChoices(**choices), outcome)

    cohort = read(["FIBROMA", "benign", "HER2+", ""])
    assert (cohort.classes, cohort.bags[CLASS].tolist()) == (outcome, ["benign", "benign", "malignant"])
    with pytest.raises(MilcoreError, match="the study has no class 'sarcoma'"):
        read(["cyst", "sarcoma"])
    assert read(["cyst", "sarcoma", "x"], classes="malignant=sarcoma,cyst").bags["label"].tolist() == [0, 1]
    with pytest.raises(MilcoreError, match="the study has no class 'rare'"):
        read(["cyst", "sarcoma"], classes="cyst,rare=sarcoma")


@pytest.mark.parametrize("kept", [["benign", "malignant"], ["borderline", "malignant"]])
def test_an_exported_model_is_validated_where_a_class_or_a_side_is_absent(three_class_study, tmp_path, kept):
    table = write_cohort(tmp_path, patients=6, seed=1, prefix="Q", classes=3)
    rows = pd.read_csv(table)
    rows[rows["label"].isin(kept)].to_csv(table, index=False)
    file = milcore.export_study(three_class_study, tmp_path / "model.zip", model_only="benign" in kept)
    model = milcore.import_study(file, name="received-three")
    external = milcore.validate(model, table, tmp_path / "external")
    shutil.rmtree(model.folder)
    outcome = three_class_study.manifest.outcome
    assert (external.manifest.outcome, sorted(set(external.bags[CLASS]))) == (outcome, kept)
    assert any(warning.startswith("No case is") for warning in external.warnings)
    read = read_predictions(external.folder / "predictions.csv")
    assert read.attrs["outcome"] == outcome
    columns = ["label", "probability", *outcome.risk_columns]
    np.testing.assert_allclose(read[columns], external.predictions[columns], atol=1e-5)


def test_an_export_whose_risks_do_not_add_up_is_not_imported(three_class_study, tmp_path):
    folder = shutil.copytree(three_class_study.folder, tmp_path / "altered")
    table = pd.read_csv(folder / "predictions.csv")
    table.assign(probability_benign=0.9).to_csv(folder / "predictions.csv", index=False)
    with pytest.raises(MilcoreError, match="risks do not add up to 1"):
        milcore.import_study(milcore.export_study(folder, tmp_path / "altered.zip"), name="altered")


def predictions(header, *rows, **choices):
    rows = rows or ("normal,.5,.3,.2", "viral,.2,.7,.1", "bacterial,.33,.33,.33")
    return read_predictions("risks.csv", "\n".join([header, *rows]).encode(), **choices)


@pytest.mark.parametrize(
    "spelling", ["probability_{}", "{}", "P({})", "{}_prob", "y_pred.{}", "Diagnosis {}"]
)
def test_a_risk_for_each_class_is_read_however_it_is_headed(spelling):
    read = predictions(",".join(["label", *map(spelling.format, ["Normal", "viral", "bacterial"])]))
    assert read.attrs["outcome"] == Outcome.of(["normal", "viral", "bacterial"])
    assert (read[CLASS].tolist(), read["label"].tolist()) == (["normal", "viral", "bacterial"], [0, 1, 1])
    np.testing.assert_allclose(read["probability"], [0.5, 0.8, 2 / 3])
    np.testing.assert_allclose(read["probability_viral"], [0.3, 0.7, 1 / 3])


def test_a_cancer_that_comes_first_is_still_the_class_to_worry_about():
    rows = ["cancer,.5,.3,.2", "cyst,.2,.7,.1", "teratoma,.1,.1,.8"]
    assert predictions("label,cancer,cyst,teratoma", *rows).attrs["outcome"].positive == ("cancer",)


def test_risks_are_grouped_or_left_out_with_their_classes():
    header = "label,p_normal,p_viral,p_bacterial"
    grouped = predictions(header, classes="normal,ill=viral+bacterial")
    assert (grouped.attrs["label_names"], CLASS in grouped) == (("normal", "ill"), False)
    np.testing.assert_allclose(grouped["probability"], [0.5, 0.8, 2 / 3])
    np.testing.assert_allclose(
        predictions(header, classes="bacterial,viral")["probability"], [0.7 / 0.8, 0.5]
    )
    np.testing.assert_allclose(predictions(header, positive="viral")["probability"], [0.3, 0.7, 1 / 3])


def test_each_method_may_have_its_own_risks_and_a_table_keeps_its_view():
    header = "y_true,vit0,vit1,vit2,cnn0,cnn1,cnn2,probability,threshold"
    rows = ["0,.5,.3,.2,.8,.1,.1,.2,.4", "1,.2,.7,.1,.1,.6,.3,.1,.4", "2,.1,.1,.8,.2,.2,.6,.8,.4"]
    read = predictions(header, *rows)
    assert (read["method"].unique().tolist(), read.attrs["outcome"].positive) == (["vit", "cnn"], ("2",))
    np.testing.assert_allclose(read["probability"], [0.2, 0.1, 0.8, 0.1, 0.3, 0.6])
    assert "threshold" in read
    assert "threshold" not in predictions(header, *rows, positive="1,2")


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("viral,.21,.70,.12", "row 5: the risks in .* add up to 1.03"),
        ("viral,.2,high,.1", "row 5, column 'p_viral': 'high' is not a number"),
        ("fungal,.2,.7,.1", "row 5, column 'label': no column holds the risk of 'fungal'"),
    ],
)
def test_a_faulty_row_of_risks_is_named(row, message):
    rows = ["normal,.5,.3,.2", "viral,.2,.7,.1", "bacterial,.33,.33,.33", row]
    with pytest.raises(MilcoreError, match=message):
        predictions("label,p_normal,p_viral,p_bacterial", *rows)


@pytest.mark.parametrize("spelling", ["probability_{}", "{} (%)"])
def test_risks_that_add_up_to_100_are_percentages(spelling):
    header = ",".join(["label", *map(spelling.format, ["normal", "viral", "bacterial"])])
    rows = ["normal,99,1,0", "viral,20,70.5,9.5", "bacterial,33.3,33.3,33.3"]
    np.testing.assert_allclose(predictions(header, *rows)["probability_viral"], [0.01, 0.705, 1 / 3])
    assert predictions(header, *rows[:2]).attrs["outcome"].classes == ("normal", "viral", "bacterial")


@pytest.mark.parametrize(
    ("classes", "cells", "message"),
    [
        (("normal", "benign", "malignant"), ".9,.3,.2", r"add up to 1\.4, not 1"),
        (("normal", "benign", "malignant"), "2.1,-.3,4", "If they are logits"),
        (("benign", "malignant"), ".7,.2", "'probability_benign' is the probability of the negative"),
    ],
)
def test_scores_of_the_classes_that_do_not_add_up_are_not_taken_for_methods(classes, cells, message):
    header = ",".join(["label", *(f"probability_{name}" for name in classes)])
    with pytest.raises(MilcoreError, match=message):
        predictions(header, *(f"{name},{cells}" for name in ("normal", "benign", "malignant")))


def test_one_risk_cannot_serve_three_classes():
    with pytest.raises(MilcoreError, match="a column of risks for each class, such as 'probability_a'"):
        predictions("label,probability", "a,.1", "b,.2", "c,.3", classes="a,b,c")
