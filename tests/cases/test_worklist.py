import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from milcore.analysis.selection import Selection
from milcore.cases.case import cohort_case
from milcore.cases.context import first_case
from milcore.cases.explanation import about_equal
from milcore.cases.worklist import Worklist
from milcore.study import Study, open_study


@pytest.fixture(scope="module")
def breast():
    return Worklist(open_study("breast-ultrasound"), "kfold", "instance-mean")


@pytest.mark.parametrize(
    ("query", "numbers"),
    [
        (Selection(), range(36)),
        (Selection(search=" p01 north"), range(11, 20, 2)),
        (Selection(search="(["), []),
        (Selection(centres=("South",), outcomes=("positive",)), range(0, 36, 6)),
        (Selection(ranges=(("age", "42~44"),)), [2, 3, 4]),
        (Selection(where=(("age", ("41", "75")),)), [1, 35]),
        (Selection(only=("reviewed",)), [7]),
        (Selection(search="P00", only=("unreviewed",)), [0, 1, 2, 3, 4, 5, 6, 8, 9]),
        (Selection(search="P00", order="-images"), [3, 7, 2, 6, 1, 5, 9, 0, 4, 8]),
        (Selection(search="P00", only=("reviewed", "unreviewed"), order="-column.age"), range(9, -1, -1)),
        (Selection(search="P00", order="center"), [1, 3, 5, 7, 9, 0, 2, 4, 6, 8]),
    ],
)
def test_filters_and_orders(tiny_study, query, numbers):
    listed = Worklist(tiny_study, "kfold", "gated").select(query, {"P007": "Agree"})
    assert listed.index.tolist() == [f"P{number:03}" for number in numbers]


def test_each_validation_has_its_own_folds(tiny_study):
    assert set(Worklist(tiny_study, "loco", "gated").select(Selection(folds=("North",)))["center"]) == {
        "North"
    }


def test_errors_and_disagreements_match_the_stored_predictions(breast):
    stored = breast.study.predictions.query("validation == 'kfold'")
    calls = stored.pivot(index="id", columns="method", values="probability") >= 0.5
    labels = breast.study.bags.set_index("bag")["label"]
    wrong = {bag for bag, call in calls["instance-mean"].items() if call != labels[bag]}
    split = {bag for bag, row in calls.iterrows() if 0 < row.sum() < len(row)}
    assert 0 < len(wrong) < len(calls) and set(breast.select(Selection(only=("wrong",))).index) == wrong
    assert 0 < len(split) < len(calls) and set(breast.select(Selection(only=("disagree",))).index) == split
    assert set(breast.select(Selection(order="-error")).index[: len(wrong)]) == wrong


def test_numbers_with_blanks_get_a_range_and_codes_a_list(breast):
    assert "age" in breast.numbers and "birads" not in breast.numbers


def test_blanks_sort_last_in_either_direction(breast):
    for order in ("column.age", "-column.age", "column.birads", "-column.birads"):
        values = breast.columns.loc[breast.select(Selection(order=order)).index, order.partition(".")[2]]
        assert (values == "").is_monotonic_increasing and (values == "").any()
        assert (values.iloc[0] > values[values != ""].iloc[-1]) == order.startswith("-")


def test_errors_are_those_of_the_lead_method_at_its_threshold(tiny_study):
    stored = tiny_study.predictions.query("validation == 'loco' and method == 'instance-max'")
    threshold = stored["probability"].quantile(0.3)
    wrong = stored["id"][(stored["probability"] >= threshold) != stored["label"]]
    listed = Worklist(tiny_study, "loco", "instance-max", threshold).select(Selection(only=("wrong",))).index
    assert len(wrong) and set(listed) == set(wrong)
    for bag in listed:
        case = cohort_case(tiny_study, bag, "loco", method="instance-max", threshold=threshold)
        assert case.risk().positive != case.label


def test_a_case_that_leaves_the_list_by_its_review_keeps_its_neighbours(tiny_study):
    worklist, query = (
        Worklist(tiny_study, "kfold", "gated"),
        Selection(centres=("South",), only=("unreviewed",)),
    )

    def neighbours(bag, reviewed):
        place = worklist.place(replace(query, case=bag), reviewed)
        return place.neighbour(-1), place.neighbour(1)

    assert neighbours("P010", ["P010", "P012"]) == ("P008", "P014")
    assert neighbours("P034", []) == ("P032", None)
    assert neighbours("P034", ["P034", "P000"]) == ("P032", "P002")
    assert neighbours("P011", []) == (None, "P000")


@pytest.mark.parametrize("name", ["breast-ultrasound", "simulated-ovarian", "simulated-cornea"])
def test_the_first_case_has_uneven_attention_if_any_case_has(name):
    study = open_study(name)
    case = cohort_case(study, first_case(Worklist(study, "kfold", "instance-mean")))
    every = (study.scores(bag).attention(case.attention_method) for bag in study.bags["bag"])
    assert about_equal(case.scores.attention(case.attention_method)) == all(map(about_equal, every))


def test_the_first_eye_has_every_meridian():
    study = open_study("simulated-cornea")
    assert study.bag_sizes.min() < study.bag_sizes[first_case(Worklist(study, "kfold", "instance-mean"))] == 6


def test_the_first_case_is_the_one_whose_attention_tells_its_images_apart(tiny_study):
    study = Study(tiny_study.folder)
    log_weights = -np.log(np.repeat(study.bag_sizes.to_numpy(), study.bag_sizes))[None]
    log_weights[0, study.rows("P010")] = np.log([0.1, 0.8, 0.1])
    study.output = lambda *key: replace(tiny_study.output(*key), log_weights=log_weights)
    assert first_case(Worklist(study, "kfold", "instance-mean")) == "P010"


@pytest.mark.slow
def test_browsing_never_imports_torch():
    script = """
import sys
from streamlit.testing.v1 import AppTest
from milcore.locations import bundle

app = AppTest.from_file(str(bundle() / "pages/cases.py"), default_timeout=120)
app.session_state["study"] = "simulated-ovarian"
app.run().button(key="case-next").click().run()
assert not app.exception and app.title[0].value.startswith("Case "), app.exception
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
