"""Around the Triage section: asking for thresholds, and saving them."""

from dataclasses import asdict
from functools import partial

import streamlit as st

from milcore.analysis import triage
from milcore.analysis.percent import format_rule
from milcore.analysis.selected import Selected
from milcore.stats.estimate import UndefinedError
from milcore.stats.triage import Targets
from milcore.study import Study
from milcore.study.recalibrations import RAW, recalibrations_of
from milcore.study.thresholds import THRESHOLDS, SavedThresholds
from milcore.ui import selection, shell
from milcore.ui.analysis.controls import one
from milcore.ui.choices import bind, choose
from milcore.ui.confirm import confirm
from milcore.ui.text import plain, show_warnings

# For each threshold, the fields that can set it, each with its title and the value that it starts at.
_WAYS = {
    "Rule out": {"sensitivity": ("With sensitivity", 0.95), "rule_out": ("Below a risk", 0.1)},
    "Rule in": {"specificity": ("With specificity", 0.9), "rule_in": ("From a risk", 0.5)},
}
_USE = "Saved thresholds show on every case, go into the report and travel with the model."
_EFFECT = "Cases and New case show other zones, and verdicts on the earlier calls are only quoted."


def targets(selected: Selected) -> None:
    asked, saved = triage.asked_for(selected), triage.saved_for(selected)
    if not asked and triage.recorded(selected):
        st.button("Try other thresholds", on_click=partial(selection.change, **asdict(triage.USUAL_TARGETS)))
        return
    shown = asked or asdict(saved.targets if saved else triage.USUAL_TARGETS)
    for label in _WAYS:
        _target(label, shown)
    if saved and asked:
        st.button("Back to the saved ones", on_click=_ask_for_nothing)
    elif saved and saved.targets.are_chosen and triage.triage_of(selected).basis == "fixed":
        st.button("Choose anew on these cases", on_click=partial(selection.change, **shown))


def _ask_for_nothing() -> None:
    selection.change(**asdict(Targets()))


def _target(label: str, shown: dict[str, float | None]) -> None:
    ways = _WAYS[label]

    def ask(way: str, value: float | None = None) -> None:
        # The other threshold may have changed since this control was drawn.
        held = {name: getattr(selection.held(), name) for name in shown}
        own = {way: value or ways[way][1]} if way else {}
        selection.change(**(held if any(held.values()) else shown) | dict.fromkeys(ways) | own)

    way = next((name for name in ways if shown[name]), "")
    titles = {name: title for name, (title, _) in ways.items()}
    if any(value for name, value in shown.items() if name not in ways):
        titles[""] = "No one"
    with st.container(
        horizontal=True, vertical_alignment="bottom", gap="xsmall", width="content", wrap=False
    ):
        choose(label, titles, way, key=f"triage-{label}", on_change=ask, width=160)
        if value := shown.get(way):
            percent = min(max(round(100 * value, 4), 0.1), 99.9)
            binding = bind(f"triage-{way}", percent, lambda typed: ask(way, round(typed / 100, 12)))
            st.number_input(
                f"{way.replace('_', ' ').capitalize()} (%)",
                0.1,
                99.9,
                percent,
                1.0,
                "%g",
                width=110,
                **binding,
            )


def prevalence(selected: Selected) -> None:
    own = selected.selection.prevalence
    percent = own and min(max(round(100 * own, 4), 0.01), 99.9)
    binding = bind(
        "triage-prevalence", percent, lambda typed: selection.change(prevalence=typed and typed / 100)
    )
    st.number_input(
        "Your prevalence (%)", 0.01, 99.9, percent, 1.0, "%g", placeholder="As here", width=160, **binding,
        help="How common the outcome is among your own patients. Predictive values and referrals follow it.",
    )  # fmt: skip


def scale(selected: Selected) -> None:
    if study := selected.dataset.study:
        titles = {RAW: "Raw risks"}
        titles |= {saved.title: f"Recalibrated: {saved.title}" for saved in recalibrations_of(study).usable}
        chosen, hint = triage.recalibration_of(selected), "A new case gets those of its own recalibration."
        one("scale", "Thresholds for", titles, chosen.title if chosen else RAW, hint, 200)


def offer_saving(selected: Selected) -> None:
    """Draw the button that saves the thresholds on show, or what stands in its way."""
    if (study := selected.dataset.study) is None:
        return
    try:
        result = triage.triage_of(selected)
        new = None if result.saved else triage.for_saving(selected, result)
    except UndefinedError as error:
        st.button("Save the thresholds", disabled=True, icon=":material/save:", help=plain(error))
        return
    if new:
        with shell.errors_as_messages():
            _offer(study, new, triage.saved_for(selected))
    else:
        st.button("Saved", disabled=True, icon=":material/check:", help=_USE)


def _offer(study: Study, new: SavedThresholds, earlier: SavedThresholds | None) -> None:
    def save() -> None:
        THRESHOLDS.save(study, new)
        _ask_for_nothing()

    if not st.button("Save the thresholds", "triage-save", _USE, type="primary", icon=":material/save:"):
        return
    if earlier is None:
        save()
        st.rerun()
    consequences = [f"These are lost: {format_rule(earlier.thresholds)}. {earlier.description}", _EFFECT]
    confirm(
        f"Replace the thresholds for {new.title}?",
        verb="Replace",
        action=save,
        done="Replaced the thresholds.",
        consequences=consequences,
    )


def list_saved(selected: Selected) -> None:
    if (study := selected.dataset.study) is None:
        return
    found = THRESHOLDS.listed(study)
    show_warnings(found.problems)
    if found.usable or found.outdated:
        st.subheader("Saved thresholds")
    for saved in (*found.usable, *found.outdated):
        rule = format_rule(saved.thresholds)
        rule += f", by the risk of “{saved.positive}”" if study.manifest.classes else ""
        unused = (
            " **Never applied: they were chosen for earlier weights.**" if saved in found.outdated else ""
        )
        with st.container(horizontal=True, wrap=False, vertical_alignment="center"):
            st.caption(
                f"**{plain(saved.title)}:** {plain(rule)}. {plain(saved.description)}{unused}",
                width="stretch",
            )
            removing = st.button("Remove", key=f"forget-{saved.build}-{saved.key}", type="tertiary")
        if removing:
            confirm(
                f"Remove the thresholds for {saved.title}?",
                verb="Remove",
                action=partial(THRESHOLDS.forget, study, saved),
                done="Removed the thresholds.",
                consequences=[saved.description],
            )
