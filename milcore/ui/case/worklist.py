"""Choosing a case: the worklist, the case in the address, and stepping from one to the next."""

from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import quote

import pandas as pd
import streamlit as st

from milcore.cases.case import headline_method
from milcore.cases.worklist import ORDERS, Query, Worklist
from milcore.errors import MilcoreError
from milcore.methods import method_title, validation_title
from milcore.review.reviews import reviews
from milcore.study import Study
from milcore.ui.review.record import export_reviews
from milcore.ui.text import plain
from milcore.words import natural_key

_SHORTCUTS = ("Model wrong", "Methods disagree", "Not reviewed", "Reviewed")
_MOST_OPTIONS = 300


@dataclass(frozen=True)
class Place:
    """Where the open case stands in the user's worklist."""

    bag: str
    listed: pd.Index

    def neighbour(self, by: int) -> str | None:
        """From a case that the filters exclude, the next one is the first listed."""
        at = self.listed.get_loc(self.bag) + by if self.bag in self.listed else by - 1
        return self.listed[at] if 0 <= at < len(self.listed) else None

    def step(self, by: int) -> None:
        if bag := self.neighbour(by):
            open_case(bag)


def worklist_of(study: Study, validation: str | None = None) -> Worklist:
    known = study.manifest.validations
    return _shared(study, id(study), validation if validation and validation in known else known[0])


def current_place(worklist: Worklist) -> Place:
    """The case in the address, else the one last open in this study, else a telling one."""
    study = worklist.study
    last = st.session_state.setdefault("case-last", {})
    asked = st.query_params.get("case")
    earlier = st.session_state.get("case-study", study.name)
    st.session_state["case-study"] = study.name
    # Choosing another study leaves the earlier one's case in the address.
    wanted = None if earlier != study.name and asked == last.get(earlier) else asked
    if wanted and wanted not in worklist.cases.index:
        st.warning(f"The study {plain(study.name)} has no case {plain(wanted)}. Another is shown instead.")
    candidates = (wanted, last.get(study.name))
    bag = next((bag for bag in candidates if bag in worklist.cases.index), None) or worklist.telling_case
    last[study.name] = bag
    if asked and asked != bag:
        open_case(bag)
    query = st.session_state.get(_query_key(worklist), Query())
    # Each validation names its folds differently.
    query = replace(query, folds=tuple(set(query.folds) & set(worklist.cases["fold"].unique())))
    return Place(bag, worklist.select(query, _statuses(study) if query.reviewed is not None else None).index)


def open_case(bag: str) -> None:
    st.query_params["case"] = bag


def complete_address(place: Place) -> None:
    """Name the case in an address that has none. Streamlit would add a step to the browser's history for
    this, and the Back button could never get past it."""
    if "case" not in st.query_params:
        st.html(
            f"""<script>{{
            const address = new URL(location);
            address.searchParams.set("case", decodeURIComponent("{quote(place.bag)}"));
            history.replaceState(history.state, "", address);
            }}</script>""",
            unsafe_allow_javascript=True,
        )


def navigation(worklist: Worklist, place: Place) -> None:
    validations = worklist.study.manifest.validations
    if len(validations) > 1:
        # Not bound to the address by Streamlit, which would put the title there instead of the name.
        st.session_state["case-scheme"] = worklist.validation
        st.selectbox(
            "Held-out predictions from", validations, format_func=validation_title, key="case-scheme",
            on_change=lambda: st.query_params.update(scheme=st.session_state["case-scheme"]),
            label_visibility="collapsed", width=185,
        )  # fmt: skip
    narrowed = len(place.listed) < len(worklist.cases)
    icon = ":material/filter_list:" if narrowed else ":material/list:"
    if st.button("Worklist", icon=icon, type="primary", help="Search, filter and sort the cases"):
        _dialog(worklist)
    with st.container(
        horizontal=True, vertical_alignment="center", gap="xsmall", width="content", wrap=False
    ):
        _step_button(place, -1, "Previous case (P)", ":material/chevron_left:")
        number = f"{place.listed.get_loc(place.bag) + 1:,}" if place.bag in place.listed else "–"
        st.container(key="case-position", width=88).caption(f"{number} of {len(place.listed):,}")
        _step_button(place, 1, "Next case (N)", ":material/chevron_right:")


def _step_button(place: Place, by: int, name: str, icon: str) -> None:
    key = "case-next" if by > 0 else "case-previous"
    st.button(icon, key=key, help=name, disabled=not place.neighbour(by), on_click=place.step, args=(by,))


@st.dialog("Worklist", width="large", on_dismiss="rerun")
def _dialog(worklist: Worklist) -> None:
    study = worklist.study
    statuses = _statuses(study)
    query = st.session_state[_query_key(worklist)] = _filters(worklist)
    cases = worklist.select(query, statuses)
    if cases.empty:
        st.info("No case matches. Loosen a filter, or clear them all.", icon=":material/search_off:")
    elif chosen := _table(worklist, cases, statuses):
        open_case(chosen)
        st.rerun()
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption(
            f"{len(cases):,} of {len(worklist.cases):,} cases. Click one to open it; previous and next then "
            "follow this list."
        )
        st.button("Clear filters", on_click=_clear, disabled=query == Query())
        if statuses:
            export_reviews(study)


def _filters(worklist: Worklist) -> Query:
    cases, names = worklist.cases, worklist.study.manifest.label_names

    def kept(name: str) -> dict[str, Any]:
        edition = st.session_state.get("case-filters-edition", 0)
        return {"key": f"filter-{worklist.study.manifest.id}-{edition}-{name}", "persist_state": "session"}

    def choice(title: str, column: pd.Series, key: str) -> tuple[str, ...]:
        options = sorted(set(column), key=natural_key)
        if len(options) < 2:
            return ()
        shown = st.multiselect(
            plain(title),
            options,
            format_func=lambda value: value or "(blank)",
            placeholder="All",
            **kept(key),
        )
        return tuple(shown)

    with st.container(horizontal=True, wrap=False):
        text = st.text_input(
            "Search", type="search", placeholder="Case, patient or any value", **kept("text")
        )
        centres = choice("Centre", cases["center"], "centre")
        folds = choice("Fold", cases["fold"], f"fold-{worklist.validation}")
        labels = st.multiselect(
            "Outcome", (1, 0), format_func=names.__getitem__, placeholder="All", **kept("label")
        )
        order = st.selectbox("Sort by", list(ORDERS), **kept("order"))
    values, ranges = {}, {}
    with st.container(horizontal=True, horizontal_alignment="distribute"):
        only = st.pills(
            "Only", _SHORTCUTS, selection_mode="multi", label_visibility="collapsed", **kept("only")
        )
        if len(worklist.columns.columns):
            with st.popover("More filters", icon=":material/tune:"), st.container(width=320):
                for name, column in worklist.columns.items():
                    if name in worklist.numbers:
                        ranges[name] = _range(name, worklist.numbers[name], kept(f"column-{name}"))
                    elif column.nunique() <= _MOST_OPTIONS:
                        values[name] = choice(name, column, f"column-{name}")
                    else:
                        st.caption(f"{plain(name)} has too many values to list: use Search.")
    wrong, disagree, unreviewed, reviewed = (shortcut in only for shortcut in _SHORTCUTS)
    return Query(
        text, centres, folds, tuple(labels), wrong, disagree,
        values={name: allowed for name, allowed in values.items() if allowed},
        ranges={name: limits for name, limits in ranges.items() if limits},
        reviewed=reviewed if reviewed != unreviewed else None,
        order=order,
    )  # fmt: skip


def _range(name: str, numbers: pd.Series, identity: dict[str, Any]) -> tuple[float, float] | None:
    """None while it spans everything, so that cases with a blank stay listed."""
    kind = int if (numbers.dropna() % 1 == 0).all() and numbers.abs().max() < 1e15 else float
    whole = (kind(numbers.min()), kind(numbers.max()))
    step = 1 if kind is int else (whole[1] - whole[0]) / 100
    chosen = st.slider(plain(name), *whole, value=whole, step=step, **identity)
    return chosen if chosen != whole else None


def _table(worklist: Worklist, cases: pd.DataFrame, statuses: dict[str, str]) -> str | None:
    study = worklist.study
    table = pd.DataFrame(
        {
            "Case": cases.index,
            "Risk": cases["risk"] * 100,
            "Outcome": cases["label"].map(dict(enumerate(study.manifest.label_names))),
            "Model": cases["wrong"].map({True: "✕ wrong", False: "right"}),
            "Methods": cases["disagree"].map({True: "disagree", False: "agree"}),
            "Review": cases.index.map(lambda bag: statuses.get(bag, "")),
            "Images": cases["images"],
            "Centre": cases["center"],
            "Fold": cases["fold"],
        }
    )
    own = worklist.columns.assign(**worklist.numbers)
    event = st.dataframe(
        table.join(own, rsuffix=" (cohort)"),
        hide_index=True,
        height=388,
        on_select="rerun",
        selection_mode="single-cell",
        alt="The cases that match the filters",
        placeholder="",
        column_config={
            "Case": st.column_config.TextColumn(pinned=True),
            "Risk": st.column_config.ProgressColumn(
                min_value=0, max_value=100, format="%.0f%%", width=130, color="blue",
                help=f"Held out, under {method_title(headline_method(study))}",
            ),
            "Model": st.column_config.TextColumn(help="Right or wrong at its threshold"),
            "Methods": st.column_config.TextColumn(help="Whether they all make the same call"),
        },
    )  # fmt: skip
    return next((cases.index[row] for row, _ in event.selection.cells), None)


def _query_key(worklist: Worklist) -> str:
    return f"case-query-{worklist.study.manifest.id}"


def _clear() -> None:
    st.session_state["case-filters-edition"] = st.session_state.get("case-filters-edition", 0) + 1


def _statuses(study: Study) -> dict[str, str]:
    try:
        return {bag: review.status for bag, review in reviews(study).items() if review.status}
    except MilcoreError as error:
        st.error(plain(error), icon=":material/error:")
        return {}


@st.cache_resource(max_entries=8, show_spinner=False)
def _shared(_study: Study, identity: int, validation: str) -> Worklist:
    return Worklist(_study, validation)
