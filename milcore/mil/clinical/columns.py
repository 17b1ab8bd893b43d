"""From a table's columns to a model's variables, with how each was understood and the reasons to doubt it."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from milcore.errors import MilcoreError
from milcore.mil.clinical.variable import Variable
from milcore.outcome import CLASS, RISK_PREFIX
from milcore.stats.discrimination import Ranking
from milcore.stats.sample import Sample
from milcore.tables import spelling
from milcore.tables.column import Column, Value, read_column
from milcore.tables.names import matching
from milcore.tables.numbers import AmbiguousError
from milcore.tables.spelling import is_rads
from milcore.words import counted, listing

MOST_CATEGORIES = 20
FEWEST_PATIENTS = 3
"""A rarer category teaches nothing, and its name in a stored model could point to a patient."""
_NOT_VARIABLES = {"bag", "id", "patient", "label", "validation", "fold", "method", "probability", "threshold"}
_SKEWED = 2
_REACH = 0.5
"""Far enough for the patients whom the stored range leaves out, and not for a slip such as an age of 570."""
GIVES_AWAY = 0.98
"""The AUROC of one variable alone that no examination before the diagnosis is likely to reach."""
_MISSINGNESS_GAP = 0.2
_MISSINGNESS_P = 0.01


def clinical_columns(cases: pd.DataFrame) -> list[str]:
    """List the columns that describe the patient, and not the study."""
    return [name for name in _variable_columns(cases) if name != "center"]


def _variable_columns(cases: pd.DataFrame) -> list[str]:
    risks = [RISK_PREFIX + name for name in cases[CLASS].unique()] if CLASS in cases else []
    return [name for name in cases.columns if name not in {*_NOT_VARIABLES, CLASS, *risks}]


def candidates(cases: pd.DataFrame, *, ambiguous: bool = False) -> list[str]:
    """List the columns that can serve as a variable and, if asked, those that could but for an ambiguity."""
    usable = []
    for name in clinical_columns(cases):
        try:
            understand(cases, [name])
        except MilcoreError as error:
            if not (ambiguous and isinstance(error, AmbiguousError)):
                continue
        usable.append(name)
    return usable


def understand(
    cases: pd.DataFrame,
    names: Sequence[str],
    *,
    order: Mapping[str, Sequence[str]] | None = None,
    categorical: Collection[str] = (),
) -> tuple[Variable, ...]:
    """Make a variable of each named column. `cases` has a row per bag, with `patient`."""
    variables = {}
    for name in names:
        column = column_named(cases, name, order=order, categorical=categorical)
        is_stated = matching(column.coding.name, order or {}) is not None
        variables[column.coding.name] = _storable(column, cases["patient"].to_numpy(), is_stated=is_stated)
    return tuple(variables.values())


def column_named(
    cases: pd.DataFrame,
    name: str,
    *,
    order: Mapping[str, Sequence[str]] | None = None,
    categorical: Collection[str] = (),
) -> Column:
    """Find and read a column. `order` and `categorical` are the recipe's keys of those names."""
    offered = _variable_columns(cases)
    if found := matching(name, offered):
        stated = (order or {}).get(matching(found, order or {}) or "", ())
        return read_column(cases[found], order=stated, categorical=bool(matching(found, categorical)))
    close, others = get_close_matches(name, offered, n=1), clinical_columns(cases)
    choice = f"Choose from {listing(others, limit=30)}." if others else "Add it to the table."
    raise MilcoreError(
        f"The table has no column {listing([name])} with one clinical value for each case. "
        + (f"Did you mean '{close[0]}'?" if close else choice)
    )


def whole_variable(column: Column) -> Variable:
    """Make a variable with every level and the whole range, which is therefore not to be stored."""
    if column.coding.kind != "number":
        return Variable(**dict(column.coding))
    numbers = column.numbers[~np.isnan(column.numbers)]
    low, high = _rounded_outward(numbers.min(), numbers.max())
    skewness = np.mean(((numbers - numbers.mean()) / (numbers.std() or 1)) ** 3)
    skewed = bool(low >= 0 and skewness > _SKEWED)
    return Variable(**dict(column.coding), low=low, high=high, skewed=skewed)


def _storable(column: Column, patients: np.ndarray, *, is_stated: bool) -> Variable:
    """Leave out what only one or two patients hold: rare levels, and the ends of a number's range."""
    variable = whole_variable(column)
    if len(variable.levels) > MOST_CATEGORIES:
        raise MilcoreError(
            f"The column '{variable.name}' holds {len(variable.levels):,} different texts, so it is neither "
            f"a number nor a category. Group them into at most {MOST_CATEGORIES} categories, or choose "
            "another column."
        )
    by_patient = pd.Series(column.numbers).dropna().groupby(patients[~np.isnan(column.numbers)])
    if variable.kind == "number":
        depth = min(FEWEST_PATIENTS, by_patient.ngroups // 5) or 1
        low, high = by_patient.min().nsmallest(depth).max(), by_patient.max().nlargest(depth).min()
        varies = low < high
        low, high = _rounded_outward(low, high) if varies else (low, high)
        variable = variable.model_copy(update={"low": low, "high": high, "reach": _REACH})
    elif is_stated:
        varies = pd.Series(column.numbers).nunique() > 1
    else:
        common = [name for name, held in column.groups().items() if len({*patients[held]}) >= FEWEST_PATIENTS]
        varies = len(common) > 1
        changes = {"levels": tuple(common), "joins_neighbour": variable.kind == "ordered"}
        variable = variable.model_copy(update=changes)
    if not varies:
        raise MilcoreError(
            f"The column '{variable.name}' cannot tell cases apart: it needs two different values with "
            f"{FEWEST_PATIENTS} or more patients on each side. Choose another."
        )
    return variable


def _rounded_outward(low: float, high: float) -> tuple[float, float]:
    """Round to steps of 1, 2 or 5 near a tenth of the range, so that neither end is a patient's own value."""
    tenth = (high - low) / 10 or 1
    power = 10 ** np.floor(np.log10(tenth))
    step = max(factor * power for factor in (1, 2, 5) if factor * power <= tenth * (1 + 1e-9))
    digits = 1 - int(np.log10(power))
    lower, upper = np.floor(low / step) * step, np.ceil(high / step) * step
    return min(round(float(lower), digits), float(low)), max(round(float(upper), digits), float(high))


@dataclass(frozen=True)
class Description:
    variable: Variable
    cases: int
    missing: int
    """Cases with no usable value."""
    remarks: tuple[str, ...]
    """What was assumed. These quote cells, so they are shown and never stored."""
    notes: tuple[str, ...]
    """Which cells were set aside, with no free text or date quoted, so that a report may hold them."""
    warnings: tuple[str, ...]
    """These hold counts alone, so a study may keep them."""


def describe(cases: pd.DataFrame, variables: Sequence[Variable]) -> tuple[Description, ...]:
    """Describe each variable. `cases` has a row per bag, with `patient`, `label` and `center` too."""
    return tuple(_described(cases, variable) for variable in variables)


def description_table(descriptions: Sequence[Description]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "Column": description.variable.entry.title,
            "Understood as": description.variable.understood_as,
            "Missing": f"{description.missing:,} of {description.cases:,}",
            "Remarks": " ".join(description.remarks),
        }
        for description in descriptions
    )


def _described(cases: pd.DataFrame, variable: Variable) -> Description:
    column = Column(variable, cases[variable.name])
    missing = np.isnan(column.numbers)
    warnings = (
        *_gives_away(variable, column.numbers[~missing], cases["label"].to_numpy()[~missing]),
        *_marked_by_missingness(variable, missing, cases),
        *_proven_cancer(variable, column.values),
        *_unusable(variable, column.values, cases["patient"]),
    )
    remarks, notes = tuple(_remarks(variable, column)), tuple(column.notes())
    return Description(variable, len(missing), int(missing.sum()), remarks, notes, warnings)


def _remarks(variable: Variable, column: Column) -> Iterator[str]:
    yield from column.notes(quoting=True)
    statuses = {value.status for value in column.values}
    if variable.kind == "category" and "unreadable" in statuses:
        yield f"A category needs {FEWEST_PATIENTS} patients in training."
    outside = [value for value in column.values if value.status == "out of range"]
    if variable.kind == "ordered" and outside:
        rare = listing(dict.fromkeys(value.shown for value in outside))
        yield f"Counted as a neighbouring level, since few training patients had it: {rare}."
    low, high = variable.bounds
    if variable.kind == "number" and (far := [v.shown for v in outside if not low <= v.number <= high]):
        yield f"Held to between {low:.4g} and {high:.4g}, being far from the rest: {listing(far)}."
    if len(variable.named_codes) > 2:
        yield "Its codes are taken as steps on a scale. If they have no order, read it as categories."
    if variable.skewed:
        yield "A few values are far larger than the rest, so the models take the logarithm."


def _gives_away(variable: Variable, numbers: np.ndarray, labels: np.ndarray) -> Iterator[str]:
    if len(set(labels)) < 2:
        return
    series = pd.Series(labels).groupby(numbers).transform("mean") if variable.kind == "category" else numbers
    sample = Sample.of(labels, pd.Series(series).rank(pct=True))
    auroc = float(Ranking(sample, sample.once).auroc()[0])
    if (strength := max(auroc, 1 - auroc)) >= GIVES_AWAY:
        yield (
            f"'{variable.label}' alone all but gives the outcome away (AUROC {strength:.2f}). If it was "
            "recorded after the diagnosis, or derived from it, leave it out."
        )


def _marked_by_missingness(variable: Variable, missing: np.ndarray, cases: pd.DataFrame) -> Iterator[str]:
    consequence = "A model can learn that instead of the value, which would not carry over to other patients."
    outcomes = cases["label"].map({0: "without the outcome", 1: "with the outcome"})
    centres = cases["center"].map(lambda name: f"at {listing([name])}" if name else "with no centre")
    for what, groups in (("the outcome", outcomes), ("a centre", centres)):
        if group := _most_marked(missing, groups.to_numpy()):
            inside = (groups == group).to_numpy()
            yield (
                f"Whether '{variable.label}' is missing marks {what}: it is missing in "
                f"{missing[inside].sum():,} of {counted(int(inside.sum()), 'case')} {group}, and in "
                f"{missing[~inside].sum():,} of the other {(~inside).sum():,}. {consequence}"
            )


def _most_marked(missing: np.ndarray, groups: np.ndarray) -> str | None:
    """The group whose share of missing values differs most surely from the rest's, if it differs much."""
    names, share = np.unique(groups), missing.mean()
    if len(names) < 2 or share in (0, 1):
        return None
    found = []
    for name in names:
        inside = groups == name
        gap = missing[inside].mean() - missing[~inside].mean()
        chi_square = gap**2 / (share * (1 - share) * (1 / inside.sum() + 1 / (~inside).sum()))
        if abs(gap) >= _MISSINGNESS_GAP and chdtrc(1, chi_square) * (len(names) - 1) < _MISSINGNESS_P:
            found.append((round(chi_square, 6), gap, name))
    return max(found)[2] if found else None


def _proven_cancer(variable: Variable, values: list[Value]) -> Iterator[str]:
    if is_rads(variable.name, variable.levels) and variable.kind != "category":
        shown = [value.shown for value in values if not np.isnan(value.number)]
        if count := sum(spelling.grade(spelling.key(text)) == (6, "") for text in shown):
            yield (
                f"'{variable.label}' is 6 in {counted(count, 'case')}. On such scales that means a proven "
                "cancer: state an order without it."
            )


def _unusable(variable: Variable, values: list[Value], patients: pd.Series) -> Iterator[str]:
    statuses = np.array([value.status for value in values])
    if set(statuses) == {"missing"}:
        yield f"'{variable.label}' is missing in every case, so the training average stands in for it."
    if count := int((statuses == "unreadable").sum()):
        cases = counted(count, "case")
        yield f"'{variable.label}' has an unusable value in {cases}, which counts as missing."
    outside = (statuses == "out of range") & (variable.kind == "number")
    above = np.array([value.number > variable.high for value in values], dtype=bool)
    # The training range itself leaves out up to two patients at each end.
    if max(patients[outside & side].nunique() for side in (above, ~above)) >= FEWEST_PATIENTS:
        yield (
            f"'{variable.label}' is outside the training range ({variable.seen}) in "
            f"{counted(int(outside.sum()), 'case')}. Check that its unit is the same."
        )
