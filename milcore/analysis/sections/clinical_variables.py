"""What do the clinical and combined models make of each variable? Their odds ratios and equations."""

import re
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from milcore.analysis.blocks import Section, TableBlock
from milcore.analysis.measures import Quantity
from milcore.analysis.selected import Selected
from milcore.mil.clinical.columns import describe, description_table
from milcore.mil.clinical.models import ClinicalModels
from milcore.mil.clinical.variable import Variable
from milcore.mil.methods import CLINICAL_METHODS, method_title
from milcore.outcome import Outcome
from milcore.tables.column import Column
from milcore.words import in_words

_ODDS_OF = "Odds of"
_OF_ALL = {"selection": "all cases"}
_DIGITS = 5
_ODDS_NOTE = (
    "Odds ratios of the models that score a new case, averaged over the folds on the log scale. The penalty "
    "shrinks them towards 1, so they have no intervals, and they are no estimates of a cause's effect."
)


def clinical_variables(selected: Selected) -> Section:
    study = selected.dataset.model
    if study is None or (models := study.clinical) is None:
        return Section("The clinical variables", [])
    descriptions = describe(selected.cases.rows, models.variables)
    notes = [note for description in descriptions for note in (*description.notes, *description.warnings)]
    read = description_table(descriptions).drop(columns="Remarks")
    caption, outcome = "Odds ratios of the two models that use them.", study.manifest.outcome
    odds = _for_each_logit(lambda logit: odds_ratios(models, selected.dataset.cases, logit), outcome)
    blocks = [
        TableBlock("clinical-variables", "How the clinical variables were read.", read, notes),
        TableBlock("odds-ratios", caption, odds, [_ODDS_NOTE], _ODDS_OF, about=_OF_ALL),
        equation_table(models, outcome),
    ]
    return Section("The clinical variables", blocks, ("22",)).about(positive=None, recalibration="none")


def odds_ratios(models: ClinicalModels, cases: pd.DataFrame, logit: int = 0) -> pd.DataFrame:
    """A row for each `Term`, and a column for each method."""
    columns = {}
    for method in CLINICAL_METHODS:
        coefficients = np.mean(
            [fold.by_method[method].coefficients[logit] for fold in models.for_new_cases], axis=0
        )
        *own, (image,) = np.split(coefficients, np.cumsum([variable.width for variable in models.variables]))
        logs = dict(
            pair for term in zip(models.variables, own, strict=True) for pair in _contrasts(*term, cases)
        )
        cells: dict[str, object] = {term: Quantity.of(float(np.exp(log)), 2) for term, log in logs.items()}
        images = f"Images ({method_title(models.image_method)}), for each unit of the logit"
        cells[images] = Quantity.of(float(np.exp(image)), 2) if method == "combined" else "–"
        columns[method_title(method)] = pd.Series(cells)
    return pd.DataFrame(columns).reset_index(names="Term")


def _contrasts(
    variable: Variable, coefficients: np.ndarray, cases: pd.DataFrame
) -> Iterator[tuple[str, float]]:
    entry, first = variable.entry, float(coefficients[0])
    name, held = entry.label, list(Column(variable, cases[variable.name]).groups())
    if variable.kind == "category":
        for level, coefficient in zip(variable.levels[1:], coefficients[1:], strict=True):
            yield (
                f"{name}: {entry.value(level)} against {entry.value(variable.levels[0])}",
                coefficient - first,
            )
    elif len(held) == 2 and len(variable.levels) <= 2:
        low, high = variable.terms(held)[:, 0]
        yield f"{name}: {entry.measured(held[1])} against {entry.measured(held[0])}", first * (high - low)
    elif variable.kind == "ordered":
        yield f"{name}, for each step up", first
    elif variable.skewed:
        yield f"{name}, for each doubling of 1 + its value", first * np.log(2)
    else:
        step = 10 ** np.floor(np.log10((variable.high - variable.low) / 2))
        unit = re.sub(r"^(year|month|week|day)s$", r"\1", entry.unit) if step == 1 else entry.unit
        yield f"{name}, for each {step:g} {unit}".strip(), first * step


def equation_table(models: ClinicalModels, outcome: Outcome) -> TableBlock:
    """Tabulate the coefficients of the mean of the fold models' logits, which is what scores a new case."""

    def equation(logit: int) -> pd.DataFrame:
        columns = {method_title(method): _coefficients(models, method, logit) for method in CLINICAL_METHODS}
        return pd.DataFrame(columns).reset_index(names="Term")

    frame = _for_each_logit(equation, outcome)
    written = frame.assign(**{title: frame[title].map(_written) for title in frame.columns[-2:]})
    written.loc[frame["Term"] == frame["Term"].iloc[-1], method_title("clinical")] = "–"
    risk = f"The risk of “{outcome.label_names[1]}” is 1 / (1 + exp(−z))."
    if outcome.has_many:
        risk = (
            f"Each class has a z, its log-odds against “{outcome.classes[0]}”, whose own z is 0. A class's "
            f"risk is exp(z) over the sum of all classes' exp(z). The images' logit is the logarithm of "
            f"their risk of that class over their risk of “{outcome.classes[0]}”."
        )
        if len(outcome.positive) > 1:
            risk += f" The risk that is analysed here is the sum of those of {in_words(outcome.positive)}."
    notes = [
        f"{risk} For z, add to the intercept each number times its coefficient, and the coefficient of each "
        "category that applies. A number beyond its limits counts as the nearer limit. A missing value takes "
        "the row “missing” alone.",
        f"This is the mean of {len(models.for_new_cases)} fold models, as it scores a new case before any "
        "recalibration. The clinical equation is exact. The combined one is close, since each fold model "
        "takes the logit of its own image model.",
    ]
    caption = "The equations of the clinical and the combined model."
    return TableBlock("equation", caption, written, notes, _ODDS_OF, numbers=frame, about=_OF_ALL)


def _for_each_logit(table: Callable[[int], pd.DataFrame], outcome: Outcome) -> pd.DataFrame:
    """Stack the logits' tables. With more than two classes, a first column says which against which."""
    if not outcome.has_many:
        return table(0)
    first, *others = outcome.classes
    tables = {f"{name} against {first}": table(logit) for logit, name in enumerate(others)}
    return pd.concat(tables, names=[_ODDS_OF]).reset_index(_ODDS_OF).reset_index(drop=True)


def _coefficients(models: ClinicalModels, method: str, logit: int) -> dict[str, float]:
    """A stored term is centred on its mean, so a missing value counts as that mean."""
    folds = [fold.by_method[method] for fold in models.for_new_cases]
    starts = np.cumsum([variable.width for variable in models.variables])
    *slopes, (image_slope,) = np.split(np.mean([fold.coefficients[logit] for fold in folds], axis=0), starts)
    at_means = np.mean([np.multiply(fold.coefficients, fold.means)[logit] for fold in folds], axis=0)
    rows = {"Intercept": float(np.mean([fold.bias[logit] for fold in folds]) - at_means.sum())}
    for variable, slope, at_mean in zip(models.variables, slopes, np.split(at_means, starts), strict=False):
        reference = (
            0.0 if variable.kind == "number" else float(variable.terms(variable.levels[:1])[0] @ slope)
        )
        rows["Intercept"] += reference
        rows |= {term: value - reference for term, value in _terms(variable, slope)}
        rows[f"{variable.entry.label}: missing"] = float(at_mean.sum()) - reference
    return rows | {f"Logit of the images' risk ({method_title(models.image_method)})": float(image_slope)}


def _terms(variable: Variable, slope: np.ndarray) -> Iterator[tuple[str, float]]:
    entry = variable.entry
    if variable.kind == "number":
        low, high = map(_written, variable.bounds)
        term = f"ln(1 + {entry.title})" if variable.skewed else entry.title
        yield f"{term}, for values from {low} to {high}", float(slope[0])
    else:
        for level, value in zip(variable.levels, variable.terms(variable.levels) @ slope, strict=True):
            yield f"{entry.label}: {entry.value(level)}", float(value)


def _written(number: float) -> str:
    text = np.format_float_positional(number + 0.0, precision=_DIGITS, fractional=False, trim="-")
    return text.replace("-", "−")
