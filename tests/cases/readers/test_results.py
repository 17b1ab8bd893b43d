import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics
from statsmodels.formula.api import ols
from statsmodels.stats import inter_rater
from statsmodels.stats.anova import anova_lm
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.proportion import proportion_confint

from milcore.analysis.blocks import TableBlock
from milcore.cases.readers import organising
from milcore.cases.readers.protocol import Protocol, Sampling
from milcore.cases.readers.reader_study import finished_cases, rating, responses
from milcore.cases.readers.results import AVERAGE, agreement, influence, performance
from milcore.cases.readers.sections import ReaderResults
from milcore.cases.readers.statistics import paired_proportions
from milcore.tables.writing import csv_bytes
from tests.cases.review.readings import bags_of, read, start

CHANGE = "aided minus unaided"
PROTOCOL = Protocol(
    title="", instructions="", method="gated", validation="kfold", sampling=Sampling(size=8),
    label_names=("benign", "malignant"), simulated=True,
)  # fmt: skip


def cases_of(truth, risks, readers):
    """`readers` maps a name to its unaided and aided ratings, from 1 to 10."""
    parts = []
    for name, ratings in readers.items():
        part = pd.DataFrame({"reader": name, "case": range(len(truth)), "truth": truth, "model_risk": risks})
        part = part.assign(model_threshold=0.5, model_diagnosis=(part["model_risk"] >= 0.5).astype(int))
        for stage, values in zip(("unaided", "aided"), np.array(ratings), strict=True):
            part[f"rating_{stage}"], part[f"diagnosis_{stage}"] = values, (values > 5).astype(int)
            part[f"correct_{stage}"] = (part[f"diagnosis_{stage}"] == part["truth"]).astype(int)
            part[f"seconds_{stage}"], part[f"confidence_{stage}"] = np.nan, abs(values - 5.5) + 0.5
        parts.append(part)
    return pd.concat(parts, ignore_index=True)


# The model is wrong on cases 3 and 7, counting from 0.
WORKED = cases_of(
    [1, 1, 1, 1, 0, 0, 0, 0],
    [0.9, 0.8, 0.5, 0.2, 0.1, 0.3, 0.4, 0.7],
    {
        "A": ([9, 4, 3, 7, 2, 6, 1, 4], [10, 7, 3, 5, 1, 4, 1, 4]),
        "B": ([8, 7, 5, 4, 3, 2, 7, 6], [8, 8, 6, 6, 3, 2, 7, 7]),
    },
)


def random_cases(seed, *, n=40, readers=4):
    rng = np.random.default_rng(seed)
    truth = np.arange(n) % 2
    signal, help_ = truth - 0.5 + rng.normal(0, 0.6, n), truth - 0.5 + rng.normal(0, 0.5, n)
    own = {f"R{j}": signal + rng.normal(0, 0.3 + 0.2 * j, n) for j in range(readers)}
    ratings = {
        name: np.clip(np.round(5.5 + 3 * np.stack([x, (x + help_) / 2])), 1, 10) for name, x in own.items()
    }
    return cases_of(truth, 1 / (1 + np.exp(-2 * help_)), ratings)


def points(result):
    return [value.estimate for value in result.values.values()]


def indexed(results):
    return {(result.reader, result.condition): result for result in results}


def headline(cases):
    return ReaderResults(PROTOCOL, cases).overview().answers[0].text


def test_a_worked_example():
    results = indexed(performance(WORKED))
    # Of the 16 pairs, A's unaided 9, 4, 3, 7 beat 4, 2.5, 2 and 4 of the negatives.
    assert points(results["A", "unaided"]) == [5 / 8, 2 / 4, 3 / 4, 12.5 / 16]
    assert points(results["A", "aided"]) == [6 / 8, 2 / 4, 4 / 4, 14 / 16]
    assert points(results["A", "model"]) == [6 / 8, 3 / 4, 3 / 4, 12 / 16]
    assert results["A", CHANGE].values["accuracy"].estimate == 1 / 8
    assert results[AVERAGE, "unaided"].values["accuracy"].estimate == (5 + 4) / 16

    swayed = [[(kind.events, kind.n) for kind in kinds] for kinds in influence(WORKED)]
    assert swayed == [[(2, 3), (1, 2), (0, 3)], [(1, 2), (0, 0), (1, 6)], [(3, 5), (1, 2), (1, 9)]]

    pair, _ = agreement(WORKED)
    # Unaided they agree on 3 of 8; chance would give 3/8 × 4/8 + 5/8 × 4/8 = 1/2.
    assert (pair.condition, points(pair)) == ("unaided", [3 / 8, -1 / 4])
    assert "56% of 8 cases unaided, and in 75% with the model" in headline(WORKED)
    assert "could be chance" in headline(WORKED)
    assert "In 1 the reader had agreed with it, and changed" in headline(WORKED)


def test_each_reader_matches_scikit_learn_and_statsmodels():
    cases = random_cases(0)
    results = indexed(performance(cases))
    for reader, rows in cases.groupby("reader"):
        truth = rows["truth"]
        for arm, called, score in [
            ("unaided", rows["diagnosis_unaided"], rows["rating_unaided"]),
            ("aided", rows["diagnosis_aided"], rows["rating_aided"]),
            ("model", rows["model_diagnosis"], rows["model_risk"]),
        ]:
            expected = [
                metrics.accuracy_score(truth, called),
                metrics.recall_score(truth, called),
                metrics.recall_score(truth, called, pos_label=0),
                metrics.roc_auc_score(truth, score),
            ]
            assert points(results[reader, arm]) == pytest.approx(expected)
            sensitivity = results[reader, arm].values["sensitivity"]
            wilson = proportion_confint(called[truth == 1].sum(), truth.sum(), method="wilson")
            assert (sensitivity.lower, sensitivity.upper) == pytest.approx(wilson)
        table = metrics.confusion_matrix(rows["correct_aided"], rows["correct_unaided"])
        assert results[reader, CHANGE].p_values["accuracy"] == pytest.approx(mcnemar(table).pvalue)


def test_agreement_matches_scikit_learn_and_statsmodels():
    cases = random_cases(1, n=300)
    everyone, first_pair, *others = (r.values for r in agreement(cases) if r.condition == "aided")
    assert len(others) == 5
    calls = cases.pivot(index="case", columns="reader", values="diagnosis_aided")
    fleiss = inter_rater.fleiss_kappa(inter_rater.aggregate_raters(calls)[0])
    assert everyone["kappa"].estimate == pytest.approx(fleiss)
    pairs = [first_pair, *others]
    assert everyone["same diagnosis"].estimate == pytest.approx(
        np.mean([p["same diagnosis"].estimate for p in pairs])
    )
    kappa = first_pair["kappa"]
    assert kappa.estimate == pytest.approx(metrics.cohen_kappa_score(calls["R0"], calls["R1"]))
    asymptotic = inter_rater.cohens_kappa(metrics.confusion_matrix(calls["R0"], calls["R1"]))
    assert (kappa.lower, kappa.upper) == pytest.approx(
        (asymptotic.kappa_low, asymptotic.kappa_upp), abs=0.015
    )


def paired(both, only_first, only_second, neither):
    counts = [both, only_first, only_second, neither]
    return paired_proportions(np.repeat([1, 1, 0, 0], counts), np.repeat([1, 0, 1, 0], counts))


@pytest.mark.parametrize(
    ("table", "limits"),
    [
        ((59, 6, 16, 80), (-0.1186, -0.0046)),
        ((36, 12, 2, 0), (0.0569, 0.3404)),
        ((20, 12, 2, 16), (0.0562, 0.3292)),
        ((54, 0, 0, 0), (-0.0664, 0.0664)),
    ],
)
def test_newcombes_interval_has_its_known_limits(table, limits):
    """The first is `cavo_2012` in the Chapter 8 tests of the R package contingencytables.

    The others are Table III of Newcombe (1998, Stat Med 17:2635), checked against three other projects'
    transcriptions of it and not against the paper. statsmodels 0.15 has no paired interval.
    """
    result = paired(*table).difference
    assert (result.lower, result.upper) == pytest.approx(limits, abs=5e-5)


@given(st.tuples(*[st.integers(0, 30)] * 4).filter(sum))
def test_a_paired_interval_is_in_range_and_mirrors(table):
    result, mirrored = paired(*table), paired(table[0], table[2], table[1], table[3])
    gap = result.difference
    assert -1 - 1e-12 <= gap.lower <= gap.estimate <= gap.upper <= 1 + 1e-12
    assert (gap.lower, result.p_value) == pytest.approx((-mirrored.difference.upper, mirrored.p_value))


@pytest.mark.slow
@pytest.mark.parametrize("seed", [2, 3])
def test_the_reader_average_matches_an_analysis_of_variance_of_pseudovalues(seed):
    """Dorfman, Berbaum and Metz's analysis, as revised by Hillis, equals Obuchowski and Rockette's."""
    n, readers = 20, 3
    cases, rows = random_cases(seed, n=n, readers=readers), []
    for reader, own in cases.groupby("reader"):
        for stage in ("aided", "unaided"):
            truth, score = own["truth"].to_numpy(), own[f"rating_{stage}"].to_numpy()
            whole = metrics.roc_auc_score(truth, score)
            for case in range(n):
                without = metrics.roc_auc_score(np.delete(truth, case), np.delete(score, case))
                rows.append((reader, stage, str(case), n * whole - (n - 1) * without))
    pseudo = pd.DataFrame(rows, columns=["r", "t", "c", "y"])
    squares = anova_lm(ols("y ~ (t + r + c) ** 2", pseudo).fit())["mean_sq"]
    error = squares["t:r"] + max(squares["t:c"] - squares["Residual"], 0)
    freedom = (readers - 1) * (error / squares["t:r"]) ** 2
    means = pseudo.groupby("t")["y"].mean()
    expected = stats.t.interval(
        0.95, freedom, means["aided"] - means["unaided"], np.sqrt(2 * error / (readers * n))
    )
    result = indexed(performance(cases))[AVERAGE, CHANGE].values["auroc"]
    assert (result.lower, result.upper) == pytest.approx(expected)


def test_a_reader_who_stopped_early_limits_the_average_but_not_the_others():
    cases = WORKED.query("reader == 'A' or case in (0, 1, 4, 5)")
    results = indexed(performance(cases))
    assert [results[reader, "aided"].n for reader in (AVERAGE, "A", "B")] == [4, 8, 4]
    assert results[AVERAGE, "model"].values["accuracy"].estimate == 1
    assert [(pair.n, pair.events) for pair in agreement(cases)] == [(4, 2)] * 2


@pytest.mark.slow
@settings(max_examples=15)
@given(st.sets(st.integers(0, 15), min_size=1))
def test_any_part_of_a_study_gives_numbers_or_reasons_and_never_nan(rows):
    results = ReaderResults(PROTOCOL, WORKED.iloc[sorted(rows)])
    table = results.estimates().frame()
    assert table["reason"][table[["estimate", "lower", "upper"]].isna().any(axis=1)].notna().all()
    blocks = [block for section in results.details() for block in section.blocks]
    shown = "".join(block.as_text().to_csv() for block in blocks if isinstance(block, TableBlock))
    assert "nan" not in (str(results.overview().answers) + shown).replace("malignant", "")


def test_a_tables_download_holds_its_unrounded_numbers_and_says_that_they_are_simulated():
    table = ReaderResults(PROTOCOL, WORKED).performance_table().unrounded().set_index(["Reader", "Reading"])
    row = table.loc["A · 8 cases, 4 malignant", "Unaided"]
    assert (row["AUROC"], row["simulated"]) == (12.5 / 16, 1)


def test_ratings_run_from_certainly_negative_to_certainly_positive():
    diagnosis, confidence = pd.Series([0] * 5 + [1] * 5), pd.Series([5, 4, 3, 2, 1, 1, 2, 3, 4, 5])
    assert rating(diagnosis, confidence).tolist() == list(range(1, 11))


def test_the_long_table_has_every_answer_beside_its_own_case(library):
    made, readers = start(library, readers=["=cmd()", "Bo"], size=4)
    for reader in readers:
        read(reader, 1, (0, 5), (1, 2))
        read(reader, 2, (1, 1), None)
    organising.close(made.id)
    table = pd.read_csv(io.BytesIO(csv_bytes(responses(made.id))))
    assert table["reader"].tolist() == ["'=cmd()"] * 3 + ["Bo"] * 3
    assert table["condition"].tolist() == ["unaided", "aided", "unaided"] * 2
    assert table["rating"].tolist() == [1, 7, 6] * 2
    assert table["case"].tolist() == [bags_of(reader)[place] for reader in readers for place in (0, 0, 1)]
    held_out = library.study.predictions.query("method == 'gated' and validation == 'kfold'").set_index("id")
    assert table["truth"].tolist() == held_out["label"][table["case"]].tolist()
    assert table["model_risk"].tolist() == pytest.approx(held_out["probability"][table["case"]].tolist())
    assert (
        finished_cases(responses(made.id))[["rating_unaided", "rating_aided"]].values.tolist() == [[1, 7]] * 2
    )


def test_a_study_closed_unread_has_an_empty_table(library):
    made, _ = start(library)
    organising.close(made.id)
    assert finished_cases(responses(made.id)).empty
