"""`milcore export` and `milcore import`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from milcore.cli import console
from milcore.cli.console import AsJson, Home, print_json

if TYPE_CHECKING:
    from milcore.home.exchange import Contents

DryRun = Annotated[bool, typer.Option("--dry-run", help="Only say what the file holds.")]


def export(
    study: Annotated[str, typer.Argument(help="A study's folder or name.")],
    out: Annotated[Path, typer.Option(help="The zip to write.")],
    model_only: Annotated[bool, typer.Option("--model-only", help="Leave out every patient's data.")] = False,
    reviews: Annotated[bool, typer.Option("--reviews", help="Add verdicts, notes and flags.")] = False,
    recalibration: Annotated[
        list[str] | None,
        typer.Option(
            help="A saved one to add, by its centre. Repeatable. A whole study takes all by default."
        ),
    ] = None,
    encoder: Annotated[
        bool, typer.Option(help="Add the weights of an encoder that is not published.")
    ] = True,
    dry_run: DryRun = False,
    as_json: AsJson = False,
    home: Home = None,
) -> None:
    """Pack a study into one file, or its models without any patient's data."""
    from milcore.home.exchange import named_recalibrations, prepare_export
    from milcore.study import open_study

    opened = open_study(study)
    chosen = named_recalibrations(opened, recalibration or None, model_only=model_only)
    packed = prepare_export(
        opened, model_only=model_only, reviews=reviews, recalibrations=chosen, with_encoder=encoder
    )
    if not dry_run:
        packed.save(out)
    if as_json:
        print_json(_document(packed.contents) | {"file": None if dry_run else str(out)})
    else:
        _say(packed.contents, "Nothing was written." if dry_run else f"Saved {out}.")


def import_(
    file: Annotated[Path, typer.Argument(help="A zip that `milcore export` or the app made.")],
    name: Annotated[str | None, typer.Option(help="Its name here. By default the sender's.")] = None,
    dry_run: DryRun = False,
    as_json: AsJson = False,
    home: Home = None,
) -> None:
    """Add an exported study to the home folder."""
    from milcore.home.exchange import import_study, preview_import
    from milcore.imaging import Source

    source = Source.from_path(file)
    contents = preview_import(source)
    imported = None if dry_run else import_study(source, name)
    for note in imported.notes if imported else ():
        console.err.print(f"Warning: {note}", soft_wrap=True)
    if as_json:
        print_json(_document(contents) | {"study": imported and str(imported.study.folder)})
    elif imported:
        _say(contents, f"Imported as '{imported.study.name}', into {imported.study.folder}.")
    else:
        _say(contents, "Nothing was imported.")


def _document(contents: "Contents") -> dict[str, object]:
    parts = [
        {"title": p.kind.title, "bytes": p.size, "patient_data": p.kind.personal} for p in contents.parts
    ]
    return vars(contents) | {"parts": parts}


def _say(contents: "Contents", outcome: str) -> None:
    from rich.filesize import decimal
    from rich.table import Table

    table = Table("Part", "Holds", "Size", box=None)
    for part in contents.parts:
        table.add_row(part.kind.title, part.kind.holds, decimal(part.size))
    console.out.print(table)
    console.out.print(f"{contents.privacy}\n{outcome}", soft_wrap=True)
