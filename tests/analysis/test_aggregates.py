from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from milcore.analysis.aggregates import SMALLEST_GROUP, case_mix, summarise
from milcore.analysis.series import split_series
from milcore.analysis.verdict import judge_calibration
from milcore.outcome import TWO_CLASSES


def cohort(seed, *, age, smokers, age_header="age"):
    random, ids = np.random.default_rng(seed), [f"P{n}" for n in range(200)]
    risks = random.beta(2, 3, 200)
    bags = pd.DataFrame({"bag": ids, "patient": ids, "center": "", "label": random.binomial(1, risks)})
    predictions = bags.assign(id=ids, validation="kfold", fold="1", method="gated", probability=risks)
    bags[age_header] = random.normal(age, 10, 200).round().astype(str)
    bags["smoker"] = np.where(np.arange(200) < smokers, "yes", "no")
    bags["stage"] = ["IV"] + ["I", "II"] * 99 + ["I"]
    bags["weight"] = ["93.5", "71.5"] + [""] * 198
    manifest = SimpleNamespace(outcome=TWO_CLASSES, model_only=False, validations=("kfold",))
    return SimpleNamespace(manifest=manifest, bags=bags, predictions=predictions, images=ids)


def test_a_summary_has_the_pages_verdict_and_nothing_of_one_patient():
    study = cohort(0, age=50, smokers=20)
    summary = summarise(study)
    verdict, method = judge_calibration(split_series(study.predictions)[0]), summary.methods["gated"]
    assert (method.verdict, method.metrics) == (verdict.sentence, verdict.evidence.metrics)
    assert min(group.cases for group in method.groups) >= SMALLEST_GROUP
    assert sum(group.cases * group.observed.estimate for group in method.groups) == pytest.approx(
        summary.events
    )
    assert {each.variable.name: each.variable.levels for each in summary.columns} == {
        "age": (),
        "smoker": ("no", "yes"),
        "stage": ("I", "II"),
    }


def test_standardised_differences_equal_the_textbook_formulas():
    ours, theirs = cohort(0, age=50, smokers=20), cohort(1, age=62, smokers=40, age_header="Age")
    found = case_mix(summarise(ours), summarise(theirs), theirs.bags, method="gated", outcome="malignant")
    by_title = {each.title: each for each in found}
    a, b = ours.bags["age"].astype(float), theirs.bags["Age"].astype(float)
    assert by_title["Age"].standardised == pytest.approx(
        (b.mean() - a.mean()) / np.sqrt((a.var() + b.var()) / 2)
    )
    assert by_title["Smoker: yes"].standardised == pytest.approx(0.1 / np.sqrt((0.09 + 0.16) / 2))
    assert [each.title for each in found if each.is_large] == ["Age"]
