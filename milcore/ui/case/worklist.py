"""The worklist's dialog. Its controls only show and edit the query in the address."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import pandas as pd
import streamlit as st

from milcore.cases import markup
from milcore.cases.query import ORDERS, OWN_COLUMN, SHORTCUTS, Query
from milcore.cases.review import reviews
from milcore.cases.worklist import Worklist
from milcore.errors import MilcoreError
from milcore.mil.methods import ALL_METHODS
from milcore.study import Study
from milcore.ui.case import navigation
from milcore.ui.case.clickable import clickable
from milcore.ui.choices import bind, choose, choose_several
from milcore.ui.review.record import export_reviews
from milcore.ui.text import plain
from milcore.words import natural_key

_MOST_OPTIONS = 300
_PAGE = 100


def review_statuses(worklist: Worklist) -> dict[str, str]:
    try:
        return reviews.statuses(worklist.study, worklist.method, worklist.validation, worklist.threshold)
    except MilcoreError as error:
        st.error(plain(error), icon=":material/error:")
        return {}


@st.dialog("Worklist", width="large", on_dismiss="rerun")
def worklist_dialog(worklist: Worklist) -> None:
    study = worklist.study
    address, statuses = navigation.address_of(study), review_statuses(worklist)
    query = address.query
    _filters(worklist, query)
    cases = worklist.select(query, statuses)
    table, footer = st.container(), st.container(horizontal=True, vertical_alignment="center")
    with footer:
        among = f", among the {plain(query.title.lower() or 'chosen cases')}" if query.among else ""
        st.caption(
            f"{len(cases):,} of {len(worklist.cases):,} cases{among}. Click one to open it; previous and "
            "next then follow this list."
        )
        page = _page(cases, address.case, query)
        st.button(
            "Clear filters",
            disabled=query == Query(),
            on_click=lambda: navigation.change(study, query=Query()),
        )
        if statuses:
            export_reviews(study)
    with table:
        if cases.empty:
            st.info("No case matches. Loosen a filter, or clear them all.", icon=":material/search_off:")
        else:
            _table(worklist, cases.iloc[page * _PAGE :][:_PAGE], statuses)


def _page(cases: pd.DataFrame, open_case: str, query: Query) -> int:
    """From 0. A list that was just filtered or sorted starts at its top, the whole one at the open case."""
    if len(cases) <= _PAGE:
        return 0
    start = cases.index.get_loc(open_case) // _PAGE if query == Query() else 0
    pages = math.ceil(len(cases) / _PAGE)
    return st.pagination(pages, default=start + 1, max_visible_pages=5, key=f"case-page-{query}") - 1


def _table(worklist: Worklist, cases: pd.DataFrame, statuses: dict[str, str]) -> None:
    study, address = worklist.study, navigation.address_of(worklist.study)

    def follow(choice: str) -> None:
        kind, _, value = choice.partition(":")
        if kind == "order":
            _edit(study, lambda query: replace(query, order=value))
        else:
            navigation.change(study, case=value)

    html = markup.render(
        "worklist",
        rows=zip(cases.itertuples(), worklist.columns.loc[cases.index].to_numpy(), strict=True),
        columns=list(worklist.columns),
        own_column=OWN_COLUMN,
        method=ALL_METHODS[worklist.method],
        names=study.manifest.label_names,
        statuses=statuses,
        order=address.query.order,
        open_case=address.case,
    )
    if (clickable(html, key="case-table", on_choice=follow) or "").startswith("case:"):
        st.rerun()


def _filters(worklist: Worklist, query: Query) -> None:
    study, cases = worklist.study, worklist.cases

    def field(name: str) -> dict[str, Any]:
        return _control(study, name, lambda query, value: replace(query, **{name: value}))

    with st.container(horizontal=True, wrap=False):
        search = _control(study, "text", lambda query, text: replace(query, text=text or ""))
        st.text_input(
            "Search", query.text, type="search", placeholder="Case, patient or any value",
            **bind(shown=query.text, **search),
        )  # fmt: skip
        _choice("Centre", cases["center"], query.centres, field("centres"))
        _choice("Fold", cases["fold"], query.folds, field("folds"))
        negative, positive = study.manifest.label_names
        choose_several(
            "Outcome", {1: positive, 0: negative}, query.labels, placeholder="All", **field("labels")
        )
        orders = {order: title for title, order in ORDERS.items()}
        orders.setdefault(query.order, "The marked column")
        choose("Sort by", orders, query.order, **field("order"))
    with st.container(horizontal=True, horizontal_alignment="distribute"):
        choose_several(
            "Only", SHORTCUTS, query.only, widget=st.pills, label_visibility="collapsed", **field("only")
        )
        if len(worklist.columns.columns):
            active = len(query.values) + len(query.ranges)
            title = f"More filters ({active})" if active else "More filters"
            with st.popover(title, icon=":material/tune:", key="case-more"), st.container(width=320):
                for name in worklist.columns:
                    _own_filter(worklist, query, name)


def _own_filter(worklist: Worklist, query: Query, name: str) -> None:
    study, column = worklist.study, worklist.columns[name]
    if name in worklist.numbers:
        _range(study, name, worklist.numbers[name], query)
    elif column.nunique() <= _MOST_OPTIONS:

        def edited(query: Query, values: tuple[str, ...]) -> Query:
            return replace(query, values={**query.values, name: values})

        _choice(name, column, query.values.get(name, ()), _control(study, OWN_COLUMN + name, edited))
    else:
        st.caption(f"{plain(name)} has too many values to list: use Search.")


def _choice(title: str, column: pd.Series, chosen: tuple[str, ...], control: dict[str, Any]) -> None:
    if len(options := sorted(set(column), key=natural_key)) > 1:
        titles = {value: value or "(blank)" for value in options}
        choose_several(plain(title), titles, chosen, placeholder="All", **control)


def _range(study: Study, name: str, numbers: pd.Series, query: Query) -> None:
    kind = int if (numbers.dropna() % 1 == 0).all() and numbers.abs().max() < 1e15 else float
    whole = (kind(numbers.min()), kind(numbers.max()))

    def edited(query: Query, limits: tuple[float, float]) -> Query:
        # A slider that spans everything is no filter, so that cases with a blank stay listed.
        others = {column: span for column, span in query.ranges.items() if column != name}
        return replace(query, ranges=others if limits == whole else others | {name: limits})

    low, high = (kind(min(max(limit, whole[0]), whole[1])) for limit in query.ranges.get(name, whole))
    step = 1 if kind is int else (whole[1] - whole[0]) / 100
    control = _control(study, OWN_COLUMN + name, edited)
    st.slider(plain(name), *whole, (low, high), step, **bind(shown=(low, high), **control))


def _control(study: Study, name: str, edited: Callable[[Query, Any], Query]) -> dict[str, Any]:
    """Return the key and the callback of a control that changes a part of the query."""
    return {
        "key": f"case-filter-{name}",
        "on_change": lambda value: _edit(study, lambda query: edited(query, value)),
    }


def _edit(study: Study, edited: Callable[[Query], Query]) -> None:
    navigation.change(study, query=edited(navigation.address_of(study).query))
