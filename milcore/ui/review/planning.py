"""The form that starts a reader study."""

from collections.abc import Callable
from typing import Any

import pandas as pd
import streamlit as st

from milcore.cases.readers import organising
from milcore.cases.readers.protocol import FEWEST_CASES, Sampling, Scheme, draw_cases, narrow, readable_cases
from milcore.cases.readers.reader_study import ReaderStudy
from milcore.errors import MilcoreError
from milcore.mil.methods import ALL_METHODS, CLINICAL_METHODS, headline_method, method_title, validation_title
from milcore.study import ImageLibrary, Study
from milcore.ui import shell
from milcore.ui.text import plain
from milcore.words import counted, in_words

SCHEMES: dict[Scheme, str] = {"stratified": "Stratified", "enriched": "Enriched", "random": "At random"}
USUAL_SIZE = 30
MOST_VALUES = 40

_Kept = Callable[[str], dict[str, Any]]
"""The options that let a named control outlast a visit to another page."""


def plan(study: Study, *, number: int) -> ReaderStudy | None:
    """Returns the reader study once it is started. `number` counts this study's reader studies."""
    library = shell.image_library(study)
    cases = _readable(library, study.manifest.id, str(library.folder))
    if cases["patient"].nunique() < FEWEST_CASES:
        st.info(
            "Readers need the images, and this study's are not on this computer. Point the study at its "
            "images on the Studies page, or choose another study in the sidebar.",
            icon=":material/hide_image:",
        )
        return None

    def kept(name: str) -> dict[str, Any]:
        return {"key": f"plan-{study.manifest.build}-{number}-{name}", "persist_state": "session"}

    left, middle, right = st.columns(3, border=True)
    with left:
        st.subheader("1 · Cases")
        sampling = _sampling(study, cases, kept, seed=number)
        _preview(study, cases, sampling)
    with middle:
        st.subheader("2 · Readers")
        title = st.text_input(
            "Title", f"Reader study {number}", max_chars=80, help="Readers see it.", **kept("title")
        )
        names = st.text_area(
            "Readers, one a line", placeholder="Initials or codes will do", height=122, **kept("readers")
        )
        instructions = st.text_area(
            "Instructions for readers", height=122, max_chars=2000, **kept("instructions"),
            placeholder="Optional: the clinical question, and what counts as which diagnosis",
        )  # fmt: skip
    with right:
        st.subheader("3 · Model")
        method, validation = _model(study, kept)
    if not st.button("Start the reader study", type="primary", icon=":material/play_arrow:"):
        return None
    readers = [name for name in names.splitlines() if name.strip()]
    with st.spinner("Checking the images"):
        return organising.start(
            library, title=title, readers=readers, sampling=sampling, method=method, validation=validation,
            instructions=instructions,
        )  # fmt: skip


def _sampling(study: Study, cases: pd.DataFrame, kept: _Kept, *, seed: int) -> Sampling:
    patients = cases["patient"].nunique()
    with st.container(horizontal=True):
        size = st.number_input(
            "Number of cases",
            FEWEST_CASES,
            patients,
            min(USUAL_SIZE, patients),
            **kept(f"size-of-{patients}"),
        )
        seed = st.number_input(
            "Seed", 0, 2**31, seed, help="The same seed gives the same cases and orders.", **kept("seed")
        )
    scheme = st.segmented_control(
        "How to draw them", SCHEMES, default="stratified", required=True, format_func=SCHEMES.__getitem__,
        width="stretch", **kept("scheme"),
        help="**Stratified** keeps the cohort's mix of outcomes and centres. **Enriched** lets you set how "
        "many have the outcome, and keeps the mix of centres. No patient is drawn twice.",
    )  # fmt: skip
    positives = 0
    if scheme == "enriched":
        label = f"Of these, {plain(study.manifest.label_names[1])}"
        positives = st.number_input(label, 1, size - 1, size // 2, **kept(f"positives-of-{size}"))
    return Sampling(
        size=size, scheme=scheme or "stratified", positives=positives, where=_filter(cases, kept), seed=seed
    )


def _filter(cases: pd.DataFrame, kept: _Kept) -> dict[str, tuple[str, ...]]:
    columns = [
        name
        for name in cases.columns.drop(["bag", "patient", "label"])
        if 1 < cases[name].nunique() <= MOST_VALUES
    ]
    if not columns:
        return {}
    titles = {name: "Centre" if name == "center" else name for name in columns}
    column = st.selectbox(
        "Only some cases", columns, None, titles.__getitem__, placeholder="All cases", **kept("column")
    )
    if column is None:
        return {}
    values = st.multiselect(
        f"Where {plain(titles[column])} is", sorted(cases[column].unique()), **kept(f"where-{column}")
    )
    return {column: tuple(values)} if values else {}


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


def _model(study: Study, kept: _Kept) -> tuple[str, str]:
    methods = study.all_methods
    method = st.selectbox(
        "Method", methods, methods.index(headline_method(methods)), method_title, **kept("method")
    )
    st.caption(plain(ALL_METHODS[method].description))
    if method in CLINICAL_METHODS:
        names = in_words(study.manifest.recipe.covariates)
        st.caption(f"Readers see each case's {plain(names)} from the start, as this method does.")
    validation = study.manifest.validations[0]
    if len(study.manifest.validations) > 1:
        validation = st.selectbox(
            "Risks from", study.manifest.validations, format_func=validation_title, **kept("validation"),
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
