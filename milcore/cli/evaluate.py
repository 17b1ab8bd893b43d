"""`milcore evaluate`, `milcore thresholds` and `milcore report`, for a study or any predictions table."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from rich import box
from rich.console import Group
from rich.table import Table

import milcore
from milcore.cli import console
from milcore.cli.import_options import PredictionOptions, with_options

if TYPE_CHECKING:
    from milcore.analysis import Evaluation
    from milcore.analysis.series import Scored
    from milcore.cohort import PredictionChoices

Source = Annotated[str, typer.Argument(help="A study's folder or name, or a table of outcomes and risks.")]
Resamples = Annotated[int, typer.Option(min=1, help="Bootstrap resamples of the patients, up to 100,000.")]
Summary = Annotated[
    Literal["pooled", "fold-mean"] | None, typer.Option(help="How folds combine. Default: as trained.")
]
OfRegister = Annotated[
    bool, typer.Option("--register", help="Take the study's register in place of its cohort.")
]
View = Annotated[
    list[str] | None,
    typer.Option(metavar="CLASS", help="Of more than two classes, those that count as positive. Repeatable."),
]
Comparators = Annotated[
    list[str] | None,
    typer.Option(
        metavar="COLUMN[=CUTOFF]",
        help="A score to set beside the model, such as birads=4a or, where lower is worse, 'karnofsky<=70' "
        "or karnofsky=lower. Repeatable. Default: the study's.",
    ),
]


@with_options(PredictionOptions)
def evaluate(
    study_or_table: Source,
    choices: "PredictionChoices",
    resamples: Resamples = 2000,
    threshold: Annotated[
        float | None,
        typer.Option(min=0, max=1, help="Positive at or above this risk. Default: the study's, or 0.5."),
    ] = None,
    summary: Summary = None,
    intervals: Annotated[
        Literal["bootstrap", "formula"],
        typer.Option(help="formula: DeLong's for the pooled AUROC, and Wald's for the slope and intercepts."),
    ] = "bootstrap",
    level: Annotated[float, typer.Option(help="The confidence level, as a fraction.")] = 0.95,
    seed: Annotated[int, typer.Option(min=0, help="Of the bootstrap.")] = 0,
    comparator: Comparators = None,
    view: View = None,
    register: OfRegister = False,
    as_json: console.AsJson = False,
    home: console.Home = None,
) -> None:
    """Measure discrimination and calibration, with intervals."""
    from milcore.analysis.evaluation import evaluate_fully
    from milcore.analysis.sections.added_value import added_value, comparisons
    from milcore.analysis.sections.localisation import finding_the_lesion, lesion_measures
    from milcore.analysis.selected import Selected
    from milcore.analysis.selection import Selection
    from milcore.analysis.verdict import judge_calibration
    from milcore.api.evaluation import dataset_of

    dataset = dataset_of(study_or_table, choices, view=view or (), register=register)
    scores = tuple(comparator or ()) or None
    sampling: dict[str, Any] = {"summary": summary, "intervals": intervals, "resamples": resamples}
    selected = Selected(dataset, Selection(all_methods=True, scores=scores, threshold=threshold, **sampling))
    settings = sampling | {"summary": selected.summary, "level": level, "seed": seed}
    results = {series: evaluate_fully(series, **settings) for series in selected.series}
    notes = [*dataset.cautions(), *filter(None, [dataset.columns_used])]
    notes += [*(score.reading() for score in selected.scores), *selected.notices]
    if as_json:
        document = settings | {"columns": dataset.predictions.attrs.get("columns"), "notes": notes}
        document |= {"view": dataset.outcome.positive} if dataset.outcome.has_many else {}
        gains = [comparison.document() for comparison in comparisons(selected)]
        more = {"results": [], "comparators": [], "added_value": gains}
        for series, result in results.items():
            key = "results" if series.method in dataset.options["methods"] else "comparators"
            more[key].append(
                {name: value for name, value in asdict(result).items() if name != "classes" or value}
                | {"method": selected.key(series.method), "calibration": judge_calibration(series).sentence}
            )
        first, study = selected.leads(selected.risks)[0], dataset.study
        if regions := study and lesion_measures(first, study, resamples=resamples, level=level, seed=seed):
            document["regions"] = asdict(regions)
        console.print_json(document | {key: entries for key, entries in more.items() if entries})
        return
    for series, result in results.items():
        _print_result(result, series, level, pooled=selected.summary == "pooled")
    answers = [*added_value(selected).answers, *finding_the_lesion(selected).answers]
    for text in (*map(str, answers), *notes):
        console.out.print(text)


@with_options(PredictionOptions)
def thresholds(
    study_or_table: Source,
    choices: "PredictionChoices",
    method: Annotated[str | None, typer.Option(help="Default: the study's lead.")] = None,
    sensitivity: Annotated[float | None, typer.Option(help="To keep in ruling out, such as 0.95.")] = None,
    specificity: Annotated[float | None, typer.Option(help="To keep in ruling in, such as 0.9.")] = None,
    rule_out: Annotated[float | None, typer.Option(help="Or the risk below which to rule out.")] = None,
    rule_in: Annotated[float | None, typer.Option(help="Or the risk from which to rule in.")] = None,
    prevalence: Annotated[float | None, typer.Option(help="Your own, for the predictive values.")] = None,
    recalibration: Annotated[
        str | None,
        typer.Option(metavar="CENTRE", help="A saved one's centre, 'all', or 'none' for raw risks."),
    ] = None,
    view: View = None,
    save: Annotated[bool, typer.Option("--save", help="Keep them for the study's model.")] = False,
    as_json: console.AsJson = False,
    home: console.Home = None,
) -> None:
    """Choose rule-out and rule-in thresholds for triage, or judge the saved ones."""
    from milcore.analysis.sections import triage

    result = milcore.thresholds(
        study_or_table, method=method, sensitivity=sensitivity, specificity=specificity, rule_out=rule_out,
        rule_in=rule_in, prevalence=prevalence, recalibration=recalibration, save=save, choices=choices,
        view=view or (),
    )  # fmt: skip
    if as_json:
        return console.print_json(result.document())
    console.out.print(f"{result.series.title}: {triage.answer(result)}")
    for block in (triage.zones_table(result), triage.measures_table(result)):
        console.out.print(f"\n{block.caption}")
        for name, cells in block.as_text().set_index(block.frame.columns[0]).iterrows():
            console.out.print(f"  {name}. " + "; ".join(f"{title}: {cell}" for title, cell in cells.items()))
    console.out.print()
    console.out.print(*triage.basis(result), *([] if result.saved else ["Nothing was saved."]), sep="\n")
    return console.warn(result.warnings)


@with_options(PredictionOptions)
def report(
    study_or_table: Source,
    choices: "PredictionChoices",
    folder: Annotated[Path, typer.Option("--out", help="A folder. An earlier report in it is replaced.")],
    lead: Annotated[
        str | None,
        typer.Option(help="The method to summarise and compare with. Default: the study's lead."),
    ] = None,
    threshold: Annotated[
        float | None, typer.Option(help="The risk from which a case is called positive, from 0 to 1.")
    ] = None,
    act_at: Annotated[
        float | None,
        typer.Option(help="The risk at which you would act, for net benefit. Default: the prevalence."),
    ] = None,
    subgroup: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COLUMN[=CUTS]",
            help="Such as sex, or age=50,65. Repeatable. Default: age, sex and the like.",
        ),
    ] = None,
    comparator: Comparators = None,
    summary: Summary = None,
    resamples: Resamples = 2000,
    view: View = None,
    register: OfRegister = False,
    home: console.Home = None,
) -> None:
    """Write a manuscript and its supplement, with vector figures and tables."""
    subgroups = dict.fromkeys(subgroup, ()) if subgroup else None
    with console.progress_bars() as show:
        page = milcore.report(
            study_or_table, folder, lead=lead, threshold=threshold, act_at=act_at, summary=summary,
            resamples=resamples, choices=choices, subgroups=subgroups, register=register, view=view or (),
            comparators=dict.fromkeys(comparator) if comparator else None, on_progress=show,
        )  # fmt: skip
    console.out.print(f"Saved {page}, with manuscript.docx, the figures and the tables beside it.")


def _print_result(result: "Evaluation", series: "Scored", level: float, *, pooled: bool) -> None:
    from milcore.analysis.evaluation import inapplicable
    from milcore.analysis.measures import MEASURES, format_estimate, format_interval, format_number
    from milcore.analysis.tables import footnotes
    from milcore.analysis.verdict import judge_calibration

    interval_title = f"{level * 100:g}% interval" + ("" if pooled else " over folds")
    table = Table("Measure", "Estimate", interval_title, "If calibrated", box=box.SIMPLE_HEAD)
    table.columns[1].justify = table.columns[3].justify = "right"
    lacking = inapplicable(series, list(result.metrics))
    metrics = {name: metric for name, metric in result.metrics.items() if name not in lacking}
    for name, metric in metrics.items():
        table.add_row(
            MEASURES[name].title,
            "undefined" if metric.estimate is None else format_number(metric.estimate),
            format_interval(metric),
            format_number(result.if_calibrated[name]) if name in result.if_calibrated else "",
        )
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
