"""The outcome's column, which of its values are positive and which negative, and what the two are called."""

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from milcore.cohort.classes import trained_classes
from milcore.cohort.labels import (
    among,
    is_plainly_first,
    known_positives,
    outcome_candidates,
    outcome_counts,
    read_labels,
)
from milcore.study import Study
from milcore.tables.dictionary import Entry
from milcore.tables.headers import best_named
from milcore.tables.table import Table
from milcore.ui.studies.classes import choose_classes, match_classes
from milcore.ui.studies.draft import Draft
from milcore.ui.text import plain
from milcore.words import counted, listing, natural_key

_MAX_OUTCOMES = 50
_KINDS = {False: "two groups", True: "several classes"}


def choose_outcomes(
    draft: Draft, table: Table, offered: list[str], validates: Study | None
) -> dict[str, object] | None:
    """Return changes to the import's choices. A study that is validated lends its own names."""
    row = st.container(horizontal=True)
    likely = draft.remember("likely", table, lambda: outcome_candidates(table))
    unclear = len(likely) > 1 and not is_plainly_first(likely)
    with row:
        proposal = "" if unclear else next(iter(likely), best_named(offered, "histology"))
        column = draft.pick("label", "Outcome", offered, proposal, help="What the model should predict.")
    if len(likely) > 1:
        st.warning(
            f"{plain(listing(likely))} could each be the outcome, and they disagree. Choose the true one."
        )
    if not column:
        st.info("Choose the column that holds the outcome.")
        return None
    counts = draft.remember("outcomes", (table, column), lambda: outcome_counts(table.cells[column]))
    if len(counts) > _MAX_OUTCOMES:
        st.warning(f"{plain(column)} holds {len(counts):,} different values, so it is hardly the outcome.")
        return None
    words, wants_classes = table.dictionary[column], False
    if len(counts) > 2 and not validates:
        with row:
            hint = "With classes, a case gets a risk for each, and the risks add up to one."
            wants_classes = draft.pick(
                f"kinds of {column}", "Tell apart", _KINDS, False, help=hint, width=180
            )
    fields, last_row = st.container(), st.container(horizontal=True)
    with fields:
        if validates and validates.manifest.classes:
            chosen = match_classes(draft, column, counts, words, validates.manifest)
        elif wants_classes:
            chosen = choose_classes(draft, column, counts, words)
        else:
            chosen = _two_groups(draft, table, column, counts, validates, (row, last_row))
    if chosen is None:
        return None
    with last_row:
        levels = {False: "the whole case", True: "each image; one positive decides"}
        hint = "If the table labels single images, a case is positive when any of its images is."
        any_positive = draft.pick("any positive", "The outcome is given for", levels, False, help=hint)
    return {
        "label": column,
        "any_positive": any_positive,
        "outcomes": "some" if validates else "all",
        **chosen,
    }


def _two_groups(
    draft: Draft,
    table: Table,
    column: str,
    counts: dict[str, int],
    validates: Study | None,
    rows: tuple[DeltaGenerator, DeltaGenerator],
) -> dict[str, object] | None:
    """Draw the sides in the first of the `rows`, and their names in the second."""
    with rows[0]:
        positive, negative = _sides(draft, column, list(counts), table.dictionary[column], validates)
    _say_what_is_grouped(column, counts, positive, negative)
    if not (positive and negative):
        st.info("Choose which outcome counts as positive, and which as negative.")
        return None
    if validates:
        names = validates.manifest.label_names
    else:
        usual = read_labels(table, column, positive=positive, negative=negative).names
        with rows[1]:
            high = _name(draft, column, "positive", positive, usual[1])
            names = _name(draft, column, "negative", negative, usual[0]), high
    return {"positive": positive, "negative": negative, "negative_name": names[0], "positive_name": names[1]}


def _sides(
    draft: Draft, column: str, values: list[str], words: Entry, validates: Study | None
) -> tuple[list[str], list[str]]:
    values = sorted(values, key=natural_key)
    named = {value: words.value(value) for value in values}
    usual_positive, usual_negative = known_positives(values) or [], []
    titles = ["Positive outcome", "Negative outcome"]
    if validates:
        recipe, (low, high) = validates.manifest.recipe, validates.manifest.label_names
        known = trained_classes(validates.manifest.outcome, recipe.classes, values, words)
        usual_negative, as_trained = (
            among(values, [listed or "", *(value for value in known if known[value] == name)])
            for listed, name in ((recipe.negative, low), (recipe.positive, high))
        )
        usual_positive = as_trained or [value for value in usual_positive if value not in usual_negative]
        titles = [f"Positive outcome: {plain(high)}", f"Negative outcome: {plain(low)}"]
        column = f"{column} for {validates.manifest.id}"
    positive = draft.pick_several(
        f"positive of {column}", titles[0], named, usual_positive, help="The model gives the risk of this."
    )
    rest = {value: name for value, name in named.items() if value not in positive}
    proposal = [value for value in usual_negative if value in rest] or (list(rest) if positive else [])
    hint = "Rows with neither are left out."
    negative = draft.pick_several(f"negative of {column}", titles[1], rest, proposal, help=hint)
    return positive, negative


def _say_what_is_grouped(
    column: str, counts: dict[str, int], positive: list[str], negative: list[str]
) -> None:
    if len(counts) <= 2:
        return

    def rows(values: list[str]) -> str:
        return counted(sum(counts[value] for value in values), "row")

    held = ", ".join(f"{value} ({counts[value]:,})" for value in sorted(counts, key=natural_key))
    neither = [value for value in counts if value not in positive + negative]
    st.caption(
        plain(
            f"'{column}' holds {len(counts)} outcomes: {held}. Put each on one "
            f"side, or on neither to leave its rows out. Now positive: {rows(positive)}; negative: "
            f"{rows(negative)}; left out: {rows(neither)}."
        )
    )


def _name(draft: Draft, column: str, side: str, values: list[str], usual: str) -> str:
    # Filed under a value of the group, a name follows it if the sides are swapped.
    question, label = f"name of {column} {values[0]}", f"Call the {side} outcome"
    hint = "As every page and the report will call it."
    return draft.text(question, label, placeholder=usual, max_chars=40, help=hint) or usual
