"""`milcore register add`, `outcomes` and `show`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import milcore
from milcore.cli import console
from milcore.cli.console import AsJson, Home, StudyName
from milcore.cli.import_options import CohortOptions, OutcomeOptions, with_options
from milcore.errors import MilcoreError
from milcore.words import counted

commands = typer.Typer(
    no_args_is_help=True, help="Keep new cases' risks, and check them as outcomes come in."
)
_LATEST = 20


@commands.command()
@with_options(CohortOptions)
def add(
    study: StudyName,
    table: Annotated[Path, typer.Argument(help="A cohort table without outcomes, or a folder of patients.")],
    choices: "milcore.ImportChoices",
    recalibration: console.Recalibration = None,
    keep_images: Annotated[bool, typer.Option("--keep-images", help="Keep the images too.")] = False,
    home: Home = None,
) -> None:
    """Score new cases, and keep their risks. Run it again to resume."""
    options = {"recalibration": recalibration, "keep_images": keep_images, "choices": choices}
    added = console.follow(milcore.register_add, study, table, **options)
    console.out.print(added.summary)
    if added.refused:
        raise MilcoreError("\n".join(added.refused))


@commands.command()
@with_options(OutcomeOptions)
def outcomes(
    study: StudyName,
    table: Annotated[Path, typer.Argument(help="A table with the columns patient and label.")],
    choices: "milcore.ImportChoices",
    home: Home = None,
) -> None:
    """Record outcomes. A corrected one keeps its history."""
    recorded = milcore.register_outcomes(study, table, choices=choices)
    console.warn(recorded.notes)
    console.out.print(f"Recorded {recorded.summary}.")


@commands.command()
def show(study: StudyName, as_json: AsJson = False, home: Home = None) -> None:
    """List the cases, and say whether the risks still hold."""
    opened = milcore.open_study(study)
    view = milcore.register_show(opened)
    frame = view.cases.astype({"label": "Int64"}).astype(object)
    cases = frame.where(frame.notna(), None).to_dict("records")
    if as_json:
        signals = [{"date": s.date, "direction": s.direction, "since": s.since} for s in view.signals]
        console.print_json(vars(view) | {"cases": cases, "signals": signals})
        return
    count = counted(len(cases), "simulated case" if view.simulated else "case")
    console.out.print(f"{count}, {view.pending:,} pending. {view.watch}")
    if cases:
        names = opened.manifest.label_names
        rows = (_row(case, names) for case in cases[-_LATEST:])
        console.out.print(
            "The latest:", console.table(["Code", "Date", f"Risk of {names[1]}", "Outcome"], rows)
        )


def _row(case: dict[Any, Any], label_names: tuple[str, str]) -> list[str]:
    from milcore.analysis.percent import format_risk

    risk = "hidden" if case["probability"] is None else format_risk(case["probability"])
    outcome = "pending" if case["label"] is None else case.get("class", label_names[case["label"]])
    return [case["id"], case["date"], risk, outcome]
