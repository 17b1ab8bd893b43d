from dataclasses import replace
from urllib.parse import parse_qs, urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as some

from milcore.analysis.selection import Selection
from milcore.cases.worklist import Worklist, case_links, pack, unpack
from milcore.study import Study, open_study

WORDS = some.text(some.characters(codec="utf-8"), max_size=8)
VALUES = some.lists(WORDS, unique=True, min_size=1, max_size=3).map(tuple)
NAMES = some.lists(WORDS.filter(bool), unique=True, max_size=3).map(tuple)


def by_column(values):
    return some.dictionaries(WORDS, values, max_size=2).map(lambda pairs: tuple(pairs.items()))


def parsed(address):
    return Selection.from_query(parse_qs(urlsplit(address).query, keep_blank_values=True))


@pytest.mark.slow
@given(
    some.builds(
        Selection, case=WORDS, validations=NAMES, lead=WORDS, threshold=some.sampled_from([None, 0.3, 0.125]),
        search=WORDS, centres=NAMES, folds=NAMES, outcomes=NAMES, only=NAMES, where=by_column(VALUES),
        ranges=by_column(WORDS), among_title=WORDS, image=some.integers(0, 9), explain=NAMES,
        order=WORDS.filter(bool),
    )
)  # fmt: skip
def test_an_address_survives_a_reload(selection):
    assert parsed(selection.address()) == selection


def test_a_bookmarked_worklist_opens_the_same_cases(tiny_study):
    address = (
        "/?search=P0&centre=South&outcome=positive&range.age=45.0~70&where.age=46&where.age=64&order=-case"
    )
    worklist = Worklist(tiny_study, "kfold", "gated")
    selection, dropped = worklist.applicable(parsed(address))
    assert (worklist.select(selection).index.tolist(), dropped) == (["P024", "P006"], [])


def test_cases_without_a_centre_are_selected_as_on_the_analysis_pages(tiny_study):
    study = Study(tiny_study.folder)
    study.predictions = study.predictions.replace({"center": {"North": ""}})
    listed = Worklist(study, "kfold", "gated").select(Selection(centres=("Not recorded",)))
    assert len(listed) == 18 and set(listed["center"]) == {""}


@given(some.sets(some.integers(0, 35), min_size=1))
def test_a_link_keeps_exactly_its_cases_with_the_largest_error_first(tiny_study, numbers):
    bags = [f"P{number:03}" for number in numbers]
    shown = Selection("tiny", lead="instance-max", validations=("loco",), threshold=0.3)
    selection = parsed(case_links(tiny_study, bags, shown, title="Missed")[-1])
    assert replace(selection, among="", order="case") == replace(
        shown, study=tiny_study.name, case=bags[-1], among_title="Missed"
    )
    listed = Worklist(tiny_study, "loco", "instance-max").select(selection)
    assert sorted(listed.index) == sorted(bags) and listed["error"].is_monotonic_decreasing


def test_a_list_that_is_cut_short_or_from_another_cohort_is_refused(tiny_study):
    text = pack(tiny_study, ["P003"])
    assert all(unpack(tiny_study, text[:cut]) is None for cut in range(len(text)))
    assert unpack(open_study("breast-ultrasound"), text) is None
    assert unpack(tiny_study, text[:6] + "é" * 9) is None


@pytest.mark.parametrize(
    ("query", "named"),
    [
        (Selection(centres=("West",)), "centre 'West'"),
        (Selection(folds=("North",)), "fold 'North'"),
        (Selection(only=("pretty",)), "filter 'pretty'"),
        (Selection(where=(("sex", ("F",)),)), "sex 'F'"),
        (Selection(ranges=(("age", "nan~50"),)), "range of 'age'"),
        (Selection(ranges=(("age", "old"),)), "range of 'age'"),
        (Selection(outcomes=("maybe",)), "outcome 'maybe'"),
        (Selection(order="-column.sex"), "order 'column.sex'"),
        (Selection(among="nonsense", among_title="Missed"), "list 'Missed'"),
        (Selection(explain=("malignant",)), "explanation of 'malignant'"),
    ],
)
def test_a_filter_that_does_not_apply_is_dropped_by_name(tiny_study, query, named):
    assert Worklist(tiny_study, "kfold", "gated").applicable(query) == (Selection(), [named])


def test_an_address_names_only_an_image_that_its_case_has(tiny_study):
    applicable, last = Worklist(tiny_study, "kfold", "gated").applicable, parsed("?case=P003&image=4&frame=2")
    assert applicable(last) == (Selection(case="P003", image=4, frame=2), [])
    assert applicable(replace(last, image=5)) == (Selection(case="P003"), ["image 5 in case P003"])
    assert applicable(replace(last, case="gone")) == (Selection(case="gone"), [])
