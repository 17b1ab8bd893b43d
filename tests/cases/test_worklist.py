import subprocess
import sys

import pytest

from milcore.cases.case import cohort_case
from milcore.cases.worklist import Query, Worklist
from milcore.study import open_study


@pytest.fixture(scope="module")
def breast():
    return Worklist(open_study("breast-ultrasound"), "kfold")


@pytest.mark.parametrize(
    ("query", "numbers"),
    [
        (Query(), range(36)),
        (Query(text=" p01 north"), range(11, 20, 2)),
        (Query(text="(["), []),
        (Query(centres=("South",), labels=(1,)), range(0, 36, 6)),
        (Query(ranges={"age": (42, 44)}), [2, 3, 4]),
        (Query(values={"age": ("41", "75")}), [1, 35]),
        (Query(reviewed=True), [7]),
        (Query(text="P00", reviewed=False), [0, 1, 2, 3, 4, 5, 6, 8, 9]),
        (Query(text="P00", order="Most images"), [3, 7, 2, 6, 1, 5, 9, 0, 4, 8]),
    ],
)
def test_filters_and_orders(tiny_study, query, numbers):
    listed = Worklist(tiny_study, "kfold").select(query, {"P007": "Agree"})
    assert listed.index.tolist() == [f"P{number:03}" for number in numbers]


def test_each_validation_has_its_own_folds(tiny_study):
    assert set(Worklist(tiny_study, "loco").select(Query(folds=("North",)))["center"]) == {"North"}


def test_errors_and_disagreements_match_the_stored_predictions(breast):
    stored = breast.study.predictions.query("validation == 'kfold'")
    calls = stored.pivot(index="id", columns="method", values="probability") >= 0.5
    labels = breast.study.bags.set_index("bag")["label"]
    wrong = {bag for bag, call in calls["instance-mean"].items() if call != labels[bag]}
    split = {bag for bag, row in calls.iterrows() if 0 < row.sum() < len(row)}
    assert 0 < len(wrong) < len(calls) and set(breast.select(Query(errors=True)).index) == wrong
    assert 0 < len(split) < len(calls) and set(breast.select(Query(disagreements=True)).index) == split
    assert set(breast.select(Query(order="Largest error")).index[: len(wrong)]) == wrong


def test_numbers_with_blanks_get_a_range_and_codes_a_list(breast):
    assert "age" in breast.numbers and "birads" not in breast.numbers


@pytest.mark.parametrize("name", ["breast-ultrasound", "simulated-ovarian"])
def test_the_first_case_is_a_positive_one_of_several_images(name):
    study = open_study(name)
    case = cohort_case(study, Worklist(study, "kfold").telling_case)
    assert case.size > 1 and case.label == 1 and case.risk(case.headline).positive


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
