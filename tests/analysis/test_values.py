"""Every user of a column gets the same values from it, however the table spells them."""

import json

import numpy as np
import openpyxl
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from typer.testing import CliRunner

from milcore.analysis.characteristics import characteristics
from milcore.analysis.comparators import existing_score, score_series
from milcore.analysis.grouping import groups_of, parse_cut_points
from milcore.analysis.prediction_set import PredictionSet
from milcore.analysis.selection import Selection
from milcore.analysis.series import split_series
from milcore.api.evaluation import with_subgroups
from milcore.cli import commands
from milcore.cohort import ImportChoices
from milcore.cohort.importing import import_from
from milcore.errors import MilcoreError
from milcore.mil.clinical.columns import understand
from milcore.mil.clinical.variable import Variable
from milcore.mil.recipe import load_recipe
from milcore.pipelines.training.covariates import read_covariates


@pytest.fixture
def clinical(shared):
    return shared / "reference" / "clinical"


def scored(dataset, name):
    score = existing_score(dataset, name)
    rows = score_series(split_series(dataset.predictions)[0], score).rows
    return score, rows, roc_auc_score(rows["label"], rows["probability"])


@pytest.mark.parametrize(
    ("file", "name", "n", "auroc", "said"),
    [
        ("excel_percent_heading.xlsx", "ADNEX risk (%)", 60, 0.910, "in per cent"),
        ("lab_thousands_dot_limit.csv", "ca125", 60, 0.909, "'<50'"),
        ("castor_codes.csv", "ca125", 54, 0.929, "'-95'"),
        ("code_888.csv", "age", 56, 0.907, "'888'"),
        ("code_9.csv", "orads", 55, 0.895, "off the scale"),
        ("spss_end_labels.sav", "suspicion", 60, 0.900, "1 = certainly benign < 2"),
        ("spss_ordinal_labels.sav", "colour_score", 60, 0.883, "1 = No flow < 2 = Minimal flow"),
        ("excel_decimal_dates.xlsx", "size_cm", 54, None, "6 cells ('2024-08-05', '2024-02-08'"),
        ("lab_unit_flags.csv", "ca125", 60, 0.909, "U/mL"),
        ("bands_few.csv", "nodes", 60, 0.900, "3 < >3"),
        ("redcap_missing_labels.csv", "ascites", 52, 0.788, "Not asked (NASK)"),
        ("redcap_checkbox.csv", "Findings (choice=Ascites)", 60, 0.817, "from Checked"),
        ("tirads_tr.csv", "tirads", 60, 0.900, "from TR4"),
        ("bands_dutch_dec.csv", "size", 60, 0.883, "<2,5 < 2,5-5"),
        ("plus_minus.csv", "ascites", 60, 0.817, "from +"),
    ],
)
def test_a_reference_table_gives_its_known_result(clinical, file, name, n, auroc, said):
    score, rows, found = scored(PredictionSet.from_table(clinical / file), name)
    assert len(rows) == n
    assert auroc is None or found == pytest.approx(auroc, abs=6e-4)
    assert said in score.reading()
    if score.is_risk:
        assert ((rows["probability"] - rows["label"]) ** 2).mean() == pytest.approx(0.135, abs=6e-4)


@pytest.mark.parametrize(
    ("file", "name", "cause"),
    [
        ("excel_ranges_dates.xlsx", "locules", "Excel turns ranges such as '2-5' and '6-10' into dates"),
        ("size_some_cm.csv", "size_mm", "mixes 'mm' and 'cm'"),
    ],
)
def test_an_ambiguous_reference_table_is_refused(clinical, file, name, cause):
    with pytest.raises(MilcoreError, match=cause):
        existing_score(PredictionSet.from_table(clinical / file), name)


def test_the_reference_cohort_is_audited_and_trained_on_as_meant(clinical):
    imported = import_from(clinical / "cohort_clinical.csv", ImportChoices(images=clinical / "img"))
    said = {problem.kind: problem.message for problem in imported.problems}
    assert "mixes 'mm' and 'cm'" in said["ambiguous-column"] and "missing-value-code" in said
    bags = imported.cohort.bags
    castor, dots, meno, flow = understand(bags, ["ca125_castor", "ca125_dots", "meno", "flow"])
    assert [np.isnan(v.numbers(bags[v.name])).sum() for v in (castor, meno, flow)] == [6, 6, 0]
    assert dots.numbers(bags["ca125_dots"])[1] == 1350
    with pytest.raises(MilcoreError, match="mixes 'mm' and 'cm'"):
        read_covariates(imported.cohort, load_recipe("fast", {"covariates": "meno,size_mm"}))


def test_the_commands_take_names_with_an_equals_sign_and_ages_over_89(clinical, tmp_path):
    table, name = str(clinical / "redcap_checkbox.csv"), "Findings (choice=Ascites)"
    ran = CliRunner().invoke(
        commands, ["evaluate", table, "--resamples", "5", "--comparator", name, "--json"]
    )
    assert json.loads(ran.stdout)["comparators"][0]["n"] == 60
    dataset = PredictionSet.from_table(clinical / "age_over_89.csv")
    ((name, cuts),) = with_subgroups(Selection(), dataset, {"Age=55": ()}).cuts
    assert groups_of(dataset, name, cuts).value_counts().to_dict() == {"under 55": 34, "55 or more": 26}
    settings = {"covariates": "a=b,c (d=e, f)", "order.a": "b=low,high", "cutoffs.c (d=e, f)": "<=2"}
    recipe = load_recipe("fast", settings)
    assert (recipe.order, recipe.cutoffs) == ({"a=b": ("low", "high")}, {"c (d=e, f)": "<=2"})


def table_with(**columns):
    size = len(next(iter(columns.values())))
    frame = pd.DataFrame({"label": np.arange(size) % 2, "probability": np.linspace(0.1, 0.9, size)} | columns)
    return PredictionSet.from_frame(frame)


@pytest.mark.parametrize(
    ("option", "positive", "auroc"),
    [
        ("karnofsky<=70", {50, 60, 70}, 1),
        ("karnofsky<70", {50, 60}, 1),
        ("karnofsky=lower", {50, 60, 70}, 1),
        ("karnofsky=90", {90, 100}, 0),
        ("karnofsky>90", {100}, 0),
    ],
)
def test_a_scores_direction_is_stated_and_never_guessed(option, positive, auroc):
    _, rows, found = scored(table_with(karnofsky=[100, 50, 90, 60, 80, 70]), option)
    assert set(rows["karnofsky"][rows["probability"] >= rows["threshold"]].astype(int)) == positive
    assert found == auroc


def test_fractions_under_a_heading_in_per_cent_are_refused():
    with pytest.raises(MilcoreError, match=r"0.9 may mean 0.9% or 90%"):
        existing_score(table_with(**{"ADNEX (%)": [0.1, 0.9, 0.35, 0.5]}), "ADNEX (%)")


@pytest.mark.parametrize(
    ("text", "cuts"),
    [("50,65", (50, 65)), ("5,10", (5, 10)), ("12,5", (12.5,)), ("0,25", (0.25,)), ("2,5; 5", (2.5, 5)),
     ("2.5,5", (2.5, 5)), ("2, 5", (2, 5)), ("1,2,3", (1, 2, 3)), ("2,5", None), ("1,200", None), ("", ())],
)  # fmt: skip
def test_cut_points_are_read_in_one_way_or_refused(text, cuts):
    if cuts is None:
        with pytest.raises(MilcoreError, match="may be"):
            parse_cut_points(text)
    else:
        assert parse_cut_points(text) == cuts


def test_the_characteristics_show_every_column_or_say_why_not():
    shown = {name: ["yes", "no"] * 10 for name in ("free fluid", "solid", "steroid")}
    shown |= {"number of locules": [1, 2, 3, 8] * 5, "sex": [1, 2] * 10}
    dataset = table_with(
        **shown, **{"study no": range(100, 120), "mass": ["4 cm", "9 mm"] * 5 + [*range(10)]}
    )
    found = characteristics(dataset, split_series(dataset.predictions)[0])
    rows = found.frame.set_index("Characteristic")["All (n = 20)"]
    assert {row.split(":")[0].lower() for row in rows.index} == set(shown)
    assert rows["Sex: 1"] == rows["Sex: 2"] == "10 (50%)"
    assert "identify patients: 'Study no'" in found.notes[1] and "'Mass'" in found.notes[2]


def spelled(values, random):
    """Write numbers, and NaN, as one of many tables would. Also return that table's decimal mark."""
    decimal = random.choice([".", ","])
    grouping = random.choice(["", " ", "'", "," if decimal == "." else "."])
    unit = random.choice(["", " U/ml", "kU/L"])
    missing = random.choice(["", "NA", "not known", "-99", "99999", "Not asked (NASK)", "?"], 2)
    places = random.choice([1, 2]) if (np.nan_to_num(values) % 1).any() else random.choice([0, 0, 1])
    cells = []
    for value in values:
        text = f"{value:_.{places}f}".replace(".", decimal).replace("_", grouping) + unit
        flag = " H" if unit and value > 2000 and random.random() < 0.5 else ""
        cells.append(random.choice(missing) if np.isnan(value) else text + flag)
    return cells, decimal


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(40))
def test_one_column_in_many_spellings_gives_every_user_the_same_values_or_a_refusal(seed, tmp_path):
    random = np.random.default_rng(seed)
    values = random.lognormal(5.5, 1.5, 30).clip(2, 9000).round(seed % 2)
    values[random.choice(30, 3, replace=False)] = np.nan
    cells, decimal = spelled(values, random)
    known, labels, ids = values[~np.isnan(values)], np.arange(30) % 2, [f"P{row}" for row in range(30)]
    # In half of the cohorts, nothing but the column itself shows the decimal mark.
    cohort = pd.DataFrame({"patient": ids, "label": labels, "image": "", "ca125": cells})
    cohort["image"] = cohort["patient"] + ".png"
    for name in cohort["image"]:
        (tmp_path / name).touch()
    risks = [f"{risk:.2f}".replace(".", decimal) for risk in random.random(30)]
    cohort.assign(**{"bmi": f"24{decimal}5"} if seed % 4 < 2 else {}).to_csv(
        tmp_path / "cohort.csv", sep=";", index=False
    )
    cohort.drop(columns="image").assign(probability=risks).to_csv(
        tmp_path / "risks.csv", sep=";", index=False
    )

    dataset = PredictionSet.from_table(tmp_path / "risks.csv")
    series, cut = split_series(dataset.predictions)[0], np.median(known)
    np.testing.assert_array_equal(existing_score(dataset, "ca125").values(series.rows["ca125"]), values)
    sizes = groups_of(dataset, "ca125", f"{cut:.2f}").value_counts(sort=False).tolist()
    assert sizes == [(known < cut).sum(), (known >= cut).sum(), 3]
    middle, missing = characteristics(dataset, series).frame["All (n = 30)"]
    assert (float(middle.split()[0]), missing) == (pytest.approx(cut, rel=1e-3), "3 (10%)")

    imported = import_from(tmp_path / "cohort.csv", ImportChoices())
    bags, trained = imported.cohort.bags, Variable(name="ca125", kind="number", high=9000, skewed=True)
    if any(problem.kind == "ambiguous-column" for problem in imported.problems):
        assert seed % 4 >= 2
        for use in (lambda: understand(bags, ["ca125"]), lambda: trained.aligned(bags["ca125"]),
                    lambda: imported.cohort.where("ca125", ["5"])):  # fmt: skip
            with pytest.raises(MilcoreError, match="may be"):
                use()
        return
    (variable,) = understand(bags, ["ca125"])
    np.testing.assert_array_equal(variable.numbers(bags["ca125"]), values)
    np.testing.assert_array_equal(trained.numbers(trained.aligned(bags["ca125"])), values)
    assert len(imported.cohort.where("ca125", [f"{known.max():g}"]).bags) == (values == known.max()).sum()
    for cell, value in zip(cells, values, strict=True):
        for model in (variable, trained):
            assert model.refusal(cell) or model.read(cell).number == pytest.approx(value, nan_ok=True)


def test_risks_and_thresholds_that_a_workbook_shows_in_per_cent_are_read_once(tmp_path):
    workbook = openpyxl.Workbook()
    for row in (["label", "probability", "threshold"], [1, 0.355, 0.1], [0, 0.07, 0.1]):
        workbook.active.append(row)
    for cell in (*workbook.active["B"], *workbook.active["C"]):
        cell.number_format = "0%"
    workbook.save(tmp_path / "risks.xlsx")
    (series,) = split_series(PredictionSet.from_table(tmp_path / "risks.xlsx").predictions)
    assert (series.rows["probability"].tolist(), series.thresholds.tolist()) == ([0.355, 0.07], [0.1, 0.1])
