"""Which case is open, under which method and in which list: a `Selection`, mirrored in the address.

Each study holds its own, apart from that of the analysis pages, so a glance at another method or a filter on
the worklist changes no figure and no report.
"""

from dataclasses import replace
from functools import lru_cache
from typing import Any

import streamlit as st

from milcore.analysis.carrying_over import with_known_view
from milcore.analysis.selection import Selection
from milcore.cases.context import first_case
from milcore.cases.worklist import Place, Worklist, is_filtered
from milcore.study import Study
from milcore.study.thresholds import cohort_thresholds
from milcore.ui import shell
from milcore.ui.internals import clicks
from milcore.ui.selection import in_address
from milcore.ui.text import plain
from milcore.words import in_words

_BY_STUDY, _STUDY = "case-selections", "case-study"


def worklist_of(study: Study, selection: Selection) -> Worklist:
    """One object serves all browser sessions. Its study has the selection's view."""
    study = study.viewing(selection.positive)
    validation = (selection.validations or study.manifest.validations)[0]
    method = selection.lead or study.lead
    return _shared(study, validation, method, selection.threshold, cohort_thresholds(study, method))


def read(study: Study) -> Selection:
    """Return what the address asks for, as far as the study has it; else what was last open in this study."""
    remembered = st.session_state.setdefault(_BY_STUDY, {})
    earlier, st.session_state[_STUDY] = st.session_state.get(_STUDY, study.name), study.name
    asked = wanted = in_address()
    # Choosing another study leaves the earlier one's case and filters in the address.
    is_left_over = earlier != study.name and asked.query == remembered.get(earlier, Selection()).query
    if is_left_over or not asked.query:
        wanted = remembered.get(study.name, Selection())
    selection, missing = _applicable(study, wanted)
    remembered[study.name] = selection
    notice = st.empty()
    if missing:
        remedy = "That was left out." if wanted.case in ("", selection.case) else "Another case is shown."
        notice.warning(plain(f"The study {study.name} has no {in_words(missing, last='or')}. {remedy}"))
    if asked.query not in ({}, selection.query):
        st.query_params.from_dict(selection.query)
    return selection


def held(study: Study) -> Selection:
    """Return the selection as it was last read or changed."""
    return st.session_state[_BY_STUDY][study.name]


def is_open(study: Study, selection: Selection) -> bool:
    """Whether a page drawn for `selection` is still wanted. Its controls linger while the next is drawn."""
    return st.session_state[shell.STUDY_KEY] == study.name and held(study) == selection


def change(study: Study, **fields: Any) -> None:
    """Set fields of the selection. Filters that no longer apply, such as another validation's folds, go."""
    _hold(study, replace(held(study), **fields))


def change_view(study: Study, positive: tuple[str, ...]) -> None:
    _hold(study, held(study).viewing(positive))


def _hold(study: Study, wanted: Selection) -> None:
    selection, _ = _applicable(study, wanted)
    if selection.case != held(study).case:
        selection = worklist_of(study, selection).opening(selection, selection.case)
    st.session_state[_BY_STUDY][study.name] = selection
    st.query_params.from_dict(selection.query)


def step(study: Study, place: Place, by: int) -> None:
    """Go on from the case that is open now, which after a quick second click is no longer `place`'s."""
    if bag := replace(place, bag=held(study).case).neighbour(by):
        change(study, case=bag)


def complete_address(selection: Selection) -> None:
    """Write into an empty address what it stands for."""
    if not in_address().query:
        clicks.complete_address(selection.query)


def _applicable(study: Study, selection: Selection) -> tuple[Selection, list[str]]:
    """Give a selection a case, drop what the study lacks, and name what was dropped."""
    selection, missing = with_known_view(selection, study.manifest.outcome)
    known = tuple(name for name in selection.validations if name in study.manifest.validations)
    missing += [f"validation '{name}'" for name in selection.validations if name not in known]
    if (lead := selection.lead) not in ("", *study.all_methods):
        missing, lead = [*missing, f"method '{lead}'"], ""
    selection = replace(selection, validations=known[-1:], lead=lead)
    worklist = worklist_of(study, selection)
    selection, dropped = worklist.applicable(selection)
    if (case := selection.case) not in worklist.cases.index:
        missing += [f"case {case}"] if case else []
        listed = worklist.select(selection).index
        case = listed[0] if is_filtered(selection) and len(listed) else _first_case(worklist)
    return replace(selection, case=case), missing + dropped


_shared = lru_cache(maxsize=32)(Worklist)
_first_case = lru_cache(maxsize=32)(first_case)
