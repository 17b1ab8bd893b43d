"""Which columns of a predictions table hold the risks, and their values or why they are something else."""

import re
from collections.abc import Iterator
from itertools import combinations

import pandas as pd

from milcore.cohort.labels import Labels, known_positives, outcome_key
from milcore.doors import setting
from milcore.errors import MilcoreError
from milcore.tables.cells import fold, letters
from milcore.tables.headers import header_key, is_further_probability, named_for
from milcore.tables.numbers import fraction
from milcore.tables.table import Table
from milcore.words import listing

_SAMPLED_ROWS = 500
_BEFORE_A_CLASS = "(?:y|pred(?:iction|icted)?|probability|proba?|p|score|class|x){0,3}?"
_ENOUGH_TO_JUDGE = 20
_HIGHEST_SCORE = 10


def possible_risks(table: Table) -> dict[str, pd.Series]:
    """The columns of numbers from 0 to 1 that are not mere classes, each with its first values."""
    found = {}
    for header in table.headers:
        cells = table.filled(header).head(_SAMPLED_ROWS)
        values = cells[cells != ""].map(fraction).astype(float)
        if values.between(0, 1).all() and not values.isin([0, 1]).all():
            found[header] = values
    return found


def find_risks(table: Table, labels: Labels, notes: list[str]) -> tuple[str, ...]:
    """Find the columns of risks, and add to `notes` which were passed over."""
    possible = possible_risks(table)
    named = named_for(table.headers, "probability")
    own = [header for header in named if header_key(header) == "probability"]
    methods = [*own[:1], *filter(is_further_probability, table.headers)]
    others = [header for header in named if header in possible and header not in methods]
    sides = _classes_named(table, labels, list(possible))
    by_class = [header for header in sides if header not in (*methods, *others)]
    pool = [header for header in (*methods, *others, *by_class) if header in possible]
    complements = _complements(table, pool, possible, sides)
    notes += [
        f"{table.name}: '{dropped}' is 1 minus '{kept}', so it was taken for the other outcome's probability."
        for dropped, kept in complements.items()
    ]
    methods = [header for header in methods if header not in complements]
    others += [header for header in by_class if header in complements.values() or not (methods or others)]
    others = _distinct(table, [header for header in others if header not in complements], methods)
    if methods and others and len(own) < 2:
        notes.append(f"{table.name}: {listing(others)} may be a risk too, and was not used. {_choose()}")
    elif len(others) > (0 if methods else 1):
        unclear = f"{listing([*methods[:1], *others])} could each be the risk."
        raise MilcoreError(f"{table.name}: {unclear} {_choose()} Several are compared.")
    # A column that is only named like a risk goes on, to be told what is wrong with its values.
    found = methods or others or ([] if possible else named[:1])
    if not found:
        hint = f" {listing(possible)} could be the risk." if possible else ""
        raise MilcoreError(f"{table.lacks('probability')}{hint} {_choose()}")
    # Several may be methods, as `probability_0` or `probability_no_neg` is, unless both outcomes are spelt.
    spelt = [header for header in found if len(found) == 1 or re.search(r"[^\W\d_]{3}$", header)]
    suspects = spelt if len(found) == 1 or any(map(sides.get, spelt)) else []
    for header in (header for header in suspects if sides.get(header) is False):
        raise MilcoreError(
            f"{table.name}: by its name, '{header}' is the probability of the negative outcome. Give that "
            f"of the positive one, or name the outcome that it predicts with {setting('positive', 'NAME')}. "
            f"If it is the right column, confirm that with {setting('probability', header)}."
        )
    return tuple(found)


def _choose() -> str:
    return f"Choose with {setting('probability', 'COLUMN')}."


def _distinct(table: Table, headers: list[str], methods: list[str]) -> list[str]:
    """Leave out the copies of a method, or of an earlier column."""
    kept: list[str] = []
    for header in headers:
        if not any(table.cells[header].equals(table.cells[other]) for other in (*methods, *kept)):
            kept.append(header)
    return kept


def _classes_named(table: Table, labels: Labels, headers: list[str]) -> dict[str, bool]:
    """Whether each column named after an outcome, such as `prob_1` or `benign`, is the positive one's."""
    pairs = pd.DataFrame({"text": table.cells[labels.column], "code": labels.values}).drop_duplicates()
    classes = {outcome_key(text): bool(code) for text, code in pairs.itertuples(index=False) if code >= 0}
    usual = known_positives(list(classes))
    if usual is not None and all(positive == (key in usual) for key, positive in classes.items()):
        classes = {"0": False, "1": True, "benign": False, "malignant": True} | classes
        classes = {"neg": False, "pos": True, "negative": False, "positive": True} | classes
    spelled = {header_key(key): positive for key, positive in classes.items() if header_key(key)}
    expression = re.compile(f"{_BEFORE_A_CLASS}(?P<name>{'|'.join(map(re.escape, spelled))})")
    found = {}
    for header in headers:
        whole = expression.fullmatch(letters(header))
        last_word = re.split(r"[\W_]+", fold(header))[-1] if is_further_probability(header) else ""
        if (name := whole["name"] if whole else last_word) in spelled:
            found[header] = spelled[name]
    return found


def _complements(
    table: Table, pool: list[str], values: dict[str, pd.Series], sides: dict[str, bool]
) -> dict[str, str]:
    """The negative outcome's columns, each with the positive one's, where a table gives every class."""
    classes = [header for header in pool if header in sides]
    if len(classes) > 2 and sum_to_one([values[header] for header in classes]):
        raise MilcoreError(
            f"{table.name}: {listing(classes)} are the probabilities of {len(classes)} classes, and the "
            f"outcome has two. List them all with {setting('classes', 'A,B,C')}, or add up those of the "
            f"positive outcomes in a column of their own. {_choose()}"
        )
    found = {}
    for first, second in combinations(pool, 2):
        if values[first].nunique() > 1 and sum_to_one([values[first], values[second]]):
            is_first = sides.get(first, sides.get(second) is False)
            is_second = sides.get(second, sides.get(first) is False)
            # Of `probability` and an unnamed complement, the first is the risk by definition.
            if is_first == is_second and header_key(first) != "probability":
                raise MilcoreError(
                    f"{table.name}: '{first}' and '{second}' add up to 1, so one is the probability of the "
                    f"positive outcome and the other of the negative. {_choose()}"
                )
            kept, dropped = (second, first) if is_second and not is_first else (first, second)
            found[dropped] = kept
    return found


def sum_to_one(columns: list[pd.Series]) -> bool:
    """To within the rounding of each to two decimals."""
    totals = pd.concat(columns, axis=1).dropna().sum(axis=1)
    return len(totals) > 0 and bool(((totals - 1).abs() <= 0.0051 * len(columns)).all())


def read_risks(table: Table, column: str, *, of_class: bool = False) -> pd.Series:
    """Read a column of risks. Those of one class among several may all be 0."""
    cells = table.filled(column)
    table.require(column, cells == "", "the probability is missing")
    values = cells.map(fraction).astype(float)
    if 0 < cells.str.endswith("%").sum() < values.gt(0).sum() and values.notna().all():
        row = cells.index[~cells.str.endswith("%") & (values > 0)][0]
        raise MilcoreError(
            f"{table.place(row, column)}: {listing([cells[row]])} has no %, though other risks have. Write "
            "them all alike."
        )
    if len(faulty := cells.index[~values.between(0, 1)]):
        cell = cells[faulty[0]]
        raise MilcoreError(f"{table.place(faulty[0], column)}: {listing([cell])} {_cause(cell, values)}")
    if "%" in column and not cells.str.endswith("%").all():
        raise MilcoreError(
            f"{table.name}: column '{column}' is headed as percentages, but no value is over 1. Divide "
            "them by 100 if they are percentages, and take the % out of the heading."
        )
    if values.isin([0, 1]).all() and not (of_class or header_key(column).startswith("probability")):
        raise MilcoreError(
            f"{table.name}: column '{column}' holds only 0 and 1, so predicted classes rather than "
            "risks. Name the column of predicted risks 'probability'."
        )
    return values


def _cause(cell: str, values: pd.Series) -> str:
    """Why a value is no probability, judged from its whole column."""
    if fraction(cell) is None:
        return "is not a number. Give a probability from 0 to 1, such as 0.25."
    if (~values.between(0, 1)).mean() < 0.05:
        return "is not between 0 and 1, unlike the rest of the column. Correct it."
    whole = (values.dropna() % 1 == 0).all()
    if values.min() < 0 and not whole:
        return "is not between 0 and 1. The column looks like logits: convert them with 1 / (1 + exp(−x))."
    if values.min() < 0 or values.max() <= _HIGHEST_SCORE:
        return (
            f"is not between 0 and 1. The column runs from {values.min():g} to {values.max():g}, like a "
            "score or a grade. Calibration needs risks: give the probability that each score stands for."
        )
    if values.max() <= 100:
        return "is over 1. If the column holds percentages, divide them by 100; a score is not a risk."
    return (
        "is far over 1. If the decimal marks were lost in a spreadsheet, export the table again; a score is "
        "not a risk."
    )


def implausible_risks(table: Table, labels: Labels, column: str, risks: pd.Series) -> Iterator[str]:
    """Signs that a column of valid numbers is not what it is taken for."""
    label, outcomes = labels.column, labels.values[risks.index]
    if len(risks) < _ENOUGH_TO_JUDGE or outcomes.nunique() < 2 or risks.nunique() < 2:
        return
    if risks.min() >= 0.5:
        yield (
            f"{table.name}: no risk in '{column}' is under 0.5, so it may be the confidence in the predicted "
            "class. If so, these results are wrong: take 1 minus it wherever the prediction is negative."
        )
    if ((risks > 0.5) == outcomes)[risks != 0.5].all():
        yield (
            f"{table.name}: '{label}' is positive exactly where '{column}' is over 0.5, so it may be the "
            f"predicted class. If so, choose the true outcome with {setting('label', 'COLUMN')}."
        )
