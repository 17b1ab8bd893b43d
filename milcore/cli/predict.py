"""`milcore predict` scores one case, or validates a study on a cohort table."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

import milcore
from milcore.cli import console
from milcore.cli.console import AsJson, Home, StudyName, follow, print_json
from milcore.cli.import_options import CohortOptions, with_options
from milcore.cli.studies import announce
from milcore.errors import MilcoreError
from milcore.locations import user_studies


@with_options(CohortOptions)
def predict(
    study: StudyName,
    paths: Annotated[
        list[Path], typer.Argument(help="One case's files, folders or zips; or a cohort table.")
    ],
    choices: "milcore.ImportChoices",
    values: Annotated[
        list[str] | None,
        typer.Option("--value", metavar="NAME=VALUE", help="A clinical value of the case, such as age=57."),
    ] = None,
    recalibration: console.Recalibration = None,
    regions: Annotated[
        list[str] | None,
        typer.Option("--region", metavar="FILE=L,T,R,B", help="A box round a file's lesion, in its pixels."),
    ] = None,
    folder: Annotated[
        Path | None, typer.Option("--out", help="With a table: where to save; the home folder by default.")
    ] = None,
    as_json: AsJson = False,
    home: Home = None,
) -> None:
    """Score files as one case, or validate the study's locked models on a cohort table."""
    from milcore.cli.predict_output import case_document, cohort_document, print_case
    from milcore.study.recalibrations import RAW
    from milcore.tables.workbooks import TABLE_SUFFIXES

    opened = milcore.open_study(study)
    if len(paths) == 1 and paths[0].suffix.lower() in TABLE_SUFFIXES:
        if values or regions or recalibration not in (None, RAW):
            raise MilcoreError(
                "--value, --region and --recalibration apply to one case. A cohort table gives its values "
                "in its columns, and is scored with raw risks. Leave them out."
            )
        name = f"{paths[0].stem}-{datetime.now():%m%d-%H%M%S}-by-{opened.name}"
        result = follow(milcore.validate, opened, paths[0], folder or user_studies() / name, choices=choices)
        return print_json(cohort_document(result)) if as_json else announce(result)
    if choices.view:
        raise MilcoreError(
            "Here --view names a table's column. A case gets the risk that the study was trained for, and "
            "with more than two classes each one's risk too: add those up for another view."
        )
    if folder or choices != milcore.ImportChoices():
        raise MilcoreError(
            "--out, --positive and the other options for reading a table apply to a cohort table. Leave them "
            "out to score one case."
        )
    prediction = milcore.predict(
        opened,
        paths,
        values=_values(values or [], opened),
        recalibration=recalibration,
        regions=_regions(regions or []),
    )
    return print_json(case_document(prediction)) if as_json else print_case(prediction, opened)


def _values(pairs: list[str], study: "milcore.Study") -> dict[str, str]:
    from milcore.tables.names import split_option

    names = study.manifest.clinical.names if study.manifest.clinical else ()
    values: dict[str, str] = {}
    for pair in pairs:
        name, value = split_option(pair, names)
        if value is None or name in values:
            raise MilcoreError(
                f"'--value {pair}' will not do. Give each variable once, as in --value age=57."
            )
        values[name] = value
    return values


def _regions(pairs: list[str]) -> dict[str, list[tuple[float, float, float, float]]]:
    regions: dict[str, list[tuple[float, float, float, float]]] = {}
    for pair in pairs:
        file, _, numbers = pair.rpartition("=")
        try:
            left, top, right, bottom = map(float, numbers.split(",") if file else ())
        except ValueError as error:
            raise MilcoreError(
                f"'--region {pair}' will not do. Give the file, and its box's left, top, right and bottom in "
                "pixels, as in --region scan.png=120,80,260,190."
            ) from error
        regions.setdefault(file, []).append((left, top, right, bottom))
    return regions
