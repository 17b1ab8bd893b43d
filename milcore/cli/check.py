"""`milcore check`: audit a cohort table and its images."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from milcore.atomic import write_atomically
from milcore.cli import console
from milcore.errors import MilcoreError
from milcore.progress import Progress
from milcore.words import counted

if TYPE_CHECKING:
    from milcore.cohort import Cohort
    from milcore.cohort.audit import Audit
    from milcore.cohort.importing import Import

_SHOWN_PER_KIND = 10


def _column(text: str) -> Any:
    return typer.Option(help=text, metavar="COLUMN", rich_help_panel="Columns, where not found by name")


def _outcome(text: str) -> Any:
    return typer.Option(help=text, rich_help_panel="Outcomes")


def check(
    table: Annotated[Path, typer.Argument(help="A cohort table: CSV, TSV, TXT or XLSX.")],
    images: Annotated[Path | None, typer.Option(help="The folder of scans, if not the table's.")] = None,
    sheet: Annotated[str | None, typer.Option(help="The sheet of a workbook.")] = None,
    patient: Annotated[str | None, _column("Or @name or @folder, to take it from each file's path.")] = None,
    label: Annotated[str | None, _column("The outcome.")] = None,
    image: Annotated[str | None, _column("A file or folder. Give '' to match by patient instead.")] = None,
    center: Annotated[str | None, _column("The hospital or scanner.")] = None,
    bag: Annotated[list[str] | None, _column("Tells a patient's eyes or visits apart. Repeatable.")] = None,
    angle: Annotated[str | None, _column("Degrees, for radial scans.")] = None,
    positive: Annotated[str | None, _outcome("The positive outcome, or several with commas.")] = None,
    negative: Annotated[str | None, _outcome("The negative ones. Other rows are left out.")] = None,
    any_positive: Annotated[bool, _outcome("Labels are of images: one makes its bag positive.")] = False,
    folds: Annotated[int, typer.Option(min=2, help="The folds that the events must fill.")] = 5,
    leave_out: Annotated[list[str] | None, typer.Option(help="A patient to do without. Repeatable.")] = None,
    save: Annotated[Path | None, typer.Option(help="Write the sound rows as a table to train on.")] = None,
    as_json: console.AsJson = False,
) -> None:
    """Audit a cohort: missing or unreadable files, contradictions, duplicate images and too few events.

    Exits with 1 if it finds an error.
    """
    from milcore.cohort import Columns
    from milcore.cohort.audit import audit
    from milcore.cohort.folder import ImageFolder
    from milcore.cohort.importing import import_cohort
    from milcore.cohort.inspection import inspect_files
    from milcore.cohort.table import read_table

    if save and save.resolve() == table.resolve():
        raise MilcoreError(f"--save would overwrite {table}, and lose the rows left out. Give a new name.")
    imported = import_cohort(
        read_table(table.absolute(), sheet=sheet),
        ImageFolder(images or table.absolute().parent),
        columns=Columns(patient, label, image, center, angle, tuple(bag) if bag else None),
        positive=positive,
        negative=negative,
        any_positive=any_positive,
    )
    with console.progress_bars() as show:
        inspection = inspect_files(
            imported.folder.root,
            imported.paths_by_bag,
            lambda done, total: show(Progress("Reading images", done, total)),
        )
    result = audit(imported, inspection, folds=folds, leave_out=leave_out or ())
    document = _document(imported, result)
    if as_json:
        console.print_json(document)
    else:
        console.out.print("\n".join(_lines(document, result)), soft_wrap=True)
    if save and len(result.cohort.bags):
        _save(result.cohort, save)
    if any(problem.severity == "error" for problem in result.problems):
        raise typer.Exit(1)


def _save(cohort: "Cohort", path: Path) -> None:
    from milcore.cohort.saving import cohort_table
    from milcore.simulate import simulation_beside

    write_atomically(path, cohort_table(cohort, path.parent))
    console.err.print(f"Wrote {counted(len(cohort.bags), 'bag')} to {path}", soft_wrap=True)
    if simulation_beside(cohort.table) and not simulation_beside(path):
        console.err.print(
            f"Warning: the cohort is simulated, but a study trained on {path} will not be marked so. "
            f"Save the table in {cohort.table.parent} instead.",
            soft_wrap=True,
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
        "problems": [
            {"kind": problem.kind, "severity": problem.severity, "message": problem.message}
            for problem in result.problems
            if problem.severity != "note"
        ],
        "notes": [problem.message for problem in result.problems if problem.severity == "note"],
        "left_out": result.left_out.to_dict("records"),
    }


def _lines(document: dict[str, Any], result: "Audit") -> list[str]:
    positive = result.cohort.label_names[1]
    lines = [
        f"In the table:  {_counts(document, positive)}",
        f"Fit for use:   {_counts(document['usable'], positive)}",
        "",
    ]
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
    return f"{patients}, {bags} ({counts['positive_bags']:,} {positive}), {images}"
