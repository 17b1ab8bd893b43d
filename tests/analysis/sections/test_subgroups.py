import numpy as np
import pytest
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score

from milcore.analysis.grouping import subgroup_columns, usual_subgroups
from milcore.analysis.sections.cohort import cohort
from milcore.analysis.sections.groups import difference, measure_groups, read_subgroups, subgroups
from milcore.errors import MilcoreError
from milcore.stats import delong
from tests.analysis.tables import answer_of, dataset_of, selected_of, series_of, simulated_table, table_in

AGED = dataset_of(
    simulated_table(104).assign(
        age=[*range(1, 101), "", "", "", ""], note=[f"n{i}" for i in range(104)], agent="a"
    )
)


def sizes(**choices):
    table = table_in(subgroups(selected_of(AGED, **choices)), "subgroups").frame
    return {group: cases for group, cases in zip(table["Group"], table["Cases"], strict=True) if cases}


def compared(series, column, resamples):
    return measure_groups(list(series.by(column).items()), resamples)


def test_a_number_is_cut_at_the_median_or_where_asked_and_loses_no_case():
    assert (subgroup_columns(AGED), usual_subgroups(AGED)) == (["age", "fold"], ("age",))
    assert sizes() == {"under 51": 50, "51 or more": 50, "Not recorded": 4}
    assert sizes(cuts=(("age", "65; 50"),)) == {
        "under 50": 49,
        "50 to under 65": 15,
        "65 or more": 36,
        "Not recorded": 4,
    }


def test_a_group_that_is_kept_is_the_group_of_the_split_whatever_else_is_selected():
    for centres in ((), ("North",)):
        for group, cases in sizes(centres=centres).items():
            selected = selected_of(AGED, centres=centres, subgroup=(("age", group),))
            assert answer_of(cohort(selected)).startswith(f"{cases} case")
            assert selected.restriction.endswith(f"Age “{group}”")


@pytest.mark.parametrize(
    ("column", "cuts", "message"),
    [
        ("age", "500", "runs from 1 to 100"),
        ("age", "old", "not all numbers"),
        ("fold", "2", "takes no cut-points"),
        ("sex", "", "Choose from 'age' and 'fold'"),
    ],
)
def test_a_split_that_cannot_be_made_says_why(column, cuts, message):
    with pytest.raises(MilcoreError, match=message):
        sizes(splits=(column,), cuts=((column, cuts),))


def test_a_difference_has_the_interval_of_two_independent_groups_and_nothing_is_pooled():
    table = simulated_table(900).assign(sex=["F", "F", "M"] * 300)
    men = table["sex"] == "M"
    table.loc[men, "probability"] = expit(logit(table["probability_b"][men]) + 1.5)
    groups = compared(series_of(table)[0], "sex", 500)
    own = [roc_auc_score(rows["label"], rows["probability"]) for _, rows in table.groupby("sex")]
    gap = difference(groups[1], groups[0], "auroc")
    assert gap.estimate == pytest.approx(own[1] - own[0])
    assert gap.se == pytest.approx(np.hypot(*(delong.auroc(g.series.sample).se for g in groups)), rel=0.12)
    assert "the risks ran higher for the same outcomes in “M”" in read_subgroups("sex", groups)
    assert table_in(subgroups(selected_of(table)), "subgroups").frame["Group"].tolist() == [
        "F",
        "M",
        "“M” minus “F”",
    ]


def test_the_two_eyes_of_a_patient_are_resampled_together():
    table = simulated_table(200).drop(columns="id")
    twice = series_of(table.loc[table.index.repeat(2)].assign(eye=["OD", "OS"] * 200))[0]
    gap = difference(*reversed(compared(twice, "eye", 50)), "auroc")
    assert (gap.estimate, gap.reason) == (0, "No interval: every resample gives the same value.")


@pytest.mark.slow
def test_chance_alone_seldom_makes_a_group_differ():
    series, random = series_of(simulated_table(400))[0], np.random.default_rng(0)
    alarms = 0
    for _ in range(20):
        series.rows["ward"] = random.choice(list("abc"), 400)
        alarms += "no group clearly differed" not in read_subgroups("ward", compared(series, "ward", 400))
    assert alarms <= 3
