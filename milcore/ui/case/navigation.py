"""Which case is open, under which method and in which list. All of it is kept in the address."""

from dataclasses import replace
from functools import lru_cache
from typing import Any

import streamlit as st

from milcore.cases.address import Address
from milcore.cases.first_case import first_case
from milcore.cases.worklist import Place, Worklist
from milcore.mil.methods import headline_method
from milcore.study import Study
from milcore.ui import shell
from milcore.ui.internals import clicks
from milcore.ui.text import plain
from milcore.words import in_words

_ADDRESSES, _STUDY = "case-addresses", "case-study"


def worklist_of(study: Study, address: Address) -> Worklist:
    """One object serves all browser sessions."""
    validation = address.validation or study.manifest.validations[0]
    return _shared(study, validation, address.method or headline_method(study.methods), address.threshold)


def read_address(study: Study) -> Address:
    """What the address asks for, as far as the study has it; else what was last open in this study."""
    remembered = st.session_state.setdefault(_ADDRESSES, {})
    earlier, st.session_state[_STUDY] = st.session_state.get(_STUDY, study.name), study.name
    asked = wanted = _asked()
    # Choosing another study leaves the earlier one's case and filters in the address.
    if asked == Address() or (earlier != study.name and asked == remembered.get(earlier)):
        wanted = remembered.get(study.name, Address())
    address, missing = _applicable(study, wanted)
    remembered[study.name] = address
    notice = st.empty()
    if missing:
        notice.warning(plain(f"The study {study.name} has no {in_words(missing, last='or')}.") + " " + (
            "Another case is shown." if wanted.case not in ("", address.case) else "That was left out."
        ))  # fmt: skip
    if asked not in (Address(), address):
        st.query_params.from_dict(address.parameters)
    return address


def address_of(study: Study) -> Address:
    """As last read or changed."""
    return st.session_state[_ADDRESSES][study.name]


def is_open(study: Study, address: Address) -> bool:
    """Whether a page drawn for `address` is still wanted. Its controls linger while the next one is drawn."""
    return st.session_state[shell.STUDY_KEY] == study.name and address_of(study) == address


def change(study: Study, **fields: Any) -> None:
    """Set fields of the `Address`. Filters that no longer apply, such as another validation's folds, go."""
    address, _ = _applicable(study, replace(address_of(study), **fields))
    st.session_state[_ADDRESSES][study.name] = address
    st.query_params.from_dict(address.parameters)


def step(study: Study, place: Place, by: int) -> None:
    """From the case that is open now, which after a quick second click is no longer `place`'s."""
    if bag := replace(place, bag=address_of(study).case).neighbour(by):
        change(study, case=bag)


def complete_address(address: Address) -> None:
    """Write into an empty address what it stands for."""
    if _asked() == Address():
        clicks.complete_address(address.parameters)


def _asked() -> Address:
    return Address.parse({key: st.query_params.get_all(key) for key in st.query_params})


def _applicable(study: Study, address: Address) -> tuple[Address, list[str]]:
    """`address` with a case, and without what the study lacks, which is named."""
    missing = []
    for name, known in (
        ("validation", study.manifest.validations),
        ("method", study.all_methods),
    ):
        if (asked := getattr(address, name)) not in ("", *known):
            missing.append(f"{name} '{asked}'")
            address = replace(address, **{name: ""})  # type: ignore[arg-type]
    worklist = worklist_of(study, address)
    query, dropped = worklist.applicable(address.query)
    case = address.case
    if case not in worklist.cases.index:
        missing += [f"case {case}"] if case else []
        listed = worklist.select(query).index
        case = listed[0] if query != Address().query and len(listed) else _first_case(worklist)
    return replace(address, case=case, query=query), missing + dropped


_shared = lru_cache(maxsize=32)(Worklist)
_first_case = lru_cache(maxsize=32)(first_case)
