"""An external validation beside the study whose models it applied."""

import pandas as pd
import streamlit as st

from milcore.analysis.aggregates import (
    LARGE_DIFFERENCE,
    SMALLEST_GROUP,
    Difference,
    Level,
    StudySummary,
    case_mix,
    summarise,
)
from milcore.analysis.blocks import FigureBlock
from milcore.analysis.figures.calibration import risk_groups_figure
from milcore.analysis.figures.grid import GREY
from milcore.analysis.measures import MEASURES, Quantity, format_number
from milcore.analysis.recalibration import fit_for_saving, judge_recalibration, usual_kind
from milcore.analysis.sections.triage import triage
from milcore.analysis.selected import Selected
from milcore.analysis.selection import Selection
from milcore.analysis.series import Scored, grouped
from milcore.analysis.triage import has_thresholds
from milcore.analysis.verdict import AUROC_BASIS, BASIS
from milcore.errors import MilcoreError
from milcore.mil.methods import ALL_METHODS, method_title, validation_title
from milcore.stats.estimate import UndefinedError
from milcore.stats.recalibration import kinds_for
from milcore.study import Study, list_studies
from milcore.study.catalogue import source_of
from milcore.ui import shell
from milcore.ui.analysis import display, page
from milcore.ui.choices import choose
from milcore.ui.recalibrations import KIND_HELP, offer_saving
from milcore.ui.studies import tabs
from milcore.ui.text import plain, show_warnings
from milcore.words import counted

_HERE, _ORIGINAL = "This cohort", "Original"
_summary = shell.per_study(summarise)


def beside_the_original(name: str) -> None:
    st.button(
        "All studies", icon=":material/arrow_back:", type="tertiary", on_click=tabs.turn_to, args=(tabs.ALL,)
    )
    folder = list_studies().get(name)
    if folder is None or not (study := Study(folder, name)).manifest.trained_on:
        raise MilcoreError(f"There is no external validation named '{name}'. Choose one under All studies.")
    source = source_of(study)
    shell.heading(
        plain(name),
        f"The locked models of {plain(source.name) if source else 'a study'} on a cohort of other patients.",
        simulated=study.manifest.simulation is not None,
    )
    show_warnings(study.warnings)
    with st.spinner("Computing the intervals"):
        here, original = _summary(study), _summary(source) if source else None
    with st.container(horizontal=True, vertical_alignment="bottom"):
        methods = list(here.methods)
        default = methods.index(study.lead)
        method = st.selectbox("Method", methods, default, format_func=method_title, width=240)
        for target, title in (("calibration", "Calibration in full"), ("cases", "Open cases")):
            if st.button(title):
                shell.open_page(target, study)

    st.subheader("Discrimination and calibration")
    _results({_ORIGINAL: original, _HERE: here} if original else {_HERE: here}, method, study)
    if source and original:
        scheme = validation_title(source.manifest.validations[0]).lower()
        st.caption(
            f"The original is the pooled {scheme} of {plain(source.name)}, in which one model scored each "
            "case. Here all of its fold models score together, as for a new case.",
            help=f"{BASIS} {AUROC_BASIS}",
        )
        st.subheader("Case mix")
        outcome = study.manifest.label_names[1]
        _case_mix(
            case_mix(original, here, study.bags, method=method, outcome=outcome, dictionary=source.dictionary)
        )
    else:
        st.info("The study that was trained is not here. Import it to see its results beside these.")
    selected = Selected(shell.predictions_of(study), Selection(lead=method, scores=()))
    if has_thresholds(selected):
        page.show(selected, triage, headed=True)
    st.subheader("Unfamiliar images")
    _unfamiliar(study, here)
    st.subheader("Recalibrate for this hospital")
    _recalibrate(study, source or study, method)


def _recalibrate(validation: Study, model: Study, method: str) -> None:
    """`model` is the study under which new cases will be scored."""
    dataset = shell.predictions_of(validation)
    (series,) = grouped(dataset.series, "method")[method]
    hospitals = dataset.cached(Scored.by, series, "center")
    with st.container(horizontal=True):
        name, centres = series.rows["center"].iloc[0] or validation.name, []
        if len(hospitals) > 1:
            name = choose(
                "Hospital", list(hospitals), next(iter(hospitals)), key="hospital-to-recalibrate", width=240
            )
            series, centres = hospitals[name], [name]
        kinds, usual = kinds_for(len(series.outcome.classes)), usual_kind(series.outcome, series.rows)
        kind = choose("Kind", kinds, usual, key=f"kind-{validation.name}", help=KIND_HELP, width=240)
    judgement = dataset.cached(judge_recalibration, series)
    display.table(judgement.table)
    display.notes(judgement.notes)
    if warning := judgement.warning(kind):
        show_warnings([warning])
    try:
        fit = fit_for_saving(dataset, validation, kind, name=name, centres=centres)
    except UndefinedError as error:
        st.info(plain(error))
    else:
        offer_saving(model, fit, advised=judgement.advises(kind), verb="Recalibrate")


def _results(cohorts: dict[str, StudySummary], method: str, study: Study) -> None:
    positive, results = study.manifest.label_names[1], {t: c.methods[method] for t, c in cohorts.items()}
    rows = [
        ["Cases", *(cohort.cases for cohort in cohorts.values())],
        [f"Of which {positive}", *(cohort.events for cohort in cohorts.values())],
        *(
            [f"Class {name}", *(cohort.classes.get(name, "") for cohort in cohorts.values())]
            for name in cohorts[_HERE].classes
        ),
        *(
            [MEASURES[name].title, *(Quantity(result.metrics[name]) for result in results.values())]
            for name in results[_HERE].metrics
            if all(name in result.metrics for result in results.values())
        ),
    ]
    numbers, plot = st.columns([3, 2], gap="medium")
    with numbers:
        for title, result in reversed(results.items()):
            st.markdown(f"**{title}.** {plain(result.verdict)}")
        display.table(pd.DataFrame(rows, columns=["Measure", *cohorts]))
        reasons = (metric.reason for result in results.values() for metric in result.metrics.values())
        display.notes(filter(None, reasons))
    colours = {_ORIGINAL: GREY, _HERE: ALL_METHODS[method].colour}
    with plot:
        groups = {title: (result.groups, colours[title]) for title, result in results.items()}
        caption = (
            f"Each point is a group of {SMALLEST_GROUP} or more cases with similar risks. Above the dashed "
            "line the risks were too low, and below it too high."
        )
        display.blocks([FigureBlock("external", caption, risk_groups_figure(groups, positive))])


def _case_mix(differences: list[Difference]) -> None:
    large = [difference.title for difference in differences if difference.is_large]
    if large:
        st.markdown(f"The cohorts differ by half a standard deviation or more in: {plain('; '.join(large))}.")
    else:
        st.markdown("Nothing that both tables record differs by half a standard deviation or more.")
    gap = "Standardised difference"
    meaning = f"The gap between the means, in standard deviations. From {LARGE_DIFFERENCE} it is large."
    frame = pd.DataFrame(map(_row, differences), columns=["", _ORIGINAL, _HERE, gap])
    display.table(frame, meanings={gap: meaning})
    st.caption("A narrower spread of risks lowers the AUROC even where the model is as right as before.")


def _row(difference: Difference) -> list[str]:
    levels = (_level(difference.kind, level) for level in (difference.original, difference.here))
    gap = difference.standardised
    return [difference.title, *levels, "undefined" if gap is None else format_number(gap, 2)]


def _level(kind: str, level: Level) -> str:
    if kind == "share":
        return f"{level.mean:.0%} of {level.cases:,}"
    if kind == "risk":
        return f"mean {level.mean:.0%}, SD {level.sd:.0%}"
    digits = 0 if level.sd >= 100 else 1 if level.sd >= 1 else 3
    return f"mean {level.mean:,.{digits}f}, SD {level.sd:,.{digits}f}, of {level.cases:,}"


def _unfamiliar(study: Study, here: StudySummary) -> None:
    images, cases = study.manifest.unfamiliar_images, study.manifest.unfamiliar_bags
    if images is None or cases is None:
        st.caption("An earlier milcore saved this validation, and did not count them. Validate again to see.")
        return
    st.markdown(
        f"**{images / here.images:.0%}** of the images ({images:,} of {here.images:,}) are unlike those that "
        f"the models were trained on. They lie in {cases:,} of {counted(here.cases, 'case')} "
        f"({cases / here.cases:.0%}), where about 3% would be usual."
    )
