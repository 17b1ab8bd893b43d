"""Which columns of a predictions table hold the risks."""

import re
from dataclasses import dataclass
from itertools import combinations

import pandas as pd

from milcore.cohort.labels import Labels, known_positives, outcome_key
from milcore.doors import setting
from milcore.errors import MilcoreError
from milcore.tables.cells import fold
from milcore.tables.headers import header_key, is_further_probability, named_for
from milcore.tables.numbers import fraction
from milcore.tables.table import Table
from milcore.words import listing

_SAMPLED_ROWS = 500
_BEFORE_A_CLASS = "(?:y|pred(?:iction|icted)?|probability|proba?|p|score|class|x){0,3}?"


@dataclass(frozen=True)
class RiskColumns:
    headers: tuple[str, ...]
    notes: tuple[str, ...] = ()


def possible_risks(table: Table) -> dict[str, pd.Series]:
    """The columns of numbers from 0 to 1 that are not mere classes, each with its first values."""
    found = {}
    for header in table.headers:
        cells = table.filled(header).head(_SAMPLED_ROWS)
        values = cells[cells != ""].map(fraction).astype(float)
        if values.between(0, 1).all() and not values.isin([0, 1]).all():
            found[header] = values
    return found


def find_risks(table: Table, label: str, labels: Labels) -> RiskColumns:
    possible = possible_risks(table)
    named = named_for(table.headers, "probability")
    own = [header for header in named if header_key(header) == "probability"]
    methods = [*own[:1], *filter(is_further_probability, table.headers)]
    others = [header for header in named if header in possible and header not in methods]
    sides = _classes_named(table, label, labels, list(possible))
    by_class = [header for header in sides if header not in (*methods, *others)]
    pool = [header for header in (*methods, *others, *by_class) if header in possible]
    complements = _complements(table, pool, possible, sides)
    notes = [
        f"{table.name}: '{dropped}' is 1 minus '{kept}', so it was taken for the other outcome's probability."
        for dropped, kept in complements.items()
    ]
    methods = [header for header in methods if header not in complements]
    others += [header for header in by_class if header in complements.values() or not (methods or others)]
    others = _distinct(table, [*methods, *(header for header in others if header not in complements)])[
        len(methods) :
    ]
    if methods and others and len(own) < 2:
        notes.append(f"{table.name}: {listing(others)} may be a risk too, and was not used. {_choose()}")
    elif len(others) > (0 if methods else 1):
        rivals = [*methods[:1], *others]
        message = f"{table.name}: {listing(rivals)} could each be the risk. {_choose()} Several are compared."
        raise MilcoreError(message)
    # A column that is only named like a risk goes on, to be told what is wrong with its values.
    found = methods or others or ([] if possible else named[:1])
    if not found:
        hint = f" {listing(possible)} could be the risk." if possible else ""
        message = f"{table.name} has no 'probability' column; it has {listing(table.headers, limit=30)}."
        raise MilcoreError(f"{message}{hint} {_choose()}")
    if len(found) == 1 and sides.get(found[0]) is False:
        message = (
            f"{table.name}: by its name, '{found[0]}' is the probability of the negative outcome. Give that "
            f"of the positive one, or name the outcome that it predicts with {setting('positive', 'NAME')}. "
            f"If it is the right column, confirm that with {setting('probability', found[0])}."
        )
        raise MilcoreError(message)
    return RiskColumns(tuple(found), tuple(notes))


def _choose() -> str:
    return f"Choose with {setting('probability', 'COLUMN')}."


def _distinct(table: Table, headers: list[str]) -> list[str]:
    """Less the copies of an earlier column, though a further method may well agree with the first."""
    kept: list[str] = []
    for header in headers:
        if is_further_probability(header) or not any(
            table.cells[header].equals(table.cells[h]) for h in kept
        ):
            kept.append(header)
    return kept


def _classes_named(table: Table, label: str, labels: Labels, headers: list[str]) -> dict[str, bool]:
    """Whether each column named after an outcome, such as `prob_1` or `benign`, is the positive one's."""
    pairs = pd.DataFrame({"text": table.cells[label], "code": labels.values}).drop_duplicates()
    classes = {outcome_key(text): bool(code) for text, code in pairs.itertuples(index=False) if code >= 0}
    usual = known_positives(list(classes))
    if usual is not None and all(positive == (key in usual) for key, positive in classes.items()):
        classes = {"0": False, "1": True, "benign": False, "malignant": True} | classes
        classes = {"neg": False, "pos": True, "negative": False, "positive": True} | classes
    spelled = {header_key(key): positive for key, positive in classes.items() if header_key(key)}
    expression = re.compile(f"{_BEFORE_A_CLASS}(?P<name>{'|'.join(map(re.escape, spelled))})")
    found = {}
    for header in headers:
        whole = expression.fullmatch(re.sub(r"[\W_]", "", fold(header)))
        last_word = re.split(r"[\W_]+", fold(header))[-1] if is_further_probability(header) else ""
        if (name := whole["name"] if whole else last_word) in spelled:
            found[header] = spelled[name]
    return found


def _complements(
    table: Table, pool: list[str], values: dict[str, pd.Series], sides: dict[str, bool]
) -> dict[str, str]:
    """The negative outcome's columns, each with the positive one's, where a table gives every class."""
    classes = [header for header in pool if header in sides]
    if len(classes) > 2 and _sum_to_one([values[header] for header in classes]):
        message = (
            f"{table.name}: {listing(classes)} are the probabilities of {len(classes)} classes, and milcore "
            f"compares two. Add up those of the positive outcomes in a column of their own. {_choose()}"
        )
        raise MilcoreError(message)
    found = {}
    for first, second in combinations(pool, 2):
        if values[first].nunique() > 1 and _sum_to_one([values[first], values[second]]):
            positive = [
                header
                for header, other in ((first, second), (second, first))
                if sides.get(header, sides.get(other) is False)
            ]
            # Of `probability` and an unnamed complement, the first is the risk by definition.
            if len(positive) != 1 and header_key(first) != "probability":
                message = (
                    f"{table.name}: '{first}' and '{second}' add up to 1, so one is the probability of the "
                    f"positive outcome and the other of the negative. {_choose()}"
                )
                raise MilcoreError(message)
            kept, dropped = (second, first) if positive == [second] else (first, second)
            found[dropped] = kept
    return found


def _sum_to_one(columns: list[pd.Series]) -> bool:
    """To within the rounding of each to two decimals."""
    totals = pd.concat(columns, axis=1).dropna().sum(axis=1)
    return len(totals) > 0 and bool(((totals - 1).abs() <= 0.0051 * len(columns)).all())
