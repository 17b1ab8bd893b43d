"""`milcore evaluate`, `milcore thresholds` and `milcore report`, for a study or any predictions table."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

import milcore
from milcore.cli import console
from milcore.cli.import_options import PredictionOptions, with_options

if TYPE_CHECKING:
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
    from milcore.analysis.selected import Selected
    from milcore.analysis.selection import Selection
    from milcore.api.evaluation import dataset_of
    from milcore.cli.evaluate_output import evaluation_document, print_evaluation

    dataset = dataset_of(study_or_table, choices, view=view or (), register=register)
    scores = tuple(comparator or ()) or None
    sampling: dict[str, Any] = {"summary": summary, "intervals": intervals, "resamples": resamples}
    selected = Selected(dataset, Selection(all_methods=True, scores=scores, threshold=threshold, **sampling))
    settings = sampling | {"summary": selected.summary, "level": level, "seed": seed}
    results = {series: evaluate_fully(series, **settings) for series in selected.series}
    if as_json:
        console.print_json(settings | evaluation_document(selected, results, level=level, seed=seed))
    else:
        print_evaluation(selected, results, level)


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
    recalibration: console.Recalibration = None,
    view: View = None,
    save: Annotated[bool, typer.Option("--save", help="Keep them for the study's model.")] = False,
    as_json: console.AsJson = False,
    home: console.Home = None,
) -> None:
    """Choose rule-out and rule-in thresholds for triage, or judge the saved ones."""
    from milcore.cli.evaluate_output import print_triage

    result = milcore.thresholds(
        study_or_table, method=method, sensitivity=sensitivity, specificity=specificity, rule_out=rule_out,
        rule_in=rule_in, prevalence=prevalence, recalibration=recalibration, save=save, choices=choices,
        view=view or (),
    )  # fmt: skip
    if as_json:
        console.print_json(result.document())
    else:
        print_triage(result)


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
    with console.progress_bars() as show:
        page = milcore.report(
            study_or_table, folder, lead=lead, threshold=threshold, act_at=act_at, summary=summary,
            resamples=resamples, choices=choices, register=register, view=view or (),
            subgroups=subgroup or None, comparators=comparator or None, on_progress=show,
        )  # fmt: skip
    console.out.print(f"Saved {page}, with manuscript.docx, the figures and the tables beside it.")
