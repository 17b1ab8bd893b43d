"""Which of a table's columns holds the outcome, and what its labels stand for."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import permutations

import pandas as pd

from milcore.doors import setting
from milcore.errors import MilcoreError
from milcore.outcome import MOST_CLASSES, Outcome
from milcore.tables import spelling
from milcore.tables.cells import UNKNOWN, fold, identity, letters, one_spelling, without_missing
from milcore.tables.classes import write_class
from milcore.tables.dictionary import Entry
from milcore.tables.headers import TRUTH, header_key, named_for
from milcore.tables.table import Table
from milcore.words import counted, listing, natural_key

_PLAIN = (
    {"0", "no", "n", "false", "negative", "neg", "absent", "nein", "falsch", "non", "faux", "nee", "onwaar"},
    {"1", "yes", "y", "true", "positive", "pos", "present", "ja", "wahr", "oui", "vrai", "waar"},
)
# A column's values must all come from one pair: "m" is malignant beside "b", but not beside "f".
_LETTERS = (({"f"}, {"t"}), ({"b"}, {"m"}), ({"-"}, {"+"}))
_WORDS = (
    ({"benign", "normal", "healthy", "non-malignant", "benigne", "benigno"},
     {"malignant", "cancer", "malign", "maligne", "maligno"}),
    ({"intact", "non-perforated", "nonperforated", "not perforated", "unperforated", "no perforation",
      "healthy"}, {"perforated", "perforation"}),
    ({"normal", "healthy", "control"}, {"abnormal", "disease", "diseased", "case"}),
    ({"no event", "non-event"}, {"event"}),
)  # fmt: skip

Names = str | Iterable[str] | None


@dataclass(frozen=True, eq=False)
class Labels:
    column: str
    values: pd.Series
    """0, 1, or -1 for a row whose outcome is missing or is neither of the chosen ones."""
    names: tuple[str, str]
    others: pd.Series
    """Whether each row has an outcome that is neither of the chosen ones."""
    grouped: bool
    """Whether the classes say less than the column does."""
    outcome: Outcome | None = None
    """Set if there are more than two classes. `values` and `names` are then its two sides."""
    classes: pd.Series | None = None
    """With `outcome`, each row's class, or a blank."""

    @classmethod
    def of(
        cls,
        cells: pd.Series,
        groups: Iterable[Iterable[str]],
        names: tuple[str, str],
        outcome: Outcome | None = None,
    ) -> "Labels":
        """Read a column by the labels of each class, in order."""
        keys = outcome_keys(cells)
        codes = keys.map({outcome_key(label): code for code, own in enumerate(groups) for label in own})
        others = codes.isna() & keys.isin(list(map(outcome_key, outcomes(cells))))
        grouped = keys[codes.notna()].nunique() > codes.nunique()
        classes = codes.map(dict(enumerate(outcome.classes))).fillna("").astype(str) if outcome else None
        sides = codes.map(dict(enumerate(map(int, outcome.is_positive)))) if outcome else codes
        return cls(str(cells.name), sides.fillna(-1).astype(int), names, others, grouped, outcome, classes)

    @classmethod
    def unknown(cls, table: Table, column: str) -> "Labels":
        """For cases that are yet to get their outcomes. `column`, if any, is not read."""
        values = pd.Series(-1, table.cells.index)
        return cls(column, values, ("negative", "positive"), values > 0, grouped=False)

    def named(self, negative: str | None, positive: str | None) -> tuple[str, str]:
        """The user's names for the outcomes, where they gave one."""
        if self.outcome and (negative or positive):
            raise MilcoreError(
                "With more than two classes, each side is called after its classes. Name those instead, "
                f"with {setting('classes', 'NAME=A+B,C,D')}."
            )
        names = (negative or "").strip() or self.names[0], (positive or "").strip() or self.names[1]
        if fold(names[0]) == fold(names[1]):
            raise MilcoreError(f"Both outcomes would be called '{names[1]}'. Give them different names.")
        return names


def outcomes(cells: pd.Series) -> list[str]:
    """The distinct outcomes in a column, each in its commonest spelling, commonest first."""
    found: dict[str, str] = {}
    for text in without_missing(one_spelling(cells).value_counts().index.tolist()):
        if text and outcome_key(text) not in UNKNOWN:
            found.setdefault(outcome_key(text), text)
    return list(found.values())


def outcome_counts(cells: pd.Series) -> dict[str, int]:
    """How many rows have each of the `outcomes`."""
    counts = outcome_keys(cells).value_counts()
    return {value: int(counts[outcome_key(value)]) for value in outcomes(cells)}


def known_positives(values: list[str]) -> list[str] | None:
    """Those of `values` that are positive by convention, or None if no convention covers them all."""
    # A saved cohort calls its merged outcomes "benign or normal".
    words = {value: set(outcome_key(value).split(" or ")) for value in values}
    for negatives, positives in (_PLAIN, *_LETTERS, *_WORDS):
        if all(said <= negatives or said <= positives for said in words.values()):
            return [value for value in values if words[value] <= positives]
    for finding, denial in permutations(values) if len(values) == 2 else ():
        if re.fullmatch(f"(?:no|non|not|without){re.escape(letters(finding))}", letters(denial)):
            return [denial if known_positives([finding]) == [] else finding]
    return None


def usual_order(values: Iterable[str], words: Entry) -> list[str]:
    """Order labels by their names: along a scale that they share, or else from normal to positive."""
    names = {value: words.value(value) for value in sorted(values, key=natural_key)}
    ranks, harmless = spelling.ranks(set(map(spelling.key, names.values()))), _harmless(names.values())

    def place(value: str) -> tuple:
        name = names[value]
        if ranks:
            return ranks[spelling.key(name)]
        return outcome_key(name) not in _WORDS[2][0], name not in harmless, bool(known_positives([name]))

    return sorted(names, key=place)


def says_unknown(label: str, words: Entry) -> bool:
    """Tell whether a label, such as `not done` or a 9 that is named so, is no class. A `-` may be one."""
    return label != "-" and spelling.not_known(words.value(label))


def usual_worries(classes: Collection[str]) -> list[str]:
    """List the classes beside those that are harmless by convention. Empty if convention does not tell."""
    harmless = _harmless(classes)
    return [name for name in classes if harmless and name not in harmless]


def _harmless(names: Collection[str]) -> list[str]:
    # Among A, B and C, B is not benign.
    has_initials = any(known_positives([name]) for name in names)
    said = [name for name in names if has_initials or len(name) > 1 or not name.isalpha()]
    return [name for name in said if known_positives([name]) == [] or outcome_key(name) == "none"]


def read_labels(table: Table, column: str, *, positive: Names = None, negative: Names = None) -> Labels:
    """Code a column as 0 and 1. `positive` and `negative` name outcomes, as a list or joined by commas."""
    cells, entry = table.cells[column], table.dictionary[column]
    values = outcomes(cells)
    positives, negatives = (_chosen(table, column, values, names) for names in (positive, negative))
    if positive and (both := [value for value in positives if value in negatives]):
        raise MilcoreError(f"{listing(both)} cannot be both positive and negative. Choose one side.")
    if not positive:
        rest = [value for value in values if value not in negatives]
        usual = rest if negative and len(rest) == 1 else known_positives(values)
        if usual is None:
            raise _unclear(table, column, values)
        positives = [value for value in usual if value in rest]
    if not negative:
        negatives = [value for value in values if value not in positives]
        if len(negatives) > 1 and known_positives(negatives) != []:
            raise MilcoreError(
                f"{table.name}: beside {listing(positives)}, column '{column}' holds {listing(negatives)}. "
                f"Correct any that is mistyped. {_how_to_list(values, entry)} Or list those that are "
                f"negative with {setting('negative', ','.join(negatives[:6]))}. Rows with any other value "
                "are then left out."
            )
    said = {value: entry.value(value) if outcome_key(value).isdigit() else value for value in values}
    names = _name([said[v] for v in negatives], "negative"), _name([said[v] for v in positives], "positive")
    return Labels.of(cells, [negatives, positives], names)


def outcome_key(text: str) -> str:
    return identity(text.strip().removesuffix("."))


def outcome_keys(cells: pd.Series) -> pd.Series:
    return cells.map({text: outcome_key(text) for text in cells.unique()})


def among(values: list[str], names: Names) -> list[str]:
    """Those of `values` that `names` lists."""
    wanted = listed_keys(values, names)
    return [value for value in values if outcome_key(value) in wanted]


def listed_keys(values: list[str], names: Names) -> list[str]:
    """A comma separates two outcomes, unless it is part of one, as in "carcinoma, ductal"."""
    keys = set(map(outcome_key, values))
    wanted = []
    for name in [names] if isinstance(names, str) else names or ():
        parts = name.split(",")
        while parts:
            length = next(
                (n for n in range(len(parts), 1, -1) if outcome_key(",".join(parts[:n])) in keys), 1
            )
            wanted.append(outcome_key(",".join(parts[:length])))
            del parts[:length]
    return list(filter(None, wanted))


def _chosen(table: Table, column: str, values: list[str], names: Names) -> list[str]:
    keys = set(map(outcome_key, values))
    if absent := [name for name in listed_keys(values, names) if name not in keys]:
        raise MilcoreError(
            f"{table.name}: column '{column}' never says {listing(absent)}. Choose from {listing(values)}."
        )
    return among(values, names)


def _unclear(table: Table, column: str, values: list[str]) -> MilcoreError:
    if len(values) <= 2:
        return MilcoreError(
            f"{table.name}: column '{column}' holds {listing(values)}, and it is not clear which is "
            f"positive. Name it with {setting('positive', 'NAME')}, or write the outcomes as 0 and 1."
        )
    counts, words = outcome_counts(table.cells[column]), table.dictionary[column]
    hints = f"{_how_to_list(values, words)} {_how_to_group()}"
    strays = [value for value in values[2:] if known_positives([*values[:2], value]) is None]
    if known_positives(values[:2]) and strays and counts[strays[0]] <= max(1, len(table.cells) // 100):
        row = table.cells.index[outcome_keys(table.cells[column]) == outcome_key(strays[0])][0]
        return MilcoreError(
            f"{table.place(row, column)}: {listing(strays[:1])} is neither {listing(values[:1])} nor "
            f"{listing(values[1:2])}. Correct it, or remove the row. Are they all real outcomes? {hints}"
        )
    named = {value: f"{words.value(value)}, " if words.is_named(value) else "" for value in values[:8]}
    shown = [f"{listing([value])} ({name}{counted(counts[value], 'row')})" for value, name in named.items()]
    return MilcoreError(
        f"{table.name}: column '{column}' holds {len(values):,} outcomes: {', '.join(shown)}"
        f"{' and more' if values[8:] else ''}. {hints}"
    )


def _how_to_list(values: list[str], words: Entry) -> str:
    values = [value for value in values if not says_unknown(value, words)]
    if len(values) > MOST_CLASSES:
        return f"Keep or group up to {MOST_CLASSES} classes with {setting('classes', 'NAME=A+B,C,D')}."
    listed = ",".join(write_class(value, [value]) for value in usual_order(values, words))
    return (
        f"To tell them apart, list the classes, the least worrying first, with {setting('classes', listed)}."
    )


def _how_to_group() -> str:
    return (
        f"Or make two groups with {setting('positive', 'A,B')} and {setting('negative', 'C,D')}, and name "
        f"them with {setting('positive_name', 'NAME')} and {setting('negative_name', 'NAME')}. Rows with "
        "any other value are then left out."
    )


def _name(values: list[str], fallback: str) -> str:
    """The table's own words for one side, unless they are mere codes."""
    plain = _PLAIN[0] | _PLAIN[1]
    keys = [outcome_key(value) for value in values]
    if all(len(key) == 1 or key in plain for key in keys):
        return fallback
    return " or ".join(sorted(values if known_positives(values) is None else keys, key=natural_key))


def outcome_candidates(table: Table) -> list[str]:
    """The best-named column of outcomes, then those named like one that tell a different story."""
    named = [
        header for header in named_for(table.headers, "label") if not holds_fractions(table.filled(header))
    ]
    return [*named[:1], *(other for other in named[1:] if _disagrees(table, named[0], other))]


def is_plainly_first(candidates: Sequence[str]) -> bool:
    """Whether the first has milcore's own name, and no other claims to be the truth."""
    return candidates[0] == "label" and not any(
        header_key(other) in ("label", *TRUTH) for other in candidates[1:]
    )


def holds_fractions(cells: pd.Series) -> bool:
    """Whether a column holds measurements or risks rather than classes."""
    values = pd.Series(cells.unique(), dtype=str)
    return values.str.fullmatch(r"[+-]?\d*[.,]\d*[1-9]\d*([eE][+-]?\d+)?|[\d.,]+ ?%").sum() > max(
        len(values) / 2, 1
    )


def _disagrees(table: Table, first: str, other: str) -> bool:
    classes = len(outcomes(table.cells[other]))
    claims_as_much = header_key(other) in (header_key(first), *TRUTH)
    if not (classes == 2 or (claims_as_much and classes)):
        return False
    pairs = pd.DataFrame({header: _classes(table.cells[header]) for header in (first, other)})
    pairs = pairs.dropna().drop_duplicates()
    if pairs.isin([True, False]).all(axis=None):
        return bool((pairs[first] != pairs[other]).any())
    return not (pairs[first].is_unique and pairs[other].is_unique)


def _classes(cells: pd.Series) -> pd.Series:
    """Whether each row is positive or, if no convention tells, its outcome."""
    values = outcomes(cells)
    positives = known_positives(values)
    meaning = {outcome_key(value): value if positives is None else value in positives for value in values}
    return outcome_keys(cells).map(meaning)
