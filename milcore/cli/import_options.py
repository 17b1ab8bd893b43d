"""The options with which every command reads a cohort table or a predictions table."""

import inspect
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import wraps
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from milcore.cli.console import parse_settings
from milcore.errors import MilcoreError

if TYPE_CHECKING:
    from milcore.cohort import ImportChoices, PredictionChoices

_Command = Callable[..., None]
_Text = str | None
_Texts = list[str] | None


def _source(text: str, metavar: str) -> Any:
    return typer.Option(help=text, metavar=metavar, rich_help_panel="Tables and files")


def _column(text: str) -> Any:
    return typer.Option(help=text, metavar="COLUMN", rich_help_panel="Columns, where not found by name")


def _outcome(text: str) -> Any:
    return typer.Option(help=text, rich_help_panel="Outcomes")


def _exclusion(text: str, metavar: str) -> Any:
    return typer.Option(help=f"{text} Repeatable.", metavar=metavar, rich_help_panel="Leaving out")


@dataclass
class _TableOptions:
    """The options for both kinds of table. Each is named after the choice that it sets."""

    sheet: Annotated[_Text, _source("The sheet of a workbook.", "NAME")] = None
    encoding: Annotated[_Text, _source("That of text tables, such as cp1250.", "NAME")] = None
    dictionary: Annotated[Path | None, _source("Labels, units and value names of columns.", "FILE")] = None
    label: Annotated[_Text, _column("The true outcome.")] = None
    classes: Annotated[_Text, _outcome("More than two, in order: normal,benign=A+B,malignant.")] = None
    positive: Annotated[_Text, _outcome("The positive outcome, or several with commas.")] = None
    negative: Annotated[_Text, _outcome("The negative ones. Other rows are left out.")] = None
    positive_name: Annotated[_Text, _outcome("What to call the positive outcome.")] = None
    negative_name: Annotated[_Text, _outcome("What to call the negative one.")] = None


@dataclass
class PredictionOptions(_TableOptions):
    probability: Annotated[_Texts, _column("The risk. Repeat it for several methods.")] = None

    def choices(self) -> "PredictionChoices":
        from milcore.cohort import PredictionChoices

        return PredictionChoices(**vars(self))


@dataclass
class OutcomeOptions(_TableOptions):
    patient: Annotated[_Text, _column("The study code.")] = None
    bag: Annotated[_Texts, _column("Tells a patient's eyes or visits apart. Repeatable.")] = None

    def choices(self) -> "ImportChoices":
        from milcore.cohort import ImportChoices

        return ImportChoices(**vars(self))


@dataclass
class CohortOptions(_TableOptions):
    images: Annotated[Path | None, _source("The folder of scans, if not the table's.", "FOLDER")] = None
    pattern: Annotated[_Text, _source("How files are named: '{patient}_{eye}_*'.", "TEXT")] = None
    join: Annotated[list[Path] | None, _source("A further table, per image or patient.", "TABLE")] = None
    join_on: Annotated[_Texts, _source("Its column of files or patients. One per --join.", "COLUMN")] = None
    missing: Annotated[_Texts, _source("A code for no value: -99, or age=999. Repeatable.", "CODE")] = None
    patient: Annotated[_Text, _column("Or @name or @folder, to take it from each file's path.")] = None
    image: Annotated[_Texts, _column("Files or a folder. Repeatable. '' matches by patient.")] = None
    center: Annotated[_Text, _column("The hospital or scanner.")] = None
    bag: Annotated[_Texts, _column("Or a field, for eyes or visits. Repeatable.")] = None
    side: Annotated[_Text, _column("Left or right. Give '' to use the files of both sides.")] = None
    view: Annotated[_Text, _column("A name for each image, such as L1.")] = None
    angle: Annotated[_Text, _column("Degrees, for radial scans.")] = None
    image_label: Annotated[_Text, _column("Each image's outcome or grade, to judge attention.")] = None
    region_column: Annotated[_Text, _column("Masks or boxes. Give '' to use no outlines.")] = None
    regions_from: Annotated[Path | None, _source("Outlines: COCO JSON, or a folder of masks.", "PATH")] = None
    any_positive: Annotated[bool, _outcome("Labels are of images: one makes its bag positive.")] = False
    leave_out: Annotated[_Texts, _exclusion("A patient to do without.", "PATIENT")] = None
    leave_out_file: Annotated[_Texts, _exclusion("A file to do without.", "FILE")] = None
    where: Annotated[_Texts, _exclusion("Keep only the bags with these values.", "COLUMN=A,B")] = None

    def choices(self) -> "ImportChoices":
        from milcore.cohort import ImportChoices, Join

        given = asdict(self)
        given["leave_out_files"] = given.pop("leave_out_file")
        given["region"] = given.pop("region_column")
        tables, keys = self.join or (), given.pop("join_on") or ()
        if len(keys) > len(tables):
            raise MilcoreError("--join-on names a column of a joined table. Give a --join TABLE for each.")
        given |= {
            "join": [Join(path, on, encoding=self.encoding) for path, on in zip_longest(tables, keys)],
            "image": self.image[0] if self.image else None,
            "more_images": self.image[1:] if self.image else None,
            "bag": list(filter(None, self.bag)) if self.bag else None,
            "where": {name: kept.split(",") for name, kept in parse_settings(self.where, "--where").items()},
        }
        return ImportChoices(**given)


def with_options(
    kind: type[CohortOptions | OutcomeOptions | PredictionOptions],
) -> Callable[[_Command], _Command]:
    """Put these options in the place of a command's parameter `choices`, and pass it what they choose."""
    options = inspect.signature(kind).parameters

    def decorate(command: _Command) -> _Command:
        @wraps(command)
        def run(**given: Any) -> None:
            choices = kind(**{name: given.pop(name) for name in options}).choices()
            command(**given, choices=choices)

        parameters = {**inspect.signature(command).parameters, **options}
        del parameters["choices"]
        keywords = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters.values()]
        run.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]
        run.__annotations__ = {keyword.name: keyword.annotation for keyword in keywords}
        return run

    return decorate
