"""`milcore report`: figures, tables and methods text, for a study or any predictions table."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

import milcore
from milcore.cli import console
from milcore.cli.evaluate import Comparators
from milcore.cli.import_options import with_prediction_options

if TYPE_CHECKING:
    from milcore.cohort import PredictionChoices


@with_prediction_options
def report(
    study_or_table: Annotated[str, typer.Argument(help="A study's folder or name, or a predictions table.")],
    folder: Annotated[Path, typer.Option("--out", help="A folder. An earlier report in it is replaced.")],
    lead: Annotated[
        str | None,
        typer.Option(help="The method to summarise and compare with. Default: Instance+Mean, or the first."),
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
    summary: Annotated[
        Literal["pooled", "fold-mean"] | None, typer.Option(help="How folds combine. Default: as trained.")
    ] = None,
    resamples: Annotated[
        int, typer.Option(min=1, help="For the bootstrap's intervals, up to 100,000.")
    ] = 2000,
    home: console.Home = None,
    choices: "PredictionChoices | None" = None,
) -> None:
    """Write a printable report, with vector figures, tables and a methods text."""
    subgroups = dict.fromkeys(subgroup, ()) if subgroup else None
    with console.progress_bars() as show:
        page = milcore.report(
            study_or_table, folder, lead=lead, threshold=threshold, act_at=act_at, summary=summary,
            resamples=resamples, choices=choices, subgroups=subgroups,
            comparators=dict.fromkeys(comparator) if comparator else None, on_progress=show,
        )  # fmt: skip
    console.out.print(f"Saved {page}, with its figures and tables beside it.", soft_wrap=True)
