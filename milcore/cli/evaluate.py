"""`milcore evaluate`: metrics with intervals, for a study or any predictions table."""

from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from rich import box
from rich.console import Group
from rich.table import Table

from milcore.cli import console
from milcore.cli.import_options import with_prediction_options

if TYPE_CHECKING:
    from milcore.analysis import Evaluation
    from milcore.analysis.series import Series
    from milcore.cohort import PredictionChoices

Comparators = Annotated[
    list[str] | None,
    typer.Option(
        metavar="COLUMN[=CUTOFF]",
        help="A score to set beside the model, such as birads=4a or, where lower is worse, 'karnofsky<=70' "
        "or karnofsky=lower. Repeatable. Default: the study's.",
    ),
]


@with_prediction_options
def evaluate(
    study_or_table: Annotated[
        str, typer.Argument(help="A study's folder or name, or a table with 'label' and 'probability'.")
    ],
    resamples: Annotated[
        int, typer.Option(min=1, help="Bootstrap resamples of the patients, up to 100,000.")
    ] = 2000,
    threshold: Annotated[
        float | None,
        typer.Option(min=0, max=1, help="Positive at or above this risk. Default: the study's, or 0.5."),
    ] = None,
    summary: Annotated[
        Literal["pooled", "fold-mean"] | None, typer.Option(help="Default: the study's, or pooled.")
    ] = None,
    intervals: Annotated[
        Literal["bootstrap", "formula"],
        typer.Option(help="formula: DeLong's for the pooled AUROC, and Wald's for the slope and intercepts."),
    ] = "bootstrap",
    level: Annotated[float, typer.Option(help="The confidence level, as a fraction.")] = 0.95,
    seed: Annotated[int, typer.Option(min=0, help="Of the bootstrap.")] = 0,
    comparator: Comparators = None,
    as_json: console.AsJson = False,
    home: console.Home = None,
    choices: "PredictionChoices | None" = None,
) -> None:
    """Measure discrimination and calibration, with intervals."""
    from milcore.analysis.evaluation import ALL_MEASURES
    from milcore.analysis.prediction_set import open_dataset
    from milcore.analysis.sections.added_value import added_value, comparisons
    from milcore.analysis.selected import Selected
    from milcore.analysis.selection import Selection
    from milcore.analysis.verdict import judge_calibration

    dataset, scores = open_dataset(study_or_table, choices=choices), tuple(comparator or ()) or None
    selection = Selection(
        all_methods=True,
        scores=scores,
        threshold=threshold,
        summary=summary,
        intervals=intervals,
        resamples=resamples,
    )
    selected = Selected(dataset, selection)
    settings = {
        "summary": selected.summary,
        "intervals": intervals,
        "resamples": resamples,
        "level": level,
        "seed": seed,
    }
    results = {series: selected.evaluate(series, ALL_MEASURES, **settings) for series in selected.series}
    notes = [*dataset.cautions(), *filter(None, [dataset.columns_used])]
    notes += [*(score.reading() for score in selected.scores), *selected.notices]
    if as_json:
        document = settings | {"columns": dataset.predictions.attrs.get("columns"), "notes": notes}
        more = {
            "results": [],
            "comparators": [],
            "added_value": [r.document() for r in comparisons(selected)],
        }
        for series, result in results.items():
            key = "results" if series.method in dataset.options["methods"] else "comparators"
            more[key].append(asdict(result) | {"calibration": judge_calibration(series).sentence})
        console.print_json(document | {key: entries for key, entries in more.items() if entries})
        return
    for series, result in results.items():
        _print_result(result, series, level, pooled=selected.summary == "pooled")
    for text in (*map(str, added_value(selected).answers), *notes):
        console.out.print(text)


def _print_result(result: "Evaluation", series: "Series", level: float, *, pooled: bool) -> None:
    from milcore.analysis.evaluation import inapplicable
    from milcore.analysis.measures import MEASURES, format_interval, format_number
    from milcore.analysis.tables import footnotes

    interval_title = f"{level * 100:g}% interval" + ("" if pooled else " over folds")
    table = Table("Measure", "Estimate", interval_title, "If calibrated", box=box.SIMPLE_HEAD)
    table.columns[1].justify = table.columns[3].justify = "right"
    lacking = inapplicable(series, list(result.metrics))
    result = replace(
        result, metrics={name: each for name, each in result.metrics.items() if name not in lacking}
    )
    for name, metric in result.metrics.items():
        table.add_row(
            MEASURES[name].title,
            "undefined" if metric.estimate is None else format_number(metric.estimate),
            format_interval(metric),
            format_number(result.if_calibrated[name]) if name in result.if_calibrated else "",
        )
    counts = f"{result.n:,} cases of {result.patients:,} patients, {result.events:,} events"
    console.out.print(f"{series.title}: {counts}", style="bold")
    console.out.print(_verdict(series))
    console.out.print(table if pooled else Group("Means over the folds.", table))
    for note in footnotes([result]):
        console.out.print(note)


def _verdict(series: "Series") -> str:
    from milcore.analysis.measures import format_estimate
    from milcore.analysis.verdict import judge_calibration

    verdict = judge_calibration(series)
    if not series.is_risk:
        return verdict.sentence
    slope, intercept = (
        format_estimate(verdict.evidence.metrics[n]) for n in ("slope", "intercept_in_the_large")
    )
    basis = f"This rests on Wald's 95% intervals: pooled slope {slope}, intercept in the large {intercept}."
    return f"{verdict.sentence}\n{basis}"
