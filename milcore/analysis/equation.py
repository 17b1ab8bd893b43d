"""The clinical and combined models written out, so that a reader can work out a risk by hand."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from milcore.analysis.blocks import TableBlock
from milcore.mil.clinical.models import ClinicalModels
from milcore.mil.clinical.variable import Variable
from milcore.mil.methods import CLINICAL_METHODS, method_title
from milcore.outcome import Outcome
from milcore.words import in_words

ODDS_OF = "Odds of"
_DIGITS = 5


def equation_table(models: ClinicalModels, outcome: Outcome) -> TableBlock:
    """Tabulate the coefficients of the mean of the fold models' logits, which is what scores a new case."""

    def equation(logit: int) -> pd.DataFrame:
        columns = {method_title(method): _coefficients(models, method, logit) for method in CLINICAL_METHODS}
        return pd.DataFrame(columns).reset_index(names="Term")

    frame = for_each_logit(equation, outcome)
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
    return TableBlock("equation", caption, written, notes, ODDS_OF, numbers=frame)


def for_each_logit(table: Callable[[int], pd.DataFrame], outcome: Outcome) -> pd.DataFrame:
    """Stack the logits' tables. With more than two classes, a first column says which against which."""
    if not outcome.has_many:
        return table(0)
    first, *others = outcome.classes
    tables = {f"{name} against {first}": table(logit) for logit, name in enumerate(others)}
    return pd.concat(tables, names=[ODDS_OF]).reset_index(ODDS_OF).reset_index(drop=True)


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
