"""How were the clinical variables read, and what weight does each have in the two models?"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from milcore.analysis.blocks import Section, TableBlock
from milcore.analysis.measures import Quantity
from milcore.analysis.selected import Selected
from milcore.mil.clinical.columns import describe, description_table
from milcore.mil.clinical.models import ClinicalModels
from milcore.mil.clinical.variable import Variable
from milcore.mil.methods import CLINICAL_METHODS, method_title

_NOTE = (
    "Odds ratios of the models that score a new case, averaged over the folds on the log scale. The penalty "
    "shrinks them towards 1, so they have no intervals, and they are no estimates of a cause's effect."
)


def clinical_variables(selected: Selected) -> Section:
    study = selected.dataset.study
    if study is None or (models := study.manifest.clinical) is None:
        return Section("The clinical variables", [])
    descriptions = describe(selected.cases.rows, models.variables)
    notes = [note for description in descriptions for note in (*description.notes, *description.warnings)]
    read = description_table(descriptions).drop(columns="Remarks")
    caption = "Odds ratios of the two models that use them."
    blocks = [
        TableBlock("clinical-variables", "How the clinical variables were read.", read, notes),
        TableBlock("odds-ratios", caption, odds_ratios(models), [_NOTE]),
    ]
    return Section("The clinical variables", blocks, ("22",))


def odds_ratios(models: ClinicalModels) -> pd.DataFrame:
    """A row for each `Term`, and a column for each method."""
    columns = {}
    for method in CLINICAL_METHODS:
        coefficients = np.mean([fold.by_method[method].coefficients for fold in models.for_new_cases], axis=0)
        *own, (image,) = np.split(coefficients, np.cumsum([variable.width for variable in models.variables]))
        logs = dict(pair for term in zip(models.variables, own, strict=True) for pair in _contrasts(*term))
        cells: dict[str, object] = {term: Quantity.of(float(np.exp(log)), 2) for term, log in logs.items()}
        images = f"Images ({method_title(models.image_method)}), for each unit of the logit"
        cells[images] = Quantity.of(float(np.exp(image)), 2) if method == "combined" else "–"
        columns[method_title(method)] = pd.Series(cells)
    return pd.DataFrame(columns).reset_index(names="Term")


def _contrasts(variable: Variable, coefficients: np.ndarray) -> Iterator[tuple[str, float]]:
    name, first = variable.name, float(coefficients[0])
    if variable.kind == "category":
        for level, coefficient in zip(variable.levels[1:], coefficients[1:], strict=True):
            yield f"{name}: {level} against {variable.levels[0]}", coefficient - first
    elif variable.kind == "ordered":
        yield f"{name}, for each step up", first
    elif variable.skewed:
        yield f"{name}, for each doubling of 1 + its value", first * np.log(2)
    else:
        step = 10 ** np.floor(np.log10((variable.high - variable.low) / 2))
        yield f"{name}, for each {step:g} {variable.unit}".strip(), first * step
