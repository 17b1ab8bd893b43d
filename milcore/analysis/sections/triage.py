"""Whom could the model rule out or rule in, and whom must it refer?"""

from collections.abc import Mapping

import pandas as pd

from milcore.analysis.blocks import Answer, Block, FigureBlock, Note, Section, TableBlock
from milcore.analysis.figures.performance import distribution_figure
from milcore.analysis.measures import Quantity
from milcore.analysis.percent import format_rule, zone_limits
from milcore.analysis.selected import Selected
from milcore.analysis.series import Scored
from milcore.analysis.triage import Triage, has_thresholds, triage_of
from milcore.stats.estimate import Estimate, UndefinedError
from milcore.stats.triage import ZONE_TITLES, ZONES, Achieved, Zone, sort_cases

TITLE = "Thresholds for triage"
_MEASURES = {
    "sensitivity": ("Sensitivity", "Of the cases with the outcome, the share that is not ruled out."),
    "npv": ("NPV", "Of the cases that are ruled out, the share without the outcome."),
    "specificity": ("Specificity", "Of the cases without the outcome, the share that is not ruled in."),
    "ppv": ("PPV", "Of the cases that are ruled in, the share with the outcome."),
    "referrals_saved": ("Referrals saved", "The share that is ruled out or in, against referring everyone."),
}
_MEANINGS = dict(_MEASURES.values())
_CROSS_FITTED = "each patient judged by thresholds chosen on other patients"
_INTERVALS = (
    "The 95% intervals are Clopper and Pearson's, widened where a patient has several cases (Korn and "
    "Graubard)."
)


def triage(selected: Selected) -> Section:
    try:
        result = triage_of(selected)
    except UndefinedError as error:
        return Section(TITLE, [Answer("", str(error))])
    blocks: list[Block] = [Answer(result.series.title, answer(result))]
    blocks += [Note(warning, warns=True) for warning in result.warnings]
    blocks += [zones_table(result), *_figure(result), measures_table(result), *map(Note, basis(result))]
    if selected.selection.recalibration:
        blocks.append(
            Note("Thresholds go with a saved recalibration, so the cross-fitted one is not used here.")
        )
    saved = f"saved: {result.recalibration.title}" if result.recalibration else "none"
    return Section(TITLE, blocks, ("15", "23a")).about(basis=result.basis, recalibration=saved)


def chosen_triage(selected: Selected) -> Section:
    """For a report, which has no business with targets that no one chose."""
    return triage(selected) if has_thresholds(selected) else Section(TITLE, [])


def answer(result: Triage) -> str:
    if result.thresholds and not result.thresholds.given:
        return "Every case would have been referred."
    measures = result.achieved.measures
    opening = "Triage"
    if result.recalibration:
        opening = f"With risks recalibrated for {result.recalibration.place}, triage"
    where = f" at a prevalence of {100 * result.prevalence:g}%" if result.prevalence else ""
    how = format_rule(result.thresholds, "ruling") if result.thresholds else "the zones as they were recorded"
    text = f"{opening} would have saved {_percent(measures['referrals_saved'])} of referrals{where} by {how}."
    said = [
        f"{mistake} ({name} {_percent(measures[name]).replace(' (', ', ').rstrip(')')})"
        for name, mistake in _mistakes(result, result.achieved).items()
    ]
    subject = f"With {_CROSS_FITTED}, it" if result.basis == "cross-fitted" else "It"
    return f"{text} {subject} would have {' and '.join(said)}." if said else text


def _mistakes(result: Triage, achieved: Achieved) -> dict[str, str]:
    """Count the cases in the wrong zone, by the measure that they lower."""
    negative, positive = result.label_names
    mistakes = {
        "sensitivity": f"missed {achieved.counts['rule-out'][1]:,} of {achieved.events:,} “{positive}” cases",
        "specificity": f"ruled in {achieved.counts['rule-in'][0]:,} of {achieved.n - achieved.events:,} "
        f"“{negative}” cases",
    }
    known = [name for name in _measures(result) if achieved.measures[name].estimate is not None]
    return {name: mistake for name, mistake in mistakes.items() if name in known}


def basis(result: Triage) -> list[str]:
    """Say where the thresholds come from, and so how far the figures can be trusted."""
    notes = []
    if result.basis == "recorded":
        notes.append("Each case keeps the zone that it was given when it was scored. Nothing is chosen here.")
    elif result.basis == "cross-fitted":
        notes.append(
            "The thresholds are chosen on all of these cases: the highest that keeps the sensitivity, and "
            "the lowest that keeps the specificity. The counts and estimates are cross-fitted, with each "
            "fold sorted by thresholds chosen on the others, so they can fall short of the targets."
        )
    elif not result.saved:
        notes.append(
            "The thresholds were given as risks. The figures hold if these cases had no say in that."
        )
    if result.saved:
        standing = "" if result.basis == "cross-fitted" else " They are judged here as they stand."
        notes.append(result.saved.description + standing)
    if result.recalibration:
        notes.append(f"The risks are recalibrated first. {result.recalibration.description}")
    if result.series.validation in ("kfold", "loco"):
        notes.append("A new case gets the fold models' average, for which the figures hold only roughly.")
    return notes


def _zones(result: Triage) -> Mapping[Zone, str]:
    if result.thresholds is None:
        return dict.fromkeys(ZONES, "as recorded")
    return zone_limits(result.thresholds) if result.thresholds.given else {"refer": "any"}


def _measures(result: Triage) -> list[str]:
    """List those that the zones in use give a meaning."""
    needs = {"sensitivity": "rule-out", "npv": "rule-out", "specificity": "rule-in", "ppv": "rule-in"}
    return [name for name in _MEASURES if needs.get(name, "refer") in _zones(result)]


def _percent(estimate: Estimate) -> str:
    return str(_cell(estimate))


def _cell(estimate: Estimate) -> Quantity:
    return Quantity(estimate, 1, percent=True)


def zones_table(result: Triage) -> TableBlock:
    achieved, zones, (negative, positive) = result.achieved, _zones(result), result.label_names
    frame = pd.DataFrame(
        {
            "Zone": ZONE_TITLES[zone],
            "Risk": limits,
            "Share of cases": _cell(achieved.shares[zone]),
            f"“{positive}” cases": achieved.counts[zone][1],
            f"“{negative}” cases": achieved.counts[zone][0],
        }
        for zone, limits in zones.items()
    )

    def cases_at(row: int, column: int) -> tuple[str, Scored]:
        zone, sorting = list(zones)[row], result.sorting
        title, chosen = (
            f"{ZONE_TITLES[zone]}{' (cross-fitted)' * (result.basis == 'cross-fitted')}",
            sorting.zones == zone,
        )
        if (label := {3: 1, 4: 0}.get(column)) is not None:
            title, chosen = f"{title}, {result.label_names[label]}", chosen & (sorting.events == label)
        return title, result.series.where(chosen)

    where = f" Shares are at a prevalence of {100 * result.prevalence:g}%." if result.prevalence else ""
    caption = f"The {achieved.n:,} cases by zone, with 95% intervals.{where}"
    if result.basis == "cross-fitted":
        caption += " Each fold is sorted by thresholds from the others, so a few cases cross these limits."
    return TableBlock("triage-zones", caption, frame, cases_at=cases_at)


def _figure(result: Triage) -> list[FigureBlock]:
    if result.thresholds is None:
        return []
    plot = distribution_figure([result.series], result.label_names, thresholds=result.thresholds.given)
    caption, rows = "The risks of each outcome, with the thresholds as dashed lines.", result.series.rows
    labels, risks, patients = (rows[name].to_numpy() for name in ("label", "probability", "patient"))
    drawn = _mistakes(result, sort_cases(labels, risks, patients, result.thresholds).achieved())
    if drawn != _mistakes(result, result.achieved):
        caption += (
            f" These lines were chosen to suit these very patients, and {' and '.join(drawn.values())}. The "
            f"other counts, with {_CROSS_FITTED}, are the fairer guide to new ones."
        )
    return [FigureBlock("triage", caption, plot)]


def measures_table(result: Triage) -> TableBlock:
    rows: dict[str, Achieved] = {"All cases": result.sorting.achieved()}
    notes = [_INTERVALS]
    if result.prevalence:
        rows[f"At a prevalence of {100 * result.prevalence:g}%"] = result.achieved
        notes.append(
            "The row for your prevalence assumes that sensitivity and specificity carry over, which they "
            "may not where the disease is milder."
        )
    frame = pd.DataFrame(
        {
            "Setting": name,
            "Cases": achieved.n,
            "Events": achieved.events,
            "Missed": achieved.counts["rule-out"][1],
            **{_MEASURES[measure][0]: _cell(achieved.measures[measure]) for measure in _measures(result)},
        }
        for name, achieved in (*rows.items(), *result.by_centre.items())
    )
    if frame.map(str).eq("undefined").any(axis=None):
        notes.append("A measure is undefined where there is no case of its kind to count.")
    caption = f"What the thresholds achieve{', in all and at each centre' if result.by_centre else ''}."
    return TableBlock("triage", caption, frame, notes, meanings=_MEANINGS)
