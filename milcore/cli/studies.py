"""The commands that make studies: `train`, `sweep` and `recipe`, and `export`, `outlines` and `import`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.filesize import decimal

import milcore
from milcore.cli import console
from milcore.cli.console import AsJson, Home, StudyName, follow, parse_settings
from milcore.cli.import_options import CohortOptions, with_options

if TYPE_CHECKING:
    from milcore.home.exchange import Contents

DryRun = Annotated[bool, typer.Option("--dry-run", help="Only say what the file holds.")]
Cohort = Annotated[Path, typer.Argument(help="A cohort table with the columns patient, label and image.")]
RecipeOption = Annotated[
    str, typer.Option("--recipe", help="fast, ovarian-ultrasound, radial-oct, or a YAML file of your own.")
]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a key of the recipe. Lists take commas."),
]
Ray = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run the fits on this Ray cluster.")]


@with_options(CohortOptions)
def train(
    table: Cohort,
    choices: "milcore.ImportChoices",
    folder: Annotated[Path, typer.Option("--out", help="A new folder for the study.")],
    recipe: RecipeOption = "fast",
    settings: Settings = None,
    ray: Ray = None,
    home: Home = None,
) -> None:
    """Cross-validate every method on a cohort, and save the study. Run it again to resume."""
    changes = parse_settings(settings)
    announce(follow(milcore.train, table, folder, recipe=recipe, settings=changes, choices=choices, ray=ray))


def train_again(
    study: StudyName,
    folder: Annotated[Path, typer.Option("--out", help="A new folder for the new study.")],
    ray: Ray = None,
    home: Home = None,
) -> None:
    """Train a study again on its own splits, with the outlines and corrections made in the app."""
    announce(follow(milcore.train_again, study, folder, ray=ray))


@with_options(CohortOptions)
def sweep(
    table: Cohort,
    choices: "milcore.ImportChoices",
    folder: Annotated[Path, typer.Option("--out", help="A folder for the studies.")],
    recipe: RecipeOption = "fast",
    grid: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=A,B", help="Values to try for a key, besides the recipe's own sweep."),
    ] = None,
    settings: Settings = None,
    ray: Ray = None,
    home: Home = None,
) -> None:
    """Train a grid of studies on the same splits. Run it again to resume."""
    from milcore.study import remember_study

    changes = parse_settings(settings)
    cells = {key: values.split(",") for key, values in parse_settings(grid, "--grid").items()}
    studies = follow(
        milcore.sweep, table, folder, recipe=recipe, grid=cells, settings=changes, choices=choices, ray=ray
    )
    for study in studies:
        remember_study(study.folder)
        console.out.print(study.folder)
    console.out.print(
        f"Saved {len(studies)} studies. Run `milcore app` and open Compare to see them side by side."
    )


def recipe(name: Annotated[str, typer.Argument(help="fast, ovarian-ultrasound or radial-oct.")]) -> None:
    """Print a recipe, to copy and edit."""
    from milcore.mil.recipe import recipe_file

    print(recipe_file(name).read_text(encoding="utf-8"), end="")


def export(
    study: StudyName,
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
    from milcore.home.exporting import named_recalibrations, prepare_export

    opened = milcore.open_study(study)
    chosen = named_recalibrations(opened, recalibration or None, model_only=model_only)
    packed = prepare_export(
        opened, model_only=model_only, reviews=reviews, recalibrations=chosen, with_encoder=encoder
    )
    if not dry_run:
        packed.save(out)
    outcome = "Nothing was written." if dry_run else f"Saved {out}."
    _print_contents(packed.contents, outcome, {"file": None if dry_run else str(out)}, as_json=as_json)


def outlines(
    study: StudyName, out: Annotated[Path, typer.Option(help="The JSON file to write.")], home: Home = None
) -> None:
    """Write a study's outlines, and the boxes that its models found, as COCO JSON."""
    console.out.print(f"Saved {milcore.export_outlines(study, out, on_note=console.print_note)}.")


def import_(
    file: Annotated[Path, typer.Argument(help="A zip that `milcore export` or the app made.")],
    name: Annotated[str | None, typer.Option(help="Its name here. By default the sender's.")] = None,
    dry_run: DryRun = False,
    as_json: AsJson = False,
    home: Home = None,
) -> None:
    """Add an exported study to the home folder."""
    from milcore.home.exchange import read_index
    from milcore.home.importing import import_study
    from milcore.imaging import Source

    source = Source.from_path(file)
    _, contents = read_index(source)
    outcome, folder = "Nothing was imported.", None
    if not dry_run:
        imported = import_study(source, name)
        console.warn(imported.notes)
        folder = str(imported.study.folder)
        outcome = f"Imported as '{imported.study.name}', into {folder}."
    _print_contents(contents, outcome, {"study": folder}, as_json=as_json)


def announce(study: "milcore.Study") -> None:
    """List a new study in the app, and print its results."""
    from rich.markdown import Markdown

    from milcore.analysis.card import results_section
    from milcore.study import remember_study

    remember_study(study.folder)
    for note in study.manifest.left_out:
        console.err.print(f"Left out {note}")
    console.out.print(Markdown(results_section(study.card)), soft_wrap=False)
    console.warn(study.warnings)
    console.out.print(f"Saved {study.folder}. Run `milcore app` and choose '{study.name}' to review it.")


def _print_contents(
    contents: "Contents", outcome: str, more: dict[str, str | None], *, as_json: bool
) -> None:
    if as_json:
        parts = [
            {"title": kind.title, "bytes": size, "patient_data": kind.personal}
            for kind, size in contents.parts.items()
        ]
        console.print_json(vars(contents) | {"parts": parts} | more)
        return
    rows = ((kind.title, kind.holds, decimal(size)) for kind, size in contents.parts.items())
    console.out.print(console.table(["Part", "Holds", "Size"], rows), f"{contents.privacy}\n{outcome}")
