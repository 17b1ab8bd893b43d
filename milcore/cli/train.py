"""`milcore train`, `milcore sweep` and `milcore recipe`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import milcore
from milcore.cli.console import Home, out, parse_settings, progress_bars
from milcore.cli.import_options import print_note, with_import_options
from milcore.cli.studies import announce

if TYPE_CHECKING:
    from milcore.cohort import ImportChoices

Table = Annotated[Path, typer.Argument(help="A cohort table with the columns patient, label and image.")]
RecipeOption = Annotated[
    str, typer.Option("--recipe", help="fast, ovarian-ultrasound, radial-oct, or a YAML file of your own.")
]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a key of the recipe. Lists take commas."),
]
Ray = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run the fits on this Ray cluster.")]


@with_import_options
def train(
    table: Table,
    choices: "ImportChoices",
    folder: Annotated[Path, typer.Option("--out", help="A new folder for the study.")],
    recipe: RecipeOption = "fast",
    settings: Settings = None,
    ray: Ray = None,
    home: Home = None,
) -> None:
    """Cross-validate every method on a cohort, and save the study. Run it again to resume."""
    changes = parse_settings(settings)
    with progress_bars() as show:
        study = milcore.train(
            table,
            folder,
            recipe=recipe,
            settings=changes,
            choices=choices,
            ray=ray,
            on_progress=show,
            on_note=print_note,
        )
    announce(study)


@with_import_options
def sweep(
    table: Table,
    choices: "ImportChoices",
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
    with progress_bars() as show:
        studies = milcore.sweep(
            table,
            folder,
            recipe=recipe,
            grid=cells,
            settings=changes,
            choices=choices,
            ray=ray,
            on_progress=show,
            on_note=print_note,
        )
    for study in studies:
        remember_study(study.folder)
        out.print(study.folder, soft_wrap=True)
    out.print(f"Saved {len(studies)} studies. Run `milcore app` and open Compare to see them side by side.")


def recipe(name: Annotated[str, typer.Argument(help="fast, ovarian-ultrasound or radial-oct.")]) -> None:
    """Print a recipe, to copy and edit."""
    from milcore.mil.recipe import recipe_file

    print(recipe_file(name).read_text(encoding="utf-8"), end="")
