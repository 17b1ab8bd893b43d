"""What `milcore evaluate` and `milcore thresholds` print."""

from collections.abc import Mapping
from dataclasses import asdict, replace

from rich.console import Group

from milcore.analysis.evaluation import Evaluation, inapplicable
from milcore.analysis.measures import MEASURES, format_estimate, format_interval, format_number
from milcore.analysis.sections import triage
from milcore.analysis.sections.added_value import added_value, comparisons
from milcore.analysis.sections.localisation import finding_the_lesion, lesion_measures
from milcore.analysis.selected import Selected
from milcore.analysis.series import Scored
from milcore.analysis.tables import footnotes
from milcore.analysis.triage import Triage
from milcore.analysis.verdict import judge_calibration
from milcore.cli import console

Results = Mapping[Scored, Evaluation]


def evaluation_document(
    selected: Selected, results: Results, *, level: float, seed: int
) -> dict[str, object]:
    dataset, resamples = selected.dataset, selected.selection.resamples
    methods = dataset.options["methods"]
    regions = {
        lead.validation: asdict(found)
        for lead in selected.leads(selected.risks)
        if dataset.study
        and (found := lesion_measures(lead, dataset.study, resamples=resamples, level=level, seed=seed))
    }

    def entry(series: Scored) -> dict[str, object]:
        fields = asdict(results[series]) | {
            "method": selected.key(series.method),
            "calibration": judge_calibration(series).sentence,
            "regions": series.method in methods and regions.get(series.validation),
        }
        return {name: value for name, value in fields.items() if value or name not in ("classes", "regions")}

    if_any = {
        "view": dataset.view,
        "regions": regions.get(selected.first.validation),
        "results": [entry(series) for series in results if series.method in methods],
        "comparators": [entry(series) for series in results if series.method not in methods],
        "added_value": [comparison.document() for comparison in comparisons(selected)],
    }
    always = {"columns": dataset.predictions.attrs.get("columns"), "notes": _notes(selected)}
    return always | {key: value for key, value in if_any.items() if value}


def print_evaluation(selected: Selected, results: Results, level: float) -> None:
    for series, result in results.items():
        _print_result(result, series, level, pooled=selected.summary == "pooled")
    answers = [*added_value(selected).answers, *finding_the_lesion(selected).answers]
    console.out.print(*map(str, answers), *_notes(selected), sep="\n")


def _notes(selected: Selected) -> list[str]:
    return [
        *selected.dataset.cautions(),
        *filter(None, [selected.dataset.columns_used]),
        *(score.reading() for score in selected.scores),
        *selected.notices,
        f"A case is called positive at or above {selected.threshold_phrase}.",
    ]


def _print_result(result: Evaluation, series: Scored, level: float, *, pooled: bool) -> None:
    interval_title = f"{level * 100:g}% interval" + ("" if pooled else " over folds")
    lacking = inapplicable(series, list(result.metrics))
    metrics = {name: metric for name, metric in result.metrics.items() if name not in lacking}
    rows = (
        [
            MEASURES[name].title,
            "undefined" if metric.estimate is None else format_number(metric.estimate),
            format_interval(metric),
            format_number(result.if_calibrated[name]) if name in result.if_calibrated else "",
        ]
        for name, metric in metrics.items()
    )
    table = console.table(["Measure", "Estimate", interval_title, "If calibrated"], rows)
    table.columns[1].justify = table.columns[3].justify = "right"
    counts = f"{result.n:,} cases of {result.patients:,} patients, {result.events:,} events"
    console.out.print(f"{series.title}: {counts}", style="bold")
    verdict = judge_calibration(series)
    console.out.print(verdict.sentence)
    if series.is_risk:
        evidence = verdict.evidence.metrics
        console.out.print(
            f"This rests on Wald's 95% intervals: pooled slope {format_estimate(evidence['slope'])}, "
            f"intercept in the large {format_estimate(evidence['intercept_in_the_large'])}."
        )
    console.out.print(table if pooled else Group("Means over the folds.", table))
    for name, own in result.classes.items():
        measures = (
            f"{MEASURES[key].title} {format_estimate(own[key])}" for key in ("auroc", "slope", "oe_ratio")
        )
        console.out.print(f"{name} against the rest: {', '.join(measures)}")
    for note in footnotes([replace(result, metrics=metrics)]):
        console.out.print(note)


def print_triage(result: Triage) -> None:
    console.out.print(f"{result.series.title}: {triage.answer(result)}")
    for block in (triage.zones_table(result), triage.measures_table(result)):
        console.out.print(f"\n{block.caption}")
        for name, cells in block.as_text().set_index(block.frame.columns[0]).iterrows():
            console.out.print(f"  {name}. " + "; ".join(f"{title}: {cell}" for title, cell in cells.items()))
    console.out.print()
    console.out.print(*triage.basis(result), *([] if result.saved else ["Nothing was saved."]), sep="\n")
    console.warn(result.warnings)
