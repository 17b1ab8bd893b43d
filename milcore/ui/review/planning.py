"""The form that starts a reader study."""

from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from milcore.analysis.selection import Selection
from milcore.cases.readers import organising
from milcore.cases.readers.protocol import (
    FEWEST_CASES,
    Sampling,
    Scheme,
    draw_cases,
    narrow,
    readable_cases,
    two_way_note,
)
from milcore.cases.readers.reader_study import ReaderStudy
from milcore.errors import MilcoreError
from milcore.mil.methods import ALL_METHODS, CLINICAL_METHODS, method_title, validation_title
from milcore.outcome import CLASS
from milcore.study import ImageLibrary, Study
from milcore.tables.dictionary import Dictionary
from milcore.ui import shell
from milcore.ui.choices import choose, choose_several
from milcore.ui.selection import view_control
from milcore.ui.text import plain
from milcore.words import counted

SCHEMES: dict[Scheme, str] = {"stratified": "Stratified", "enriched": "Enriched", "random": "At random"}
USUAL_SIZE = 30
MOST_VALUES = 40

_STARTED = "reader-studies-started"


def plan(study: Study, *, number: int) -> ReaderStudy | None:
    """Return the reader study once it is started. `number` counts this study's reader studies."""
    library = shell.image_library(study)
    cases = _readable(library, study.manifest.id, str(library.folder))
    if cases["patient"].nunique() < FEWEST_CASES:
        st.info(
            "Readers need the images, and this study's are not on this computer. Point the study at its "
            "images on the Studies page, or choose another study in the sidebar.",
            icon=":material/hide_image:",
        )
        return None

    # The form starts afresh after this visitor's own reader study, and not after a colleague's.
    started = st.session_state.setdefault(_STARTED, 0)
    form = f"plan-{study.manifest.id}-{started}"
    number = st.session_state.setdefault(f"{form}-number", number)
    left, middle, right = st.columns(3, border=True)
    with left:
        st.subheader("1 · Cases")
        study = study.viewing(positive := _view(study, form))
        cases = study.manifest.outcome.viewed(cases)
        sampling = _sampling(study, cases, form, seed=number)
        _preview(study, cases, sampling)
    with middle:
        st.subheader("2 · Readers")
        title = st.text_input(
            "Title", f"Reader study {number}", max_chars=80, help="Readers see it.", **_kept(f"{form}-title")
        )
        names = st.text_area(
            "Readers, one a line",
            placeholder="Initials or codes will do",
            height=122,
            **_kept(f"{form}-readers"),
        )
        instructions = st.text_area(
            "Instructions for readers", height=122, max_chars=2000, **_kept(f"{form}-instructions"),
            placeholder="Optional: the clinical question, and what counts as which diagnosis",
        )  # fmt: skip
    with right:
        st.subheader("3 · Model")
        method, validation = _model(study, form)
    if not st.button("Start the reader study", type="primary", icon=":material/play_arrow:"):
        return None
    readers = [name for name in names.splitlines() if name.strip()]
    with st.spinner("Checking the images"):
        made = organising.start(
            library, title=title, readers=readers, sampling=sampling, method=method, validation=validation,
            instructions=instructions, positive=positive,
        )  # fmt: skip
        st.session_state[_STARTED] = started + 1
    return made


def _kept(key: str) -> dict[str, Any]:
    """Return the options that let a field outlast a visit to another page."""
    return {"key": key, "persist_state": "session"}


def _view(study: Study, form: str) -> tuple[str, ...]:
    outcome, key = study.manifest.outcome, f"{form}-positive"
    positive = st.session_state.get(key, ())
    view_control(outcome, Selection(positive=positive), partial(st.session_state.__setitem__, key))
    if outcome.has_many:
        st.caption(plain(two_way_note(outcome.viewing(positive))))
    return positive


def _sampling(study: Study, cases: pd.DataFrame, form: str, *, seed: int) -> Sampling:
    patients = cases["patient"].nunique()
    with st.container(horizontal=True):
        size = st.number_input(
            "Number of cases",
            FEWEST_CASES,
            patients,
            min(USUAL_SIZE, patients),
            **_kept(f"{form}-size-of-{patients}"),
        )
        seed = st.number_input(
            "Seed",
            0,
            2**31,
            seed,
            help="The same seed gives the same cases and orders.",
            **_kept(f"{form}-seed"),
        )
    usual: Scheme = "stratified"
    scheme = choose(
        "How to draw them", SCHEMES, usual, key=f"{form}-scheme", widget=st.segmented_control,
        width="stretch",
        help="**Stratified** keeps the cohort's mix of outcomes and centres. **Enriched** lets you set how "
        "many have the outcome, and keeps the mix of centres. No patient is drawn twice.",
    )  # fmt: skip
    positives = 0
    if scheme == "enriched":
        label = f"Of these, {plain(study.manifest.label_names[1])}"
        positives = st.number_input(label, 1, size - 1, size // 2, **_kept(f"{form}-positives-of-{size}"))
    return Sampling(
        size=size, scheme=scheme, positives=positives, where=_filter(cases, study.dictionary, form), seed=seed
    )


def _filter(cases: pd.DataFrame, dictionary: Dictionary, form: str) -> dict[str, tuple[str, ...]]:
    columns = [
        name
        for name in cases.columns.drop(["bag", "patient", "label", CLASS], errors="ignore")
        if 1 < cases[name].nunique() <= MOST_VALUES
    ]
    if not columns:
        return {}
    titles = {"": "All cases"} | dictionary.titles(columns)
    if not (column := choose("Only some cases", titles, "", key=f"{form}-column")):
        return {}
    names = {cell: dictionary[column].value(cell) for cell in sorted(cases[column].unique())}
    values = choose_several(f"Where {plain(titles[column])} is", names, key=f"{form}-where-{column}")
    return {column: values} if values else {}


def _preview(study: Study, cases: pd.DataFrame, sampling: Sampling) -> None:
    negative, positive = map(plain, study.manifest.label_names)
    try:
        drawn = draw_cases(cases, sampling, study.manifest.label_names)
    except MilcoreError as error:
        st.warning(plain(error))
        return
    events, centres = int(drawn["label"].sum()), drawn["center"].nunique()
    images = study.bag_sizes[drawn["bag"]].sum()
    origin = f" from {centres} centres" if centres > 1 else ""
    st.markdown(
        f"Of {len(narrow(cases, sampling.where)):,} cases, this draws **{events:,} {positive}** and "
        f"**{len(drawn) - events:,} {negative}**, with {images:,} images{origin}."
    )
    if missing := len(study.bags) - len(cases):
        st.caption(f"{counted(missing, 'case')} cannot be drawn: the images are not on this computer.")
    if events in (0, len(drawn)):
        st.warning("These cases all have the same outcome, so there will be no AUROC.")
    elif sampling.scheme == "enriched":
        st.caption(
            "The model's risks assume the cohort's own mix of outcomes. Tell readers that this differs."
        )


def _model(study: Study, form: str) -> tuple[str, str]:
    methods = {method: method_title(method) for method in study.all_methods}
    method = choose("Method", methods, study.lead, key=f"{form}-method")
    st.caption(plain(ALL_METHODS[method].description))
    if method in CLINICAL_METHODS:
        names = study.dictionary.in_words(study.manifest.recipe.covariates)
        st.caption(f"Readers see each case's {plain(names)} from the start, as this method does.")
    validation = study.manifest.validations[0]
    if len(study.manifest.validations) > 1:
        validation = choose(
            "Risks from", {name: validation_title(name) for name in study.manifest.validations}, validation,
            key=f"{form}-validation",
            help="Either way, each case is scored by a model that never trained on it.",
        )  # fmt: skip
    st.markdown(
        "Each reader takes the cases in an order of their own, and for each one:\n\n"
        "1. gives a diagnosis and a confidence unaided,\n"
        "2. locks that answer,\n"
        "3. sees the model's risk, and answers again."
    )
    return method, validation


@st.cache_resource(max_entries=8, ttl=60, show_spinner="Looking for the images…")
def _readable(_library: ImageLibrary, study_id: str, folder: str) -> pd.DataFrame:
    return readable_cases(_library)
