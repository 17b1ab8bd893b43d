"""The clinical and combined models written out, so that a reader can work out a risk by hand."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from milcore.analysis.blocks import TableBlock
from milcore.mil.clinical.models import ClinicalModels, Regression
from milcore.mil.clinical.variable import Variable
from milcore.mil.methods import CLINICAL_METHODS, method_title

_DIGITS = 5


def equation_table(models: ClinicalModels, positive: str) -> TableBlock:
    """Tabulate the coefficients of the mean of the fold models' logits, which is what scores a new case."""
    columns = {
        method_title(method): _coefficients(models, [fold.by_method[method] for fold in models.for_new_cases])
        for method in CLINICAL_METHODS
    }
    frame = pd.DataFrame(columns).reset_index(names="Term")
    written = frame.set_index("Term").map(_written).reset_index()
    written.loc[written.index[-1], method_title("clinical")] = "–"
    notes = [
        f"The risk of “{positive}” is 1 / (1 + exp(−z)). For z, add to the intercept each number times its "
        "coefficient, and the coefficient of each category that applies. A number beyond its limits counts "
        "as the nearer limit. A missing value takes the row “missing” alone.",
        f"This is the mean of {len(models.for_new_cases)} fold models, as it scores a new case before any "
        "recalibration. The clinical equation is exact. The combined one is close, since each fold model "
        "takes the logit of its own image model.",
    ]
    caption = "The equations of the clinical and the combined model."
    return TableBlock("equation", caption, written, notes, numbers=frame)


def _coefficients(models: ClinicalModels, folds: list[Regression]) -> dict[str, float]:
    """A stored term is centred on its mean, so a missing value counts as that mean."""
    starts = np.cumsum([variable.width for variable in models.variables])
    *slopes, (image_slope,) = np.split(np.mean([fold.coefficients for fold in folds], axis=0), starts)
    at_means = np.mean([np.multiply(fold.coefficients, fold.means) for fold in folds], axis=0)
    rows = {"Intercept": float(np.mean([fold.bias for fold in folds]) - at_means.sum())}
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
