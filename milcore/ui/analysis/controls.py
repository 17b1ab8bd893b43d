"""A control for each part of the selection. Each shows the selection, and changes it."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import streamlit as st

from milcore.analysis.comparators import default_scores, existing_score, refused_scores, score_columns
from milcore.analysis.figures.calibration import CURVE_TITLES
from milcore.analysis.grouping import groups_of, is_cut, subgroup_columns
from milcore.analysis.percent import format_threshold
from milcore.analysis.prediction_set import PredictionSet
from milcore.analysis.sections.groups import POOLING_TITLES
from milcore.analysis.sections.performance import layout_of
from milcore.analysis.selected import Selected, folded_methods
from milcore.analysis.selection import Selection
from milcore.analysis.series import DEFAULT_THRESHOLD, NOT_RECORDED, fold_title, grouped
from milcore.mil.clinical.scores import Score
from milcore.mil.methods import method_title, validation_title
from milcore.stats.recalibration import kinds_for
from milcore.ui import selection, shell
from milcore.ui.choices import bind, choose, choose_several
from milcore.ui.recalibrations import KIND_HELP
from milcore.ui.text import plain

_VALIDATION_HELP = (
    "Cross-validation tests on new patients from the same centres (in distribution). Leaving one centre out "
    "tests on a centre that the model never saw (out of distribution)."
)


def one(
    name: str, label: str, titles: Mapping[Any, str], value: object, help: str = "", width: int = 170
) -> None:
    """Draw a select box for a field of the selection, if there is anything to choose between."""
    if len(titles) > 1:
        choose(label, titles, value, help=help or None, width=width, **_field(name))


def several(name: str, label: str, titles: Mapping[str, str], values: Sequence[str], **options: Any) -> None:
    choose_several(label, titles, values, wrap=True, **_field(name), **options)


def selection_bar(dataset: PredictionSet, chosen: Selection, *, with_risks: bool) -> None:
    def some(name: str, label: str, title: Callable[[str], str], placeholder: str, **options: Any) -> None:
        if len(values := dataset.options[name]) > 1:
            titles = {value: title(value) or NOT_RECORDED for value in values}
            several(name, label, titles, getattr(chosen, name), placeholder=placeholder, **options)

    folds = with_risks and bool(folded_methods(dataset))
    with st.container(horizontal=True, key="selection-bar"):
        selection.view_control(dataset.outcome, chosen)
        dataset = dataset.viewing(chosen.positive)
        if with_risks:
            usual = "The main ones" if folds and not chosen.all_methods else "All methods"
            some("methods", "Methods", method_title, usual)
        some("validations", "Validation", validation_title, "Both", help=_VALIDATION_HELP)
        some("centres", "Centres", str, "All centres")
        hint = "Keeps only the validation that the fold belongs to."
        some("folds", "Folds", fold_title, "All folds", help=hint)
        if with_risks:
            hint = (
                "Raw risks are the model's own, as in the papers. Others are recalibrated on other patients."
            )
            one(
                "recalibration",
                "Risks",
                {None: "As kept" if dataset.register else "Raw", **kinds_for(len(dataset.outcome.classes))},
                chosen.recalibration,
                hint,
                160 if chosen.recalibration else 130,
            )
    with st.container(horizontal=True, vertical_alignment="center", key="more-methods"):
        if folds:
            hint = (
                "The main ones are those that Geysels et al. contrast. Their Table 1 and Figure 2 have all."
            )
            binding = bind("select-all-methods", chosen.all_methods, _setter("all_methods"))
            st.toggle("All methods", chosen.all_methods, help=hint, disabled=bool(chosen.methods), **binding)
        if with_risks and (dataset.cached(score_columns, dataset) or dataset.cached(refused_scores, dataset)):
            with st.popover("Existing scores", icon=":material/add:", type="tertiary").container(width=380):
                _scores(dataset, chosen)
        if columns := [name for name in dataset.cached(subgroup_columns, dataset) if name != "fold"]:
            popover = st.popover("One subgroup", icon=":material/filter_alt:", type="tertiary")
            with popover.container(width=380):
                _subgroup(dataset, chosen, columns)


def lead(selected: Selected) -> None:
    titles = {selected.key(method): method_title(method) for method in grouped(selected.offered, "method")}
    hint = "It stands alone where only one method can, and the others are compared with it."
    one("lead", "Lead method", titles, selected.key(selected.lead), hint, 200)


def layout(selected: Selected) -> None:
    titles = {"geysels": "As in Geysels et al.", "rhode": "As in Rhode et al.", "all": "Every measure"}
    one("layout", "Measures", titles, layout_of(selected), width=190)


def summary(selected: Selected) -> None:
    if NOT_RECORDED not in selected.dataset.options["folds"]:
        summary_over_folds(selected.summary)
    if selected.summary == "pooled":
        hint = (
            "DeLong's and Wald's are what R prints for the AUROC, slope and intercepts, with the sandwich "
            "error for the intercept in the large. Other measures keep the bootstrap."
        )
        titles = {"bootstrap": "Bootstrap", "formula": "DeLong and Wald"}
        one("intervals", "Intervals", titles, selected.selection.intervals, hint)


def summary_over_folds(value: str) -> None:
    hint = "Pooled treats all held-out risks as one set. The mean measures each fold apart."
    one("summary", "Summary", {"pooled": "Pooled", "fold-mean": "Mean over folds"}, value, hint, 160)


def threshold(selected: Selected) -> None:
    chosen = selected.selection.threshold
    own = np.unique(np.concatenate([series.thresholds for series in selected.raw if series.is_risk]))
    label = (
        "Each fold's own threshold" if len(own) > 1 else f"The stored threshold, {format_threshold(own[0])}"
    )
    hint = "The operating point that came with these predictions. A study tunes it without the test fold."
    if saved := selected.saved_threshold:
        label = f"The saved threshold, {format_threshold(saved)}"
        hint = "If it was chosen on these cases, Triage, under Clinical utility, has the fair estimates."
    if has_own := bool(saved) or own.tolist() != [DEFAULT_THRESHOLD]:
        binding = bind(
            "select-own", chosen is None, lambda on: selection.change(threshold=None if on else 0.5)
        )
        st.toggle(label, chosen is None, help=hint, **binding)
    if chosen or not has_own:
        hint = "A case is called positive at or above this risk."
        _percent("threshold", "Threshold", chosen or DEFAULT_THRESHOLD, hint)


def act_at(selected: Selected) -> None:
    hint = "For net benefit. It is a clinical judgement about harms, and is not to be tuned on the data."
    _percent("act_at", "The risk at which you would act", selected.act_at, hint)


def pooling(selected: Selected) -> None:
    hint = (
        "Random effects by REML, with the AUROC on the logit scale. Hartung–Knapp allows for there being few "
        "centres (`knha` in metafor). Wald is metafor's default. Higgins widens only the prediction interval."
    )
    one("pooling", "Pooled intervals", POOLING_TITLES, selected.selection.pooling, hint)


def trial(selected: Selected) -> None:
    kinds = kinds_for(len(selected.dataset.outcome.classes))
    one("trial", "Recalibration", kinds, selected.selection.trial, KIND_HELP)


def plot_options(selected: Selected) -> None:
    chosen, rows = selected.selection, selected.risks[0].rows
    hint = (
        "The logistic curve is the paper's, and can only shift and stretch. Lowess and the restricted cubic "
        "splines also show bends."
    )
    one("curve", "Curve", CURVE_TITLES, chosen.curve, hint)
    kinds = {"fold": "Each fold", "center": "Each centre"}
    parts: dict[str | None, str] = {name: title for name, title in kinds.items() if rows[name].nunique() > 1}
    if parts:
        thin = {None: "Where there is room", **parts, "none": "None"}
        one("parts", "Thin curves", thin, chosen.parts, "Logistic curves for parts of the data.", 190)
    titles = {"width": "Equal width", "quantile": "Equal counts"}
    one("binning", "Bins", titles, chosen.binning, "Equal counts cuts at the risks' quantiles.")
    st.slider(
        "Number of bins", 2, 20, chosen.bins, width=150, **bind("select-bins", chosen.bins, _setter("bins"))
    )


def splits(selected: Selected) -> None:
    dataset = selected.dataset
    if columns := dataset.cached(subgroup_columns, dataset):
        titles = dataset.dictionary.titles(columns)
        several("splits", "Split by", titles, selected.splits, placeholder="Choose a column", width=340)
        for column in selected.splits:
            _cuts(dataset, selected.selection, column, "split")


def _subgroup(dataset: PredictionSet, chosen: Selection, columns: Sequence[str]) -> None:
    st.caption("Keep only some of the cases, on every page and in the report.")
    kept = dict(chosen.subgroup)
    titles = dataset.dictionary.titles(columns)
    column = choose("Column", titles, next(iter(kept), columns[0]), key="subgroup-column")
    _cuts(dataset, chosen, column, "subgroup")
    with shell.errors_as_messages():
        names = dataset.cached(groups_of, dataset, column, dict(chosen.cuts).get(column, "")).cat.categories
        groups = {"": "Everyone"} | {name: dataset.dictionary[column].value(name) for name in names}
        keep = partial(_set_for_column, "subgroup", column)
        choose("Keep", groups, kept.get(column, ""), key="select-subgroup", on_change=keep)
    if kept:
        st.button("Keep everyone again", on_click=partial(selection.change, subgroup=()))


def _cuts(dataset: PredictionSet, chosen: Selection, column: str, place: str) -> None:
    if dataset.cached(is_cut, dataset, column):
        hint = (
            "A value at a cut-point joins the upper group. Choose them for clinical reasons, before you look "
            "at the results."
        )
        text = dict(chosen.cuts).get(column, "")
        binding = bind(f"select-{place}-cuts-{column}", text, partial(_set_for_column, "cuts", column))
        label = f"Cut {plain(dataset.dictionary[column].label)} at"
        st.text_input(label, text, placeholder="Median, or as 50; 65", help=hint, width=180, **binding)


def _scores(dataset: PredictionSet, chosen: Selection) -> None:
    columns = dataset.cached(default_scores, dataset) if chosen.scores is None else chosen.scores
    titles, hint = dataset.cached(score_columns, dataset), "Such as BI-RADS or an ADNEX risk"
    several("scores", "Columns to set beside the model", titles, columns, placeholder=hint)
    for column in columns:
        with shell.errors_as_messages():
            typed = dict(chosen.cutoffs).get(column, "")
            _cutoff(dataset, column, typed)
            st.caption(plain(dataset.cached(existing_score, dataset, column, typed or None).reading()))
    for cause in dataset.cached(refused_scores, dataset).values():
        st.caption(f"Not offered: {plain(cause)}")


def _cutoff(dataset: PredictionSet, column: str, typed: str) -> None:
    """The selection holds what the command line takes: a direction, a cut-off, or `<=` and a cut-off."""
    usual: Score = dataset.cached(existing_score, dataset, column, None)
    if usual.is_risk:
        return
    is_lower = typed.startswith(("<=", "lower")) if typed else usual.direction < 0
    direction, keep = "lower" if is_lower else "higher", partial(_set_for_column, "cutoffs", column)
    if is_lower != (usual.direction < 0):
        usual = dataset.cached(existing_score, dataset, column, direction)
    text = "" if typed == direction else typed.removeprefix("<=")

    def cut(value: str) -> None:
        keep(f"{'<=' * is_lower}{value}" if value else direction)

    with st.container(horizontal=True):
        titles = {"higher": "Higher is worse", "lower": "Lower is worse"}
        hint = "Which values mean a likelier outcome, by the score's own definition."
        choose(
            "Direction", titles, direction, key=f"direction-{column}", on_change=keep, help=hint, width=170
        )
        written, levels = usual.written(usual.cutoff or 0), usual.variable.levels
        label, key = "Positive up to" if is_lower else "Positive from", f"cutoff-{column}"
        hint = "The first value at which you would act on the score. Do not choose it by the results."
        if levels:
            named = usual.variable.entry.value
            offered = {level: named(level) for level in (levels[:-1] if is_lower else levels[1:])}
            choose(label, offered, text or written, key=key, on_change=cut, help=hint, width=120)
        else:
            st.text_input(label, text, placeholder=written, help=hint, width=120, **bind(key, text, cut))


def _percent(name: str, label: str, value: float, hint: str) -> None:
    shown = min(max(round(100 * value), 1), 99)
    binding = bind(f"select-{name}", shown, lambda percent: _setter(name)(percent / 100))
    st.slider(label, 1, 99, shown, format="%d%%", help=hint, width=260, **binding)


def _field(name: str) -> dict[str, Any]:
    """Give the key and the callback of the control for a field of the selection."""
    return {"key": f"select-{name}", "on_change": _setter(name)}


def _setter(name: str) -> Callable[[Any], None]:
    return lambda value: selection.change(**{name: value})


def _set_for_column(name: str, column: str, text: str) -> None:
    pairs = dict(getattr(selection.held(), name)) | {column: text.strip()}
    selection.change(**{name: tuple((column, text) for column, text in pairs.items() if text)})
