import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score
from statsmodels.formula.api import ols
from statsmodels.stats.anova import anova_lm

from milcore.analysis import evaluate
from milcore.analysis.decomposition import decompose, decomposition_table, read_decomposition, variance_shares
from milcore.analysis.measures import RHODE_TABLE
from milcore.analysis.sections.compare import studies_figure, studies_table, tidy_studies_table
from milcore.analysis.studies import compare_studies
from milcore.cohort.simulate import Simulation
from milcore.stats.estimate import UndefinedError
from tests.analysis.studies import made_up_study


@pytest.fixture
def make(tmp_path):
    return lambda name, encoder=None, **options: made_up_study(tmp_path / name, encoder or name, **options)


def compared(*studies, **options):
    return compare_studies(studies, resamples=300, **options)


@pytest.mark.parametrize("summary", ["pooled", "fold-mean"])
def test_one_seed_shows_the_performance_pages_numbers(make, summary):
    study = make("vit")
    rows = {row.method: row for row in compared(study, make("resnet"), summary=summary).rows[4:]}
    for expected in evaluate(study.predictions, measures=RHODE_TABLE, summary=summary, resamples=300):
        for name, metric in expected.metrics.items():
            found = rows[expected.method].results[name].mean
            assert (found.estimate, found.lower, found.upper) == pytest.approx(
                (metric.estimate, metric.lower, metric.upper)
            )


def test_seeds_are_averaged_and_a_repeat_counts_once(make):
    seeds = [make(f"vit-{seed}", "vit", seed=seed) for seed in range(3)]
    comparison = compared(*seeds, make("again", "vit"), make("resnet"))
    own = [s.predictions.query("method == 'gated'") for s in seeds]
    aurocs = [roc_auc_score(rows["label"], rows["probability"]) for rows in own]
    row = tidy_studies_table(comparison).query("encoder == 'vit' and method == 'gated'").iloc[0]
    assert row[["seeds", "estimate", "lowest_seed", "highest_seed"]].tolist() == pytest.approx(
        [3, np.mean(aurocs), min(aurocs), max(aurocs)]
    )
    assert comparison.cautions == ()
    assert comparison.notes == ("again repeats the settings and seed of vit-0, and counts once.",)
    table = studies_table(comparison)
    assert table["Pooling"].tolist() == ["MIL+Mean", "MIL+Max", "MIL+GA", "Instance+Mean (control)"] * 2
    assert table["Seeds"].tolist() == [1] * 4 + [3] * 4


def test_other_settings_and_other_data_are_not_taken_for_seeds(make):
    comparison = compared(
        make("a", "vit"),
        make("b", "vit", seed=1, manifest={"data_sha256": "second"}),
        make("c", "vit", optimiser="adamw", freezing="trainable"),
    )
    assert [set_up.training for set_up in comparison.set_ups] == [
        "pretrained, frozen, optimiser ridge, data made-u",
        "pretrained, frozen, optimiser ridge, data second",
        "pretrained, fully trainable, optimiser adamw",
    ]
    assert "the images, their preparation or the centres differ" in comparison.cautions[0]
    assert "training set-up" in read_decomposition(decompose(comparison))[0]


@pytest.mark.slow
def test_unfair_comparisons_say_why(make):
    vit = make("vit")
    assert "different folds" in compared(vit, make("resplit", split_seed=1)).cautions[0]
    apart = compared(vit, make("smaller", patients=60, where={"status": "infected"}))
    assert "different cases" in apart.cautions[0]
    assert [set_up.others for set_up in apart.set_ups] == ["where.status infected", "where.status all"]
    with pytest.raises(UndefinedError, match="same cases"):
        decompose(apart)
    alone = compared(vit, make("elsewhere", manifest={"validations": ("loco",)}))
    assert alone.notes[0].startswith("elsewhere is left out")
    with pytest.raises(UndefinedError, match="one set-up"):
        decompose(alone)
    with pytest.raises(UndefinedError, match="fewer than two MIL"):
        decompose(compared(vit, make("lean", methods="instance-mean,gated")))


@pytest.mark.slow
@given(st.integers(2, 5), st.integers(2, 5), st.integers(0, 1000))
def test_shares_are_those_of_an_analysis_of_variance(rows, columns, seed):
    grid = np.random.default_rng(seed).random((rows, columns))
    cells = pd.DataFrame(grid).stack().rename_axis(["row", "column"]).reset_index(name="value")
    squares = anova_lm(ols("value ~ C(row) + C(column)", cells).fit())["sum_sq"].to_numpy()
    assert variance_shares(grid) == pytest.approx(squares / squares.sum())


def test_a_better_encoder_is_found_and_controls_take_no_part(make):
    useless_control = {"instance-mean": -2}
    comparison = compared(make("vit", signal=2, pooling=useless_control), make("resnet", signal=0.6))
    result = decompose(comparison)
    assert read_decomposition(result)[0] == "The encoder matters more than the pooling."
    assert result.encoder.share.lower > 0.9
    assert result.encoder.highest == "vit · pretrained, frozen"
    # Binormal AUROCs of 0.917 and 0.661.
    assert result.encoder.gap.lower < 0.256 < result.encoder.gap.upper
    assert decomposition_table(result)["Due to"].tolist() == ["Encoder", "Pooling", "Their pairing"]
    drawn = next(trace for trace in studies_figure(comparison).data if trace.name == "MIL+GA")
    assert list(drawn.x) == [row.results["auroc"].mean.estimate for row in comparison.rows[2::4]]


@pytest.mark.parametrize("summary", ["pooled", "fold-mean"])
def test_a_better_pooling_is_found(make, summary):
    studies = [make(name, signal=0.5, pooling={"gated": 2}) for name in ("vit", "resnet")]
    result = decompose(compared(*studies, summary=summary))
    assert read_decomposition(result)[0] == "The pooling matters more than the encoder."
    assert result.pooling.highest == "MIL+GA"


@pytest.mark.slow
def test_chance_alone_seldom_makes_a_clear_difference(make):
    """Among equal encoders, chance gives the encoder most of the variation. That must not be a verdict."""
    results = [
        decompose(
            compared(
                *(make(f"{name}{draw}", name, patients=60, draw=draw) for name in "abc"), measures=["auroc"]
            )
        )
        for draw in range(12)
    ]
    assert np.mean([result.encoder.share.estimate for result in results]) > 0.5
    assert sum(result.encoder.is_clear for result in results) <= 2


def test_undefined_measures_give_reasons(make):
    comparison = compared(make("vit", signal=20), make("resnet", signal=20), measures=["auroc", "slope"])
    assert set(map(str, studies_table(comparison)["Slope"])) == {"undefined"}
    assert any("separate the two outcomes" in note for note in comparison.notes)
    for measure, reason in {"slope": "undefined", "auroc": "the same for all"}.items():
        with pytest.raises(UndefinedError, match=reason):
            decompose(comparison, measure)


def test_rows_of_different_cohorts_lead_with_their_study(make):
    real = [make(f"real-{seed}", "vit", seed=seed) for seed in range(2)]
    toy = make("toy", "vit", patients=60, manifest={"simulation": Simulation(kind="ovarian")})
    comparison = compared(*real, toy)
    origins = ["real-0 and 1 more", "toy (simulated)"]
    assert [title.split(" · ")[0] for title in studies_table(comparison)["Set-up"].unique()] == origins
    assert [text.split("<br>")[0] for text in studies_figure(comparison).layout.yaxis.ticktext] == origins
