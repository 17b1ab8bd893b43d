"""The top of every analysis page: the data, the selection bar, and the predictions that follow from them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import streamlit as st

from milcore.analysis.beside import with_scores
from milcore.analysis.prediction_set import PredictionSet
from milcore.analysis.recalibration import CROSS_FITTING_NOTE, cross_fitted
from milcore.analysis.selection import Selection, choices, fold_title, narrow, opening_methods
from milcore.analysis.series import NOT_RECORDED, Series, grouped, split_series
from milcore.errors import MilcoreError
from milcore.mil.clinical.scores import Score
from milcore.mil.methods import method_title, validation_title
from milcore.stats.estimate import UndefinedError
from milcore.stats.recalibration import KIND_TITLES, Kind
from milcore.ui import shell
from milcore.ui.analysis import source
from milcore.ui.analysis.cache import Cache
from milcore.ui.analysis.controls import choose, choose_some, drop_unknown, keep_address
from milcore.ui.analysis.scores import choose_scores
from milcore.ui.text import plain
from milcore.words import in_words, listing

Methods = Literal["contrast", "all", "none"]
"""What a page opens on: the paper's contrast, every method, or the cases alone with no choice of risks."""

RISK_TITLES: dict[Kind | Literal["raw"], str] = dict([("raw", "Raw"), *KIND_TITLES.items()])
VALIDATION_HELP = (
    "Cross-validation tests on new patients from the same centres (in distribution). Leaving one centre out "
    "tests on a centre that the model never saw (out of distribution)."
)
FOLD_HELP = "Keeps only the validation that the fold belongs to."
RISK_HELP = f"Raw risks are the model's own, as in the papers. Others are recalibrated. {CROSS_FITTING_NOTE}"
ALL_HELP = "The page opens on the methods that Geysels et al. contrast. Their Table 1 and Figure 2 have all."


@dataclass(frozen=True)
class View:
    dataset: PredictionSet
    cached: Cache
    selection: Selection
    scores: tuple[Score, ...]
    raw: list[Series]
    """The chosen cases under the chosen validations and methods, or under all where none is chosen."""
    offered: list[Series]
    """`raw`, recalibrated if the user asked for that."""
    series: list[Series]
    """Of those, the ones that the page sets side by side."""

    def including(self, chosen: Series) -> "View":
        """With the method of one of `offered` shown too."""
        shown = {chosen.method, *(each.method for each in self.series)}
        return replace(self, series=[each for each in self.offered if each.method in shown])


def open_view(title: str, lead: str, *, methods: Methods = "contrast") -> View:
    keep_address(title)
    top = st.container(horizontal=True, wrap=False)
    notices = st.container()
    dataset = None
    try:
        with notices:
            dataset, key = source.current_dataset()
    finally:
        # A faulty table, or the lack of any study, must still leave the way to another table open.
        with top.container(gap=None):
            shell.heading(title, lead, simulated=dataset is not None and dataset.simulated)
        with top:
            source.upload_button()
    with notices:
        for warning in (*dataset.warnings, *dataset.notes):
            st.warning(plain(warning), icon=":material/warning:")
        if dataset.columns_used:
            st.caption(plain(dataset.columns_used))
    cached = Cache(key, private=dataset.study is None)
    everything, options = cached.rows("all", lambda: _unfold(dataset))
    with notices:
        _say_dropped(dataset, options, methods)
    selection, shown, scores = _selection_bar(dataset, cached, options, methods)
    centres, folds = selection.centres, selection.folds
    cases = cached.rows((centres, folds), lambda: narrow(everything, centres=centres, folds=folds))
    raw = [each for each in cases if each.method in (selection.methods or options["methods"])]
    raw = [each for each in raw if each.validation in (selection.validations or options["validations"])]
    if not raw:
        raise MilcoreError("No case matches this selection. Choose other centres or folds, or clear them.")
    raw, shown = with_scores(raw, scores), [*shown, *(score.title for score in scores)]
    if absent := [score.title for score in scores if score.title not in grouped(raw, "method")]:
        st.caption(plain(f"None of the selected cases has a value of {in_words(absent, last='or')}."))
    view = View(dataset, cached, selection, scores, raw, raw, raw)
    offered = _recalibrated(view, selection.recalibration) if selection.recalibration else raw
    return replace(view, offered=offered, series=[s for s in offered if s.method in shown] or offered)


def risks_only(view: View, subject: str) -> View:
    """Without the scores that are no probabilities, and so have no `subject`. It says which they are."""
    scores = list(dict.fromkeys(method_title(each.method) for each in view.series if not each.is_risk))
    raw, offered, series = (
        [s for s in group if s.is_risk] for group in (view.raw, view.offered, view.series)
    )
    message = f"Left out: {listing(scores)}. A score that is no probability has no {subject}."
    if not series:
        raise MilcoreError(f"{message} Choose another method.")
    if scores:
        st.caption(plain(message))
    return replace(view, raw=raw, offered=offered, series=series)


_TITLES: dict[str, Callable[[str], str]] = {
    "methods": method_title,
    "validations": lambda name: validation_title(name) or NOT_RECORDED,
    "centres": str,
    "folds": fold_title,
}


def _unfold(dataset: PredictionSet) -> tuple[list[Series], dict[str, list[str]]]:
    """Every series, and what each list in the selection bar offers."""
    everything = split_series(dataset.predictions)
    return everything, {
        "methods": list(grouped(everything, "method")),
        "validations": list(grouped(everything, "validation")),
        "centres": choices(dataset.predictions, "center"),
        "folds": choices(dataset.predictions, "fold"),
    }


def _say_dropped(dataset: PredictionSet, options: dict[str, list[str]], methods: Methods) -> None:
    keys = [key for key in options if key != "methods" or methods != "none"]
    dropped = [title for key in keys for title in drop_unknown(key, options[key], _TITLES[key])]
    dropped += [title for title in st.query_params.get_all("risks") if title not in RISK_TITLES.values()]
    if dropped:
        message = f"{dataset.name} has no {listing(dropped)}, so that part of the selection was dropped."
        st.warning(plain(message), icon=":material/filter_alt_off:")


def _selection_bar(
    dataset: PredictionSet, cached: Cache, options: dict[str, list[str]], opening: Methods
) -> tuple[Selection, Sequence[str], tuple[Score, ...]]:
    """With the methods to set side by side, and the existing scores."""

    def some(label: str, key: str, **more: str) -> tuple[str, ...]:
        return choose_some(label, {name: _TITLES[key](name) for name in options[key]}, key=key, **more)

    every = options["methods"]
    contrast = opening_methods(every) if opening == "contrast" else every
    unfolded = st.session_state.get("all_methods", st.query_params.get("all_methods") == "true")
    folded = contrast != every and not unfolded
    methods: tuple[str, ...] = ()
    with st.container(horizontal=True, key="selection-bar"):
        if opening != "none":
            methods = some("Methods", "methods", placeholder="The main ones" if folded else "All methods")
        validations = some("Validation", "validations", help=VALIDATION_HELP)
        centres = some("Centres", "centres")
        folds = some("Folds", "folds", help=FOLD_HELP)
        kind = (
            "raw"
            if opening == "none"
            else choose("Risks", RISK_TITLES, key="risks", help=RISK_HELP, width=130)
        )
    with st.container(horizontal=True, vertical_alignment="center", key="more-methods"):
        if contrast != every and st.toggle(
            "All methods", key="all_methods", bind="query-params", help=ALL_HELP, disabled=bool(methods)
        ):
            contrast = every
        scores = () if opening == "none" else choose_scores(dataset, cached)
    selection = Selection(
        study=dataset.name if dataset.study else "",
        validations=validations,
        methods=methods,
        centres=centres,
        folds=folds,
        recalibration=None if kind == "raw" else kind,
    )
    return selection, methods or contrast, scores


def _recalibrated(view: View, kind: Kind) -> list[Series]:
    mended, failures = [], []
    for each in view.raw:
        try:
            mended.append(view.cached(cross_fitted, each, kind))
        except UndefinedError as error:
            failures.append(f"{each.title} is left out. {error}")
    if not mended:
        raise MilcoreError(f"{failures[0]} Set Risks to Raw, or select more cases.")
    for failure in failures:
        st.warning(plain(failure), icon=":material/warning:")
    st.caption(f"**Showing recalibrated risks ({KIND_TITLES[kind].lower()}).** {CROSS_FITTING_NOTE}")
    return mended
