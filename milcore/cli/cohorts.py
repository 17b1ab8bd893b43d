"""`milcore check` audits a cohort, and `milcore simulate` writes one."""

import shlex
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from milcore.atomic import write_atomically
from milcore.cli import console
from milcore.cli.import_options import CohortOptions, with_options
from milcore.errors import MilcoreError
from milcore.progress import Progress
from milcore.words import counted

if TYPE_CHECKING:
    from milcore.cohort import Cohort, ImportChoices
    from milcore.cohort.audit.checks import Audit
    from milcore.cohort.importing import Import

_SHOWN_PER_KIND = 10


@with_options(CohortOptions)
def check(
    table: Annotated[Path, typer.Argument(help="A cohort table: CSV, text, Excel, ODS, SPSS or Stata.")],
    choices: "ImportChoices",
    folds: Annotated[int, typer.Option(min=2, help="The folds that the events must fill.")] = 5,
    save: Annotated[Path | None, typer.Option(help="Write the sound rows as a table to train on.")] = None,
    as_json: console.AsJson = False,
) -> None:
    """Audit a cohort: missing or unreadable files, contradictions, duplicates, few events and shortcuts.

    Exits with 1 if it finds an error.
    """
    from milcore.cohort.audit.checks import audit
    from milcore.cohort.audit.inspection import inspect_import
    from milcore.cohort.importing import import_from

    tables = [table, *(join.table for join in choices.join)]
    if save and save.resolve() in map(Path.resolve, tables):
        raise MilcoreError(f"--save would overwrite {save}, and lose the rows left out. Give a new name.")
    imported = import_from(table, choices)
    with console.progress_bars() as show:
        inspection = inspect_import(imported, lambda *done: show(Progress("Reading images", *done)))
    result = audit(imported, inspection, folds=folds)
    document = _document(imported, result)
    if as_json:
        console.print_json(document)
    else:
        console.out.print("\n".join(_lines(document, result)))
    if save and len(result.cohort.bags):
        _save(result.cohort, save)
    if any(problem.severity == "error" for problem in result.problems):
        raise typer.Exit(1)


def simulate(
    kind: Annotated[
        Literal["ovarian", "cornea"], typer.Argument(help="Ovarian ultrasound, or radial OCT of the cornea.")
    ],
    out: Annotated[Path, typer.Option(help="A new or empty folder for the images and cohort.csv.")],
    patients: Annotated[int | None, typer.Option(help="Write only the first N patients.")] = None,
    seed: Annotated[int, typer.Option(help="The shipped studies use 0.")] = 0,
) -> None:
    """Write a simulated cohort: its images, and a table to train on."""
    from milcore.cohort.simulate import Simulation, write_cohort

    simulation = Simulation(kind=kind, seed=seed, patients=patients)
    with console.progress_bars() as show:
        table = write_cohort(simulation, out, lambda *count: show(Progress("Drawing images", *count)))
    console.out.print(f"Wrote {counted(simulation.size, 'simulated patient')} to {table}")


def _save(cohort: "Cohort", path: Path) -> None:
    from milcore.cohort.labels import known_positives
    from milcore.cohort.saving import cohort_table, saved_choices, saved_names
    from milcore.cohort.simulate import simulation_beside

    write_atomically(path, cohort_table(cohort, path.parent))
    console.err.print(f"Wrote {counted(len(cohort.bags), 'bag')} to {path}")
    if outcome := cohort.classes:
        classes = ",".join(saved_choices(cohort, path.parent).classes)
        view = [] if outcome.positive == outcome.classes[1:] else ["--positive", ",".join(outcome.positive)]
        console.err.print(f"Train on it with {shlex.join(['--classes', classes, *view])}")
    elif known_positives(list(names := saved_names(cohort.label_names))) is None:
        console.err.print(f"Train on it with --positive {shlex.quote(names[1])}")
    if simulation_beside(cohort.table) and not simulation_beside(path):
        console.err.print(
            f"Warning: the cohort is simulated, but a study trained on {path} will not be marked so. "
            f"Save the table in {cohort.table.parent} instead."
        )


def _document(imported: "Import", result: "Audit") -> dict[str, Any]:
    rows, bags = imported.rows, result.cohort.bags
    return {
        "patients": rows["patient"].nunique(),
        "bags": rows["bag"].nunique(),
        "images": imported.image_count,
        "positive_bags": rows["bag"][rows["label"] == 1].nunique(),
        "usable": {
            "patients": bags["patient"].nunique(),
            "bags": len(bags),
            "images": len(result.cohort.images),
            "positive_bags": int(bags["label"].sum()),
        },
        **({"classes": result.cohort.class_counts} if result.cohort.classes else {}),
        "problems": [
            {"kind": problem.kind, "severity": problem.severity, "message": problem.message}
            for problem in result.problems
            if problem.severity != "note"
        ],
        "notes": [problem.message for problem in result.problems if problem.severity == "note"],
        "columns": {role: header for role, header in asdict(imported.columns).items() if header},
        "exclusions": list(map(asdict, result.cohort.flow.exclusions)),
        "left_out": result.left_out.to_dict("records"),
    }


def _lines(document: dict[str, Any], result: "Audit") -> list[str]:
    outcome = result.cohort.classes
    positive = "" if outcome else result.cohort.label_names[1]
    lines = [
        f"In the table:  {_counts(document, positive)}",
        f"Fit for use:   {_counts(document['usable'], positive)}",
    ]
    if outcome:
        lines += [f"{count:>13,}  {name}" for name, count in document["classes"].items()]
        lines.append(outcome.in_words)
    lines.append("")
    seen: Counter[str] = Counter()
    for problem in result.problems:
        seen[problem.kind] += 1
        if seen[problem.kind] <= _SHOWN_PER_KIND:
            lines.append(f"{problem.severity}: {problem.message}")
    lines += [
        f"... and {count - _SHOWN_PER_KIND:,} more of the kind {kind}; --json lists them all."
        for kind, count in seen.items()
        if count > _SHOWN_PER_KIND
    ]
    for reason, paths in result.left_out.groupby("reason", sort=False)["path"]:
        more = f" and {len(paths) - 1:,} more" if len(paths) > 1 else ""
        lines.append(f"left out: {paths.iloc[0]}{more}. {reason}")
    return lines if document["problems"] else [*lines, "No problems found."]


def _counts(counts: dict[str, Any], positive: str) -> str:
    patients, bags, images = (counted(counts[f"{noun}s"], noun) for noun in ("patient", "bag", "image"))
    events = f" ({counts['positive_bags']:,} {positive})" if positive else ""
    return f"{patients}, {bags}{events}, {images}"
