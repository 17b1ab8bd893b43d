import math
from urllib.parse import parse_qs, urlencode, urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as some

from milcore.cases import subset
from milcore.cases.address import Address, case_links
from milcore.cases.query import Query
from milcore.cases.worklist import Worklist
from milcore.study import open_study

WORDS = some.text(some.characters(codec="utf-8"), max_size=8)
NAMES = some.lists(WORDS, unique=True, max_size=3).map(tuple)
NUMBERS = some.floats(allow_nan=False)
QUERIES = some.builds(
    Query, text=WORDS, centres=NAMES, folds=NAMES, labels=some.sampled_from([(), (0,), (1, 0)]), only=NAMES,
    values=some.dictionaries(WORDS, NAMES.filter(bool), max_size=2), title=WORDS, order=WORDS.filter(bool),
    ranges=some.dictionaries(WORDS, some.tuples(NUMBERS, NUMBERS), max_size=2),
)  # fmt: skip


def parsed(query):
    return Address.parse(parse_qs(query, keep_blank_values=True))


@pytest.mark.slow
@given(some.builds(Address, WORDS, WORDS, WORDS, some.sampled_from([None, 0.3, 0.125]), QUERIES))
def test_an_address_survives_a_reload(address):
    assert parsed(urlencode(address.parameters, doseq=True)) == address


@given(some.sets(some.integers(0, 35), min_size=1))
def test_a_link_keeps_exactly_its_cases_with_the_largest_error_first(tiny_study, numbers):
    bags = [f"P{number:03}" for number in numbers]
    links = case_links(
        tiny_study, bags, validation="loco", method="instance-max", threshold=0.3, title="Missed"
    )
    address = parsed(urlsplit(links[-1]).query)
    assert address == Address(bags[-1], "loco", "instance-max", 0.3, address.query)
    listed = Worklist(tiny_study, "loco", "instance-max").select(address.query)
    assert sorted(listed.index) == sorted(bags) and listed["error"].is_monotonic_decreasing


def test_a_list_that_is_cut_short_or_from_another_cohort_is_refused(tiny_study):
    text = subset.pack(tiny_study, ["P003"])
    assert all(subset.unpack(tiny_study, text[:cut]) is None for cut in range(len(text)))
    assert subset.unpack(open_study("breast-ultrasound"), text) is None
    assert subset.unpack(tiny_study, text[:6] + "é" * 9) is None


@pytest.mark.parametrize(
    ("query", "named"),
    [
        (Query(centres=("West",)), "centre 'West'"),
        (Query(folds=("North",)), "fold 'North'"),
        (Query(only=("pretty",)), "filter 'pretty'"),
        (Query(values={"sex": ("F",)}), "sex 'F'"),
        (Query(ranges={"age": (math.nan, 50)}), "range of 'age'"),
        (Query(order="-column.sex"), "order 'column.sex'"),
        (Query(among="nonsense", title="Missed"), "list 'Missed'"),
    ],
)
def test_a_filter_that_does_not_apply_is_dropped_by_name(tiny_study, query, named):
    assert Worklist(tiny_study, "kfold", "gated").applicable(query) == (Query(), [named])
