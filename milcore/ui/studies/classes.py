"""More than two classes: which labels each holds, its name, their order and which to worry about."""

from collections import defaultdict
from collections.abc import Mapping

import streamlit as st

from milcore.cohort.classes import trained_classes
from milcore.cohort.labels import known_positives, outcome_key, usual_order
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
    st.caption("Name each label's class. Labels with one name are grouped, and an empty name leaves one out.")
    by_key: dict[str, list[str]] = defaultdict(list)
    names = {}
    with st.container(horizontal=True):
        for label in usual_order(counts):
            title, usual = _title(label, counts, words), words.value(label)
            if name := draft.text(f"class of {column} {label}", title, usual, max_chars=80, width=_WIDTH):
                by_key[outcome_key(name)].append(label)
                names[label] = name
    # A class is filed under its first label, so that its place follows it when it is renamed.
    groups = {labels[0]: labels for labels in by_key.values()}
    with st.container(horizontal=True):
        order = draft.pick_several(
            f"order of {column} {list(groups)}",
            "Classes",
            {label: names[label] for label in groups},
            list(groups),
            help="In order, the least worrying first. To move one to the end, remove it and add it again.",
        )
        usual_positive = [label for label in order[1:] if known_positives([names[label]]) != []]
        positive = draft.pick_several(
            f"worrying of {column} {order}",
            "Classes to worry about",
            {label: names[label] for label in order},
            usual_positive or order[1:],
            help="The headline risk is that of these together. The analyses can take another view later.",
        )
    rows = {names[first]: sum(counts[label] for label in groups[first]) for first in order}
    held = ", ".join(f"{name} ({count:,})" for name, count in rows.items())
    st.caption(
        plain(f"Rows by class: {held or 'none'}. Left out: {sum(counts.values()) - sum(rows.values()):,}.")
    )
    if not 2 <= len(order) <= MOST_CLASSES:
        st.info(f"Keep 2 to {MOST_CLASSES} classes. There are now {len(order)}.")
    elif not 0 < len(positive) < len(order):
        st.info("Choose some of the classes to worry about, but not all.")
    else:
        order = sorted(order, key=positive.__contains__) if len(order) == 2 else order
        classes = {names[label]: groups[label] for label in order}
        return {"classes": classes, "positive": [names[label] for label in positive]}
    return None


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
            for label in usual_order(counts)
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
