from copy import copy

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import somersd

from milcore.analysis.image_outputs import image_outputs
from milcore.analysis.sections.positive_images import image_grades, judging_column, localise
from milcore.analysis.series import split_series
from milcore.outcome import Outcome
from milcore.stats.discrimination import concordance
from milcore.stats.estimate import UndefinedError
from milcore.study import open_study


@pytest.fixture(scope="module")
def study():
    return open_study("simulated-ovarian")


def with_columns(study, **columns):
    changed = copy(study)
    changed.images = study.images.drop(columns="image_label").assign(**columns)
    return changed


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 5), st.integers(0, 3)), min_size=1, max_size=15))
def test_concordance_is_a_weighted_count_of_pairs(rows):
    pairs = [(w * v, (s > t) + (s == t) / 2) for g, s, w in rows for h, t, v in rows if g > h and w * v]
    grades, scores, weights = np.array(rows, dtype=float).T
    expected = sum(n * won for n, won in pairs) / sum(n for n, _ in pairs) if pairs else np.nan
    assert concordance(grades, scores)(weights[None])[0] == pytest.approx(expected, nan_ok=True)


def test_a_graded_score_judges_attention_as_somers_d_does(study):
    random = np.random.default_rng(0)
    grades = (study.images["image_label"] == "malignant") * 2 + random.integers(2, size=len(study.images))
    graded = with_columns(study, Grade=grades.astype(str).mask(grades.index % 7 == 0, ""))
    series = split_series(study.predictions)[0]
    series = series.where(series.rows["id"].isin(study.bags["bag"][:20]))
    result = localise(series, graded, resamples=50)

    table = image_outputs(study, series.validation).assign(grade=grades)
    table = table[table["id"].isin(series.rows["id"]) & (table.index % 7 > 0)]
    cases = [case for _, case in table.groupby("id") if case["grade"].nunique() > 1]
    within = [somersd(case["grade"], case["attention_gated"]).statistic for case in cases]
    tops = [case["grade"][case["attention_gated"].idxmax()] == case["grade"].max() for case in cases]
    about, gated, top, _ = result.set_index("Images ranked by").loc["Attention, MIL+GA"]
    assert gated.estimate.estimate == pytest.approx((np.mean(within) + 1) / 2)
    assert top.estimate.estimate == pytest.approx(np.mean(tops))
    across = somersd(table["grade"], table["image_probability"]).statistic
    assert result["Concordance over all images"][0].estimate.estimate == pytest.approx((across + 1) / 2)
    assert f" · {len(cases)} cases whose images differ in grade" in about
    assert "Top image has the highest grade" in result


@pytest.mark.parametrize("classes", ["low=cyst,high=carcinoma+high", "cyst,borderline,high=carcinoma+high"])
def test_an_image_label_counts_as_the_class_that_it_was_grouped_in(study, classes):
    own = with_columns(study, image_label=np.resize(["cyst", "carcinoma", "high"], len(study.images)))
    outcome = Outcome.of([entry.partition("=")[0] for entry in classes.split(",")])
    changes = {
        "recipe": study.manifest.recipe.changed({"classes": classes}),
        "label_names": outcome.label_names,
    }
    own.manifest = study.manifest.model_copy(
        update=changes | {"classes": outcome if outcome.has_many else None}
    )
    assert image_grades(own, "image_label")[:3].tolist() == [0, 1, 1]


def test_words_without_an_order_cannot_judge(study):
    assert judging_column(with_columns(study, grade="good")) is None
    with pytest.raises(UndefinedError, match="holds 'good'"):
        localise(split_series(study.predictions)[0], with_columns(study, image_label="good"))


@pytest.mark.parametrize("validation", ["kfold", "loco"])
def test_the_table_of_images_holds_what_the_case_view_shows(study, validation):
    bag = study.bag_sizes.idxmax()
    table, scores = image_outputs(study, validation, [bag]), study.scores(bag, validation)
    assert table["name"].tolist() == study.images["name"][study.rows(bag)].tolist()
    assert table["image_probability"].tolist() == pytest.approx(scores.image_probabilities())
    assert table["attention_gated"].tolist() == pytest.approx(scores.attention("gated"))
    assert table["contribution_gated"].tolist() == pytest.approx(scores.contributions("gated"))
    held_out = study.predictions.query("id == @bag and validation == @validation").iloc[0]
    assert (
        table.loc[0, ["patient", "label", "fold"]].tolist() == held_out[["patient", "label", "fold"]].tolist()
    )
