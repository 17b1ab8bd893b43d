import numpy as np
import pandas as pd
import pytest

from milcore.analysis.sections.clinical_variables import equation_table
from milcore.mil.clinical.models import ClinicalModels, FoldModels, Regression
from milcore.mil.clinical.variable import Variable
from milcore.outcome import Outcome
from milcore.stats.multinomial import class_risks

VARIABLES = (
    Variable(name="age", kind="number", low=20, high=80),
    Variable(name="marker", kind="number", low=0, high=900, skewed=True),
    Variable(name="side", kind="category", levels=("left", "right", "both")),
    Variable(name="grade", kind="ordered", levels=("low", "mid", "high"), steps=(1, 2, 4)),
)


@pytest.mark.parametrize("classes", [("well", "ill"), ("well", "viral", "bacterial")])
def test_the_printed_equations_give_the_models_risks(classes):
    random, logits = np.random.default_rng(0), len(classes) - 1

    def regression(image):
        coefficients = random.normal(size=(logits, 7)) * [0.03, 0.3, 1, 1, 1, 0.3, image]
        means = random.uniform(size=(logits, 7)) * [60, 4, 1, 1, 1, 3, 1]
        bias = random.normal(size=logits)
        return Regression(bias=bias, coefficients=coefficients, means=means, prior_variance=1)

    folds = [
        FoldModels(validation=validation, fold=fold, clinical=regression(0), combined=regression(1))
        for validation, fold in (("kfold", "1"), ("kfold", "2"), ("kfold", "3"), ("loco", "North"))
    ]
    models = ClinicalModels(variables=VARIABLES, image_method="gated", folds=folds)
    values = {"age": ["15", "47", "85"], "marker": ["0", "35", "900"]}
    values |= {variable.name: variable.levels for variable in VARIABLES[2:]}
    cases = pd.DataFrame({name: random.choice([*cells, ""], 60) for name, cells in values.items()})
    images = random.normal(size=(60, logits))
    expected = models.probabilities(cases, np.tile(class_risks(images), (3, 1, 1)))

    printed = equation_table(models, Outcome.of(classes)).frame
    equations = [printed]
    if logits > 1:
        equations = [printed[printed["Odds of"] == f"{name} against well"] for name in classes[1:]]
    for method in ("Clinical", "Combined"):
        z = [
            by_hand(rows.set_index("Term")[method], cases, own)
            for rows, own in zip(equations, images.T, strict=True)
        ]
        assert class_risks(np.transpose(z)) == pytest.approx(expected[method.lower()], abs=1e-4)


def by_hand(cells, cases, images):
    row, logits = cells.replace("–", "0").str.replace("−", "-").astype(float), []
    for case, image in zip(cases.itertuples(), images, strict=True):
        z = row["Intercept"] + row["Logit of the images' risk (MIL+GA)"] * image
        z += row[f"Side: {case.side or 'missing'}"] + row[f"Grade: {case.grade or 'missing'}"]
        if case.age:
            z += row["Age, for values from 20 to 80"] * np.clip(float(case.age), 20, 80)
        if case.marker:
            z += row["ln(1 + Marker), for values from 0 to 900"] * np.log1p(float(case.marker))
        logits.append(z + row["Age: missing"] * (not case.age) + row["Marker: missing"] * (not case.marker))
    return logits
