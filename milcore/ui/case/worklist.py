"""The worklist on the page: the tools beside a case's title, and the dialog. They only edit the selection."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from milcore.analysis.percent import format_threshold
from milcore.analysis.selection import Selection
from milcore.cases import markup
from milcore.cases.review import reviews
from milcore.cases.review.corrections import corrections
from milcore.cases.review.exchange import history_table, review_table
from milcore.cases.worklist import NO_FILTERS, OWN_COLUMN, SHORTCUTS, Place, Worklist, is_filtered, limits
from milcore.mil.methods import ALL_METHODS, validation_title
from milcore.stats.triage import ZONE_TITLES
from milcore.study import Study
from milcore.tables.writing import csv_bytes
from milcore.ui import shell
from milcore.ui.case import navigation
from milcore.ui.case.clickable import clickable
from milcore.ui.choices import bind, choose, choose_several
from milcore.ui.selection import view_control
from milcore.ui.text import plain
from milcore.words import natural_key

_ORDERS = {
    "case": "Case",
    "-risk": "Highest risk",
    "risk": "Lowest risk",
    "-error": "Largest error",
    "-spread": "Most disagreement",
    "-images": "Most images",
}
_MOST_OPTIONS = 300
_PAGE = 100


def toolbar(worklist: Worklist, place: Place) -> None:
    """Draw the validation, the way to the worklist, and previous and next."""
    study = worklist.study
    if len(validations := study.manifest.validations) > 1:
        choose(
            "Held-out predictions from", {name: validation_title(name) for name in validations},
            worklist.validation, key="case-scheme", label_visibility="collapsed", width=185,
            on_change=lambda name: navigation.change(study, validations=(name,)),
        )  # fmt: skip
    icon = ":material/filter_list:" if len(place.listed) < len(worklist.cases) else ":material/list:"
    if st.button("Worklist", "case-list", "Search, filter and sort the cases", icon=icon, type="primary"):
        _dialog(worklist)
    with st.container(
        horizontal=True, vertical_alignment="center", gap="xsmall", width="content", wrap=False
    ):
        _step_button(study, place, -1, "Previous case (P)", ":material/chevron_left:")
        number = f"{place.listed.get_loc(place.bag) + 1:,}" if place.bag in place.listed else "–"
        st.container(key="case-position", width=88).caption(f"{number} of {len(place.listed):,}")
        _step_button(study, place, 1, "Next case (N)", ":material/chevron_right:")


def linked_list(study: Study, selection: Selection) -> None:
    """Name the list and the threshold that a link brought along, and offer the way out of them."""
    parts = [selection.among_title or "Chosen cases"] if selection.among else []
    if selection.threshold:
        parts.append(f"Threshold {format_threshold(selection.threshold)}")
    if selection.positive:
        parts.append(f"Positive: {study.viewing(selection.positive).manifest.label_names[1]}")
    if parts:
        st.badge(plain(" · ".join(parts)), icon=":material/filter_list:")
        label = (
            "Show all cases"
            if selection.among
            else f"Use the study's {'view' if selection.positive else 'threshold'}"
        )
        leave = partial(navigation.change, study, threshold=None, positive=(), **NO_FILTERS)
        st.button(f":primary[{label}]", type="tertiary", key="case-unlink", on_click=leave)


def review_statuses(worklist: Worklist) -> dict[str, str]:
    with shell.errors_as_messages():
        statuses = reviews.statuses(worklist.study, worklist.method, worklist.validation, worklist.calls_at)
        for bag, correction in corrections(worklist.study).items():
            statuses[bag] = " · ".join(filter(None, (correction.summary, statuses.get(bag))))
        return statuses
    return {}


def _step_button(study: Study, place: Place, by: int, name: str, icon: str) -> None:
    key, step = "case-next" if by > 0 else "case-previous", partial(navigation.step, study, place, by)
    st.button(icon, key=key, help=name, disabled=not place.neighbour(by), on_click=step)


@st.dialog("Worklist", width="large", on_dismiss="rerun")
def _dialog(worklist: Worklist) -> None:
    study = worklist.study
    selection = navigation.held(study)
    worklist = navigation.worklist_of(study, selection)  # The view may have changed since the dialog opened.
    statuses = review_statuses(worklist)
    _filters(worklist, selection)
    cases = worklist.select(selection, statuses)
    table = st.container()
    with st.container(horizontal=True, vertical_alignment="center"):
        among = f", among the {plain(selection.among_title.lower() or 'chosen cases')}"
        st.caption(
            f"{len(cases):,} of {len(worklist.cases):,} cases{among if selection.among else ''}. Click one "
            "to open it; previous and next then follow this list."
        )
        page = _page(cases, selection)
        clear = partial(navigation.change, study, **NO_FILTERS)
        st.button("Clear filters", disabled=not is_filtered(selection), on_click=clear)
        if statuses:
            _download("Reviews (CSV)", f"{study.name}-reviews.csv", lambda: review_table(study))
            _download("Every change (CSV)", f"{study.name}-review-history.csv", lambda: history_table(study))
    with table:
        if cases.empty:
            st.info("No case matches. Loosen a filter, or clear them all.", icon=":material/search_off:")
        else:
            _table(worklist, selection, cases.iloc[page * _PAGE :][:_PAGE], statuses)


def _download(label: str, name: str, table: Callable[[], pd.DataFrame]) -> None:
    icon = ":material/download:"
    st.download_button(label, lambda: csv_bytes(table()), name, "text/csv", on_click="ignore", icon=icon)


def _page(cases: pd.DataFrame, selection: Selection) -> int:
    """From 0. A list that was just filtered or sorted starts at its top, the whole one at the open case."""
    if len(cases) <= _PAGE:
        return 0
    start = 0 if is_filtered(selection) else cases.index.get_loc(selection.case) // _PAGE
    key = f"case-page-{[getattr(selection, name) for name in NO_FILTERS]}"
    return st.pagination(math.ceil(len(cases) / _PAGE), default=start + 1, max_visible_pages=5, key=key) - 1


def _table(worklist: Worklist, selection: Selection, cases: pd.DataFrame, statuses: dict[str, str]) -> None:
    def follow(choice: str) -> None:
        kind, _, value = choice.partition(":")
        navigation.change(worklist.study, **{"order" if kind == "order" else "case": value})

    html = markup.render(
        "worklist",
        rows=zip(cases.itertuples(), worklist.named.loc[cases.index].to_numpy(), strict=True),
        columns=worklist.study.dictionary.titles(worklist.columns),
        own_column=OWN_COLUMN,
        method=ALL_METHODS[worklist.method],
        names=worklist.study.manifest.outcome.classes,
        positive=worklist.study.manifest.label_names[1],
        zones=worklist.zones,
        statuses=statuses,
        selection=selection,
    )
    if (clickable(html, key="case-table", on_choice=follow) or "").startswith("case:"):
        st.rerun()


def _filters(worklist: Worklist, selection: Selection) -> None:
    def control(name: str) -> dict[str, Any]:
        def change(value: object) -> None:
            navigation.change(worklist.study, **{name: value or NO_FILTERS[name]})

        return {"key": f"case-filter-{name}", "on_change": change}

    with st.container(horizontal=True, wrap=False):
        search = bind(shown=selection.search, **control("search"))
        st.text_input("Search", selection.search, type="search", placeholder="Case or any value", **search)
        _choice("Centre", worklist.choices["centres"], selection.centres, **control("centres"))
        _choice("Fold", worklist.choices["folds"], selection.folds, **control("folds"))
        outcome = worklist.study.viewing(()).manifest.outcome
        negative, positive = outcome.label_names
        outcomes = outcome.classes if outcome.has_many else {"positive": positive, "negative": negative}
        choose_several("Outcome", outcomes, selection.outcomes, placeholder="All", **control("outcomes"))
        view_control(outcome, selection, partial(navigation.change_view, worklist.study))
        if worklist.zones:
            choose_several("Zone", ZONE_TITLES, selection.zones, placeholder="All", **control("zones"))
        orders = _ORDERS | {selection.order: _ORDERS.get(selection.order, "The marked column")}
        choose("Sort by", orders, selection.order, **control("order"))
    with st.container(horizontal=True, horizontal_alignment="distribute"):
        choose_several(
            "Only",
            SHORTCUTS,
            selection.only,
            widget=st.pills,
            label_visibility="collapsed",
            **control("only"),
        )
        if len(worklist.columns.columns):
            active = len(selection.where) + len(selection.ranges)
            title = f"More filters ({active})" if active else "More filters"
            with st.popover(title, icon=":material/tune:", key="case-more"), st.container(width=320):
                for name in worklist.columns:
                    _own_filter(worklist, selection, name)


def _own_filter(worklist: Worklist, selection: Selection, name: str) -> None:
    def change(field: str, value: object) -> None:
        pairs = dict(getattr(navigation.held(worklist.study), field)) | {name: value}
        navigation.change(worklist.study, **{field: tuple(pair for pair in pairs.items() if pair[1])})

    key, column = f"case-filter-{OWN_COLUMN}{name}", worklist.columns[name]
    entry = worklist.study.dictionary[name]
    if name in worklist.numbers:
        numbers = worklist.numbers[name]
        kind = int if (numbers.dropna() % 1 == 0).all() and numbers.abs().max() < 1e15 else float
        whole = lowest, highest = kind(numbers.min()), kind(numbers.max())
        asked = limits(dict(selection.ranges).get(name, "")) or whole
        low, high = (kind(min(max(limit, lowest), highest)) for limit in asked)
        # A slider that spans everything is no filter, so that cases with a blank stay listed.
        binding = bind(key, (low, high), lambda to: change("ranges", to != whole and f"{to[0]}~{to[1]}"))
        st.slider(
            plain(entry.title), *whole, (low, high), 1 if kind is int else (highest - lowest) / 100, **binding
        )
    elif column.nunique() <= _MOST_OPTIONS:
        _choice(
            entry.title,
            column,
            dict(selection.where).get(name, ()),
            entry.value,
            key=key,
            on_change=partial(change, "where"),
        )
    else:
        st.caption(f"{plain(entry.title)} has too many values to list: use Search.")


def _choice(
    title: str, column: pd.Series, chosen: tuple[str, ...], named: Callable[[str], str] = str, **control: Any
) -> None:
    if len(options := sorted(set(column), key=natural_key)) > 1:
        titles = {value: named(value) or "(blank)" for value in options}
        choose_several(plain(title), titles, chosen, placeholder="All", **control)
