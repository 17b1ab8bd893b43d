"""Predictions with a risk for each class: which columns hold them, and the classes that they stand for."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from milcore.cohort.choices import PredictionChoices
from milcore.cohort.classes import Groups, class_groups
from milcore.cohort.labels import known_positives, outcome_key, outcome_keys, outcomes, usual_worries
from milcore.cohort.predictions.risks import possible_risks, read_risks, sum_to_one
from milcore.doors import setting
from milcore.errors import MilcoreError
from milcore.outcome import MOST_CLASSES, RISK_PREFIX
from milcore.tables.cells import number
from milcore.tables.classes import write_class
from milcore.tables.dictionary import Entry
from milcore.tables.headers import is_further_probability, named_for
from milcore.tables.numbers import fraction
from milcore.tables.table import Table
from milcore.words import listing

Family = Mapping[str, str]
"""One method's columns: the header for each label."""
_MOST_LABELS = 50
_SAMPLED_ROWS = 100
_MOSTLY = 0.7
_FAR_FROM_ONE = 0.05
_MOST_DECIMALS = 3
"""Risks that are given to more may still have been computed in half precision."""


def with_percent_signs(table: Table, label: str) -> Table:
    """Mark as percentages the columns that are named after the classes, and add up to 100."""
    values, shares = outcomes(table.cells[label]), set[str]()
    if len(values) > _MOST_LABELS:
        return table
    for (prefix, suffix), named in _by_affixes(table.headers, values, table.dictionary[label]).items():
        # The others may be of classes that no case has.
        alike = [header for header in table.headers if header.startswith(prefix) and header.endswith(suffix)]
        for headers in (list(named.values()), alike) if len(named) > 1 else ():
            numbers = table.cells[headers].head(_SAMPLED_ROWS).map(number).astype(float)
            totals = numbers.sum(axis=1, skipna=False)
            # A few faulty rows are named later.
            if ((totals - 100).abs() <= len(headers) / 2).mean() > _MOSTLY:
                shares.update(headers)
    signed = {header: table.filled(header).str.replace(r"(?<=\d)$", "%", regex=True) for header in shares}
    return replace(table, cells=table.cells.assign(**signed))


def class_columns(table: Table, label: str, choices: PredictionChoices) -> dict[str, Family]:
    """Find, by method, the columns that are named alike but for a class, such as `prob_benign`.

    There are none unless the table gives the risks of three classes or more.
    """
    values = outcomes(table.cells[label])
    chosen = list(dict.fromkeys(map(table.column, choices.probability)))
    if len(values) > _MOST_LABELS or 0 < len(chosen) < 3:
        return {}
    headers = [header for header in chosen or table.headers if header != label]
    possible = {header: risks for header, risks in possible_risks(table).items() if header in headers}
    has_sides = bool(choices.positive or choices.negative) or known_positives(values) is not None
    # Beside outcomes of 0 and 1, a third risk more likely means that classes were grouped.
    is_binary = known_positives(["0", "1", *values]) is not None
    # `model2`, `model3` and `model4` may be three methods, beside grades that are put on two sides.
    may_be_methods = has_sides and all(len(outcome_key(value)) < 3 for value in values)
    has_own_risk = has_sides and bool(named_for(possible, "probability"))
    families: dict[str, Family] = {}
    scores: list[Family] = []
    for affixes, named in _by_affixes(headers, values, table.dictionary[label]).items():
        if len(named) < min(len(values), 2):
            continue
        if 2 * len(possible.keys() & named.values()) < len(named):
            scores.append(named)
            continue
        family = _with_absent_classes(named, affixes, possible)
        risks = pd.DataFrame({header: possible[header] for header in family.values() if header in possible})
        is_other = is_binary or (may_be_methods and abs(risks.sum(axis=1).median() - 1) > _FAR_FROM_ONE)
        # Beside a risk of the chosen side that is no sum of theirs, `adnex_benign` and the rest are details.
        if has_own_risk and not all(map(is_further_probability, family.values())):
            is_other |= not stated_view(table, risks.fillna(0))
        if len(family) > 2 and (choices.classes or not is_other):
            method = "_".join(re.findall(r"[^\W_]+", " ".join(affixes))) or "probability"
            families[method] = dict(sorted(family.items(), key=lambda pair: headers.index(pair[1])))
    # Where nothing else could be a risk, the scores of the classes are meant, such as their logits.
    if scores and len(values) > 2 and not (possible or may_be_methods):
        raise MilcoreError(
            f"{table.name}: {listing(scores[0].values(), limit=MOST_CLASSES)} are not risks that add up to "
            "1, or to 100 as percentages. If they are logits, convert each row with the softmax."
        )
    return families


def _by_affixes(
    headers: Sequence[str], values: Sequence[str], words: Entry
) -> Mapping[tuple[str, str], Family]:
    """Group the headers that hold a label by what stands before and after it."""
    by_affixes: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for value in values:
        spellings = "|".join(map(_spelling, (words.value(value), value, outcome_key(value))))
        for header in headers:
            for found in re.finditer(spellings, header, re.IGNORECASE):
                by_affixes[header[: found.start()], header[found.end() :]][value] = header
    return by_affixes


def _spelling(label: str) -> str:
    """Match a label with any separator between its words."""
    return r"[\W_]?".join(map(re.escape, re.split(r"(?<=\w)[ _.,-]+(?=\w)", label)))


def _with_absent_classes(
    named: Family, affixes: tuple[str, str], possible: Mapping[str, pd.Series]
) -> Family:
    """Add the columns of classes that no case has, if the risks sum to one only with those."""
    prefix, suffix = affixes
    absent = {
        header.removeprefix(prefix).removesuffix(suffix): header
        for header in possible
        if header.startswith(prefix) and header.endswith(suffix) and header not in named.values()
    }
    whole = {**named, **absent}
    is_whole = "" not in whole and all(header in possible for header in whole.values())
    return whole if is_whole and sum_to_one([possible[header] for header in whole.values()]) else named


def with_classes(table: Table, label: str, family: Family, choices: PredictionChoices) -> PredictionChoices:
    """Fill in the classes and those to worry about, where the user gave none."""
    if not choices.classes:
        if len(family) > MOST_CLASSES:
            raise MilcoreError(
                f"{table.name} has risks for {len(family)} classes, and milcore takes up to {MOST_CLASSES}. "
                f"Keep or group some with {setting('classes', 'NAME=A+B,C,D')}."
            )
        present = outcomes(table.cells[label])
        if lacking := [value for value in present if value not in family]:
            rows = outcome_keys(table.cells[label]) == outcome_key(lacking[0])
            raise MilcoreError(
                f"{table.place(rows.idxmax(), label)}: no column holds the risk of {listing(lacking[:1])}. "
                f"Correct it, or keep only some classes with {setting('classes', 'A,B,C')}."
            )
        choices = choices.changed(classes=[write_class(name, [name]) for name in family])
    if choices.positive or choices.negative or len(choices.classes) == 2:
        return choices
    groups = class_groups(table, label, choices.classes, also=family)
    stated = stated_view(table, read_class_risks(table, family, groups))
    # In alphabetical order cancer may come first, and "all but the first" would turn the question round.
    cancers = [name for name in list(groups)[:1] if len(outcome_key(name)) > 1 and known_positives([name])]
    return choices.changed(positive=stated or usual_worries(groups) or cancers)


def stated_view(table: Table, risks: pd.DataFrame) -> list[str]:
    """Find the classes whose risks a `probability` column adds up, as that of a study does."""
    if "probability" not in table.headers:
        return []
    stated = table.filled("probability")[risks.index].map(fraction).astype(float).fillna(-1)
    is_added = np.linalg.lstsq(risks, stated)[0] > 0.5
    fits = np.allclose(risks.loc[:, is_added].sum(axis=1), stated, atol=0.0051 * risks.shape[1])
    return list(risks.columns[is_added]) if fits and not is_added.all() else []


def read_class_risks(table: Table, family: Family, groups: Groups) -> pd.DataFrame:
    """Give a column for each class. If some labels are in none, the risks are conditional on the rest."""
    risks = pd.DataFrame(
        {label: read_risks(table, header, of_class=True) for label, header in family.items()}
    )
    decimals = next(
        (n for n in range(1, _MOST_DECIMALS) if np.allclose(risks, risks.round(n))), _MOST_DECIMALS
    )
    totals = risks.sum(axis=1)
    for row, total in totals[(totals - 1).abs() > len(family) * 0.501 * 10**-decimals].items():
        raise MilcoreError(
            f"{table.name}, row {row}: the risks in {listing(family.values(), limit=MOST_CLASSES)} add up to "
            f"{total:.3g}, not 1. Correct the row, or add the column of a class that is missing. If each "
            f"comes from a model of its own, choose one with {setting('probability', 'COLUMN')}."
        )
    if lacking := [label for labels in groups.values() for label in labels if label not in family]:
        raise no_class_risks(table, lacking)
    grouped = pd.DataFrame({name: risks[list(labels)].sum(axis=1) for name, labels in groups.items()})
    for row in grouped.index[grouped.sum(axis=1) == 0]:
        raise MilcoreError(f"{table.name}, row {row}: every class that is kept has a risk of 0. Keep more.")
    return grouped.div(grouped.sum(axis=1), axis=0)


def no_class_risks(table: Table, labels: Sequence[str]) -> MilcoreError:
    return MilcoreError(
        f"{table.name} needs a column of risks for each class, such as '{RISK_PREFIX}{labels[0]}'. With one "
        f"risk, make two groups with {setting('positive', 'A,B')} and {setting('negative', 'C,D')}."
    )
