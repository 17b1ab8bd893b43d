"""More than two classes: which labels each holds, its name, their order and which to worry about."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

import streamlit as st

from milcore.cohort.classes import trained_classes
from milcore.cohort.labels import outcome_key, says_unknown, usual_order, usual_worries
from milcore.outcome import MOST_CLASSES
from milcore.study.manifest import Manifest
from milcore.tables.dictionary import Entry
from milcore.ui.studies.draft import Draft
from milcore.ui.text import plain
from milcore.words import counted, listing

_WIDTH = 220
_LEFT_OUT = ""


def choose_classes(
    draft: Draft, column: str, counts: Mapping[str, int], words: Entry
) -> dict[str, object] | None:
    """Return changes to the import's choices, or None while they make no outcome."""
    with st.expander("Classes", expanded=True):
        names = _names(draft, column, counts, words)
    by_key: dict[str, list[str]] = defaultdict(list)
    for label, name in names.items():
        by_key[outcome_key(name)].append(label)
    # A class is filed under its first label, so that the answers follow it when it is renamed or grouped.
    groups = {labels[0]: labels for labels in by_key.values()}
    titles = {first: names[first] for first in groups}

    def classes_of(labels: Iterable[str]) -> list[str]:
        return list(dict.fromkeys(by_key[outcome_key(names[label])][0] for label in labels if label in names))

    of_order, of_worries = f"classes of {column}", f"worrying classes of {column}"
    draft.answers[of_order] = classes_of([*draft.answers.get(of_order, ()), *groups])
    if of_worries in draft.answers:
        draft.answers[of_worries] = classes_of(draft.answers[of_worries])
    order = draft.pick_several(of_order, "Order, the least worrying first (× moves one to the end)", titles)
    usual = usual_worries(titles.values())
    positive = draft.pick_several(
        of_worries,
        "Classes to worry about",
        titles,
        [first for first in groups if names[first] in usual],
        help="The headline risk is that of these together. The analyses can take another view later.",
    )
    rows = {names[first]: sum(counts[label] for label in groups[first]) for first in order}
    held = " · ".join(f"{name} ({count:,})" for name, count in rows.items())
    st.caption(
        plain(f"Rows by class: {held or 'none'}. Left out: {sum(counts.values()) - sum(rows.values()):,}.")
    )
    if not 2 <= len(order) <= MOST_CLASSES:
        st.info(f"There must be 2 to {MOST_CLASSES} classes, not {len(order)}. Change the names above.")
    elif not 0 < len(positive) < len(order):
        st.info("Choose some of the classes to worry about, but not all.")
    else:
        order = sorted(order, key=positive.__contains__) if len(order) == 2 else order
        classes = {names[label]: groups[label] for label in order}
        return {"classes": classes, "positive": [names[label] for label in positive]}
    return None


def _names(draft: Draft, column: str, counts: Mapping[str, int], words: Entry) -> dict[str, str]:
    """Ask for the name of each label's class, and return those that are kept."""
    st.caption("Name each label's class. Labels with one name are grouped, and an empty name leaves one out.")
    names = {}
    with st.container(horizontal=True):
        for label in usual_order(counts, words):
            usual = "" if says_unknown(label, words) else words.value(label)
            field = {"placeholder": "(left out)", "max_chars": 80, "width": _WIDTH}
            names[label] = draft.text(
                f"class of {column} {label}", _title(label, counts, words), usual, **field
            )
    return {label: name for label, name in names.items() if name}


def match_classes(
    draft: Draft, column: str, counts: Mapping[str, int], words: Entry, manifest: Manifest
) -> dict[str, object] | None:
    """Ask which of a study's classes each label stands for. Return None while one is unknown."""
    outcome = manifest.outcome
    usual = trained_classes(outcome, manifest.recipe.classes, list(counts), words)
    titles = {name: name for name in outcome.classes} | {_LEFT_OUT: "(leave out)"}
    st.caption("Say which of the study's classes each label stands for. A class may be absent.")
    with st.container(horizontal=True):
        chosen = {
            label: draft.pick(
                f"class of {column} {label} for {manifest.id}",
                _title(label, counts, words),
                titles,
                usual.get(label),
                width=_WIDTH,
            )
            for label in usual_order(counts, words)
        }
    if unknown := [label for label, name in chosen.items() if name is None]:
        st.info(
            f"The study has no class {plain(listing(unknown))}. Choose one above, or leave those rows out."
        )
        return None
    groups = {name: [label for label in chosen if chosen[label] == name] for name in outcome.classes}
    return {"classes": groups, "positive": outcome.positive}


def _title(label: str, counts: Mapping[str, int], words: Entry) -> str:
    return f"{plain(words.value(label))} ({counted(counts[label], 'row')})"
