from urllib.parse import parse_qs, urlsplit

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from milcore.analysis.carrying_over import applicable
from milcore.analysis.percent import format_risk, format_threshold
from milcore.analysis.selection import Selection
from milcore.mil.methods import ALL_METHODS, METHODS
from milcore.stats.classification import is_positive
from tests.analysis.tables import dataset_of, selected_of, simulated_table

NAME = st.text("ab &=.%+é", min_size=1, max_size=4)
NAMES = st.lists(NAME, unique=True, max_size=3).map(tuple)
BY_COLUMN = st.dictionaries(NAME, NAME, max_size=2).map(lambda pairs: tuple(pairs.items()))


@pytest.mark.parametrize(
    ("risk", "threshold", "text"),
    [
        (0.2349, None, "23%"),
        (0.2349, 0.5, "23%"),
        (0.4996, 0.5, "49.9%"),
        (0.496, 0.5, "49.6%"),
        (0.5, 0.5, "50%"),
        (0.2348, 0.2347, "23.5%"),
        (0.2346, 0.2347, "23%"),
        (0, 0.5, "<1%"),
        (1, 0.5, ">99%"),
        (0.004, 0.003, "0.4%"),
        (0.0001, 0.003, "<0.1%"),
    ],
)
def test_a_risk_is_a_whole_percentage_unless_that_misleads(risk, threshold, text):
    assert format_risk(risk, threshold) == text


@settings(max_examples=400)
@given(st.floats(0.0001, 0.9999), st.floats(-0.02, 0.02))
def test_a_risk_as_read_gives_its_own_call(threshold, gap):
    risk = min(max(threshold + gap, 0), 1)
    text, limit = format_risk(risk, threshold), float(format_threshold(threshold)[:-1])
    number = float(text.strip("<>%"))
    lowest, highest = {"<": (0, number - 1e-6), ">": (number + 1e-6, 100)}.get(text[0], (number, number))
    assert (lowest >= limit) == (highest >= limit) == is_positive(risk, threshold)
    assert lowest - 0.51 <= 100 * risk <= highest + 0.51


def test_the_manuals_address_is_read_and_what_is_not_valid_takes_its_default():
    query = parse_qs("study=s&case=7&method=instance-max&scheme=loco&threshold=30&centre=A%26B&cuts.a.b=1;2")
    assert Selection.from_query(query) == Selection(
        "s", case="7", lead="instance-max", validations=("loco",), centres=("A&B",), threshold=0.3,
        cuts=(("a.b", "1;2"),),
    )  # fmt: skip
    invalid = "threshold=nan&act_at=100&recalibration=Raw&bins=10000000&resamples=99999&curve=&layout=x"
    assert Selection.from_query(parse_qs(invalid, keep_blank_values=True)) == Selection()


@given(
    st.builds(
        Selection, study=NAME, lead=NAME, methods=NAMES, centres=NAMES, scores=st.none() | NAMES,
        splits=st.none() | NAMES, subgroup=BY_COLUMN, cutoffs=BY_COLUMN, all_methods=st.booleans(),
        act_at=st.none() | st.integers(1, 99).map(lambda percent: percent / 100), bins=st.integers(2, 20),
        recalibration=st.sampled_from([None, "isotonic"]), curve=st.sampled_from(["logistic", "spline4"]),
    )
)  # fmt: skip
def test_a_selection_survives_its_address(selection):
    query = parse_qs(urlsplit(selection.address("report")).query, keep_blank_values=True)
    assert Selection.from_query(query) == selection


def test_what_a_dataset_lacks_is_dropped_and_named():
    dataset = dataset_of(simulated_table(30).assign(age=range(30)))
    selection = Selection(
        lead="gated", centres=("North", "Mars"), scores=("birads",), splits=("age", "sex"), act_at=0.123,
        subgroup=(("sex", "F"), ("age", "under 15")), cuts=(("age", "9"), ("size", "2")),
    )  # fmt: skip
    kept, dropped = applicable(selection, dataset)
    assert kept == Selection(centres=("North",), splits=("age",), act_at=0.12, cuts=(("age", "9"),))
    assert dropped == ["Mars", "birads", "sex", "sex: F", "age: under 15", "MIL+GA"]


def test_the_main_methods_are_the_papers_contrast_with_the_lead_and_any_other_model():
    def shown(methods, **choices):
        rows = simulated_table(30).drop(columns="probability_b")
        table = pd.concat(rows.assign(method=method) for method in methods)
        return [series.method for series in selected_of(table, **choices).series]

    contrast = ["instance-mean", "instance-max", "gated-uncertainty"]
    assert shown([*ALL_METHODS, "mine"]) == [*contrast, "clinical", "combined", "mine"]
    assert shown(METHODS, lead="abmil") == [*contrast[:2], "abmil", contrast[2]]
    assert shown(METHODS, all_methods=True) == list(METHODS)
    heads = ["mil-mean", "mil-max", "abmil", "gated", "gated-uncertainty"]
    assert shown(heads) == heads
