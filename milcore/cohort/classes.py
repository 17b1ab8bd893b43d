"""A column of labels as the classes that the user listed: kept, grouped, named and ordered."""

from collections.abc import Iterable, Mapping, Sequence

from milcore.cohort.choices import ImportChoices, PredictionChoices
from milcore.cohort.labels import Labels, Names, among, listed_keys, outcome_key, outcomes, read_labels
from milcore.doors import setting
from milcore.errors import MilcoreError
from milcore.outcome import MOST_CLASSES, Outcome
from milcore.tables.classes import read_class, split_labels, write_class
from milcore.tables.dictionary import Entry
from milcore.tables.table import Table
from milcore.words import listing

Groups = Mapping[str, Sequence[str]]
"""The labels of each class, by its name and in order."""


def chosen_labels(
    table: Table, column: str, choices: ImportChoices | PredictionChoices, *, also: Iterable[str] = ()
) -> Labels:
    """Read a column of outcomes as the `classes` of the choices, or else as their two sides."""
    table.check_computed(column)
    if not outcomes(table.cells[column]):
        raise MilcoreError(f"{table.name}: column '{column}' holds no outcomes. Fill it in.")
    if not choices.classes:
        return read_labels(table, column, positive=choices.positive, negative=choices.negative)
    groups = class_groups(table, column, choices.classes, also=also)
    outcome = Outcome.of(groups, positive_classes(groups, choices.positive, choices.negative))
    if not outcome.has_many and outcome.is_positive[0]:
        raise MilcoreError(f"Of two classes the second is positive. List {listing(outcome.positive)} last.")
    many = outcome if outcome.has_many else None
    return Labels.of(table.cells[column], groups.values(), outcome.label_names, many)


def class_groups(
    table: Table, column: str, entries: Sequence[str], *, also: Iterable[str] = (), fewest: int = 2
) -> Groups:
    """Find the labels of each entry in the column, as they are typed or as the dictionary words them.

    `also` are labels that may be listed though no row has them.
    """
    if not fewest <= len(entries) <= MOST_CLASSES:
        raise MilcoreError(
            f"milcore takes 2 to {MOST_CLASSES} classes, not {len(entries):,}. Group several labels as one "
            f"class with {setting('classes', 'NAME=A+B,C,D')}."
        )
    values, words = list(dict.fromkeys([*outcomes(table.cells[column]), *also])), table.dictionary[column]
    known = {outcome_key(words.value(value)): value for value in values}
    known |= {outcome_key(value): value for value in values}
    groups = []
    for name, labels in map(read_class, entries):
        if not name and outcome_key(labels[0]) not in known:
            labels = split_labels(labels[0])
            name = " or ".join(labels)
        if absent := [label for label in labels if outcome_key(label) not in known]:
            raise MilcoreError(
                f"{table.name}: column '{column}' never says {listing(absent)}. Choose from "
                f"{listing(values, limit=30)}, and put a label that holds , + or = in double quotes."
            )
        name = name or (words.value(labels[0]) if outcome_key(labels[0]).isdigit() else labels[0])
        groups.append((name, list(dict.fromkeys(known[outcome_key(label)] for label in labels))))
    for texts in ([label for _, labels in groups for label in labels], [name for name, _ in groups]):
        keys = list(map(outcome_key, texts))
        if repeated := [text for place, text in enumerate(texts) if keys.index(keys[place]) < place]:
            raise MilcoreError(f"{listing(repeated[:1])} is in the list of classes twice. Keep one.")
    return dict(groups)


def positive_classes(groups: Groups, positive: Names, negative: Names = None) -> list[str]:
    """Find the classes to worry about, which are given by their names or their labels."""
    worrying, others = _named(groups, positive), _named(groups, negative)
    rest = [name for name in groups if name not in others]
    if (positive and negative and worrying != rest) or not rest or len(worrying) == len(groups):
        raise MilcoreError(
            f"Each of {listing(groups, limit=MOST_CLASSES)} is either positive or negative, and neither side "
            f"may be empty. List only those to worry about, with {setting('positive', list(groups)[-1])}."
        )
    return rest if negative else worrying


def trained_classes(
    outcome: Outcome, entries: Sequence[str], values: Iterable[str], words: Entry
) -> dict[str, str]:
    """Find the class of each label that a study knows, by its name or from the `entries` of its recipe."""
    listed = {name: read_class(entry)[1] for name, entry in zip(outcome.classes, entries, strict=False)}
    meanings = {part: name for name in listed for label in listed[name] for part in split_labels(label)}
    meanings |= {name: name for name in outcome.classes}
    meanings |= {label: name for name in listed for label in listed[name]}
    by_key = {outcome_key(text): name for text, name in meanings.items()}
    # Another hospital's codes may differ from the study's, so what its dictionary calls them goes first.
    found = {value: by_key.get(outcome_key(words.value(value))) for value in values}
    return {value: name for value in found if (name := found[value] or by_key.get(outcome_key(value)))}


def groups_to_validate(
    table: Table, column: str, choices: ImportChoices, outcome: Outcome, entries: Sequence[str]
) -> Groups:
    """Give the labels of each of a study's classes: as the user lists them, or else as the study did."""
    if choices.classes:
        stated, words = class_groups(table, column, choices.classes, fewest=1), Entry()
    else:
        stated, words = {value: [value] for value in outcomes(table.cells[column])}, table.dictionary[column]
    classes = trained_classes(outcome, entries, stated, words)
    if choices.classes and (unknown := [name for name in stated if name not in classes]):
        raise unknown_classes(table.name, unknown, outcome)
    return {
        name: [label for own in classes if classes[own] == name for label in stated[own]]
        for name in outcome.classes
    }


def unknown_classes(table: str, names: Iterable[str], outcome: Outcome) -> MilcoreError:
    return MilcoreError(
        f"{table}: the study has no class {listing(names)}. Its classes are "
        f"{listing(outcome.classes, limit=MOST_CLASSES)}. Say which labels each stands for with "
        f"{setting('classes', write_class(outcome.classes[0], 'AB') + ',…')}. Rows with any other label are "
        "then left out."
    )


def _named(groups: Groups, names: Names) -> list[str]:
    meanings = {label: name for name in groups for label in groups[name]} | {name: name for name in groups}
    if unknown := sorted(set(listed_keys(list(meanings), names)) - set(map(outcome_key, meanings))):
        raise MilcoreError(
            f"There is no class {listing(unknown)}. Choose from {listing(groups, limit=MOST_CLASSES)}."
        )
    by_key = {outcome_key(text): name for text, name in meanings.items()}
    chosen = {by_key[outcome_key(text)] for text in among(list(meanings), names)}
    return [name for name in groups if name in chosen]
