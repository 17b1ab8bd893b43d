"""The bootstrap, and the whole `evaluate` command, beside a loop over scikit-learn and statsmodels."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy.special import expit, logit
from sklearn import metrics

from benchmarks.speed.cohorts import DEMO
from benchmarks.speed.measuring import Row, faster, run_python, say, slower, timed, tracked
from milcore.analysis.series import split_series
from milcore.stats.bootstrap import RESAMPLES, count_blocks
from milcore.stats.measures import Measurer
from milcore.stats.sample import Sample
from milcore.study import open_study

MEASURES = ("accuracy", "f1", "auroc", "auprc", "brier", "slope", "intercept_in_the_large")


def one_resample(labels: np.ndarray, risks: np.ndarray) -> list[float]:
    logits, binomial = logit(risks), sm.families.Binomial()
    return [
        metrics.accuracy_score(labels, risks >= 0.5),
        metrics.f1_score(labels, risks >= 0.5),
        metrics.roc_auc_score(labels, risks),
        metrics.average_precision_score(labels, risks),
        metrics.brier_score_loss(labels, risks),
        sm.GLM(labels, sm.add_constant(logits), binomial).fit().params[1],
        sm.GLM(labels, np.ones(len(labels)), binomial, offset=logits).fit().params[0],
    ]


def evaluation_time(table: Path) -> float:
    """Of `milcore.evaluate` alone, in a new process: starting Python would flatter the larger table."""
    script = (
        "import sys, time; from milcore import evaluate; start = time.perf_counter(); "
        "evaluate(sys.argv[1]); print(time.perf_counter() - start)"
    )
    return float(run_python("-c", script, table))


def growth(scratch: Path) -> Row:
    random, tables = np.random.default_rng(0), [scratch / "15000.csv", scratch / "150000.csv"]
    for table in tables:
        risks = expit(random.normal(-0.5, 1.5, int(table.stem)))
        labels = (random.random(len(risks)) < risks).astype(int)
        pd.DataFrame({"label": labels, "probability": risks}).to_csv(table, index=False)
    few, many = (median(evaluation_time(table) for _ in tracked(table.name, range(3))) for table in tables)
    return slower("`evaluate` on 150,000 rows, beside 15,000", many, few, at_most=12)


def rows(scratch: Path) -> Iterator[Row]:
    series = split_series(open_study(DEMO).predictions)
    labels, risks = (series[0].rows[column].to_numpy() for column in ("label", "probability"))

    def ours(seed: int) -> dict:
        return Measurer(Sample.of(labels, risks)).bootstrap(MEASURES, seed=seed)

    # Draws are cached by seed, so each round takes its own. The loop gets the first round's.
    our_time = median(timed(partial(ours, seed)) for seed in range(5))
    counts = np.concatenate(list(count_blocks(len(labels), resamples=RESAMPLES, seed=0)))
    draws, theirs = [np.repeat(np.arange(len(labels)), count) for count in counts], []
    say("The loop")
    loop_time = timed(lambda: theirs.extend(one_resample(labels[drawn], risks[drawn]) for drawn in draws))
    limits = [(ours(0)[name].lower, ours(0)[name].upper) for name in MEASURES]
    np.testing.assert_allclose(limits, np.quantile(theirs, [0.025, 0.975], axis=0).T, atol=1e-6)
    yield faster("2,000 resamples of 7 measures, 1,457 patients", our_time, loop_time, at_least=50)

    command = partial(run_python, "-m", "milcore", "evaluate", DEMO, "--json")
    whole = median(timed(command) for _ in tracked("The command", range(3)))
    work = f"`milcore evaluate {DEMO}`, start to finish, for each of its {len(series)} results"
    yield faster(work, whole / len(series), loop_time, at_least=25)
    yield growth(scratch)
