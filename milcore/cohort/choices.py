"""Everything that a user decides in reading a cohort or a table of predictions."""

from collections.abc import Mapping
from dataclasses import field, replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ConfigDict, ValidationError
from pydantic.dataclasses import dataclass

from milcore.cohort.matching.patterns import Pattern
from milcore.errors import MilcoreError
from milcore.tables.classes import Classes
from milcore.tables.dictionary import Dictionary

# For tables with no patient column, these stand in for its name.
FROM_FILE_NAME = "@name"
FROM_FOLDER = "@folder"
NO_COLUMN = ""
FROM_MASKS = "@masks"
"""In place of a column of outlines: the masks that are named after the images."""

_STRICT = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


def _one_or_more(value: object) -> object:
    if value is None or value == "":
        return ()
    return tuple(value) if isinstance(value, list | tuple | set) else (value,)


def _joins(value: object) -> object:
    tables: Any = _one_or_more(value)
    return tuple({"table": table} if isinstance(table, str | Path) else table for table in tables)


Texts = Annotated[tuple[str, ...], BeforeValidator(_one_or_more)]


@dataclass(frozen=True, config=_STRICT)
class Columns:
    """Headers by role. None is "find it by its name"; `NO_COLUMN` is "there is none"."""

    patient: str | None = None
    label: str | None = None
    image: str | None = None
    """Files or a folder. Without it, files are matched to the patient's id."""
    center: str | None = None
    angle: str | None = None
    bag: Texts | None = None
    """The columns, such as eye and visit, that tell one patient's bags apart."""
    more_images: Texts | None = None
    """Further columns of files, such as `image2`."""
    side: str | None = None
    """Left or right. This and the next two may also be a field of the pattern or a joined column."""
    view: str | None = None
    image_label: str | None = None
    """The outcome or grade of the single image, to judge attention."""

    @property
    def of_files(self) -> tuple[str | None, ...]:
        return self.image, *(self.more_images or ())


@dataclass(frozen=True, config=_STRICT)
class Join:
    """A further table, with a row per patient, per bag or per image."""

    table: Path
    on: str | None = None
    """Its column of patients or of files. None is "find it"."""
    sheet: str | None = None
    encoding: str | None = None


@dataclass(frozen=True, config=_STRICT)
class _TableChoices:
    """What any table with outcomes may need."""

    sheet: str | None = None
    encoding: str | None = None
    classes: Classes = ()
    """In order, each a label or `NAME=A+B`. Rows with any other outcome are left out."""
    positive: Texts = ()
    """Of `classes`, those to worry about: by default all but the first."""
    negative: Texts = ()
    """If given, rows with any other outcome are left out."""
    positive_name: str | None = None
    negative_name: str | None = None
    dictionary: Path | Dictionary | None = None
    """Labels, units, names for values and roles of the columns."""

    @classmethod
    def of(cls, given: Self | Mapping[str, object] | None, **first: Any) -> Self:
        """Take the choices as a caller gives them. Those in `first` go before them, unless they are empty."""
        choices = cls().changed(**given or {}) if given is None or isinstance(given, Mapping) else given
        return choices.changed(**{key: value for key, value in first.items() if value})

    def changed(self, **changes: Any) -> Self:
        try:
            return replace(self, **changes)
        except ValidationError as error:
            first = error.errors()[0]
            key = ".".join(map(str, first["loc"]))
            if first["type"] == "unexpected_keyword_argument":
                raise MilcoreError(
                    f"'{key}' is not an import choice. Use {', '.join(vars(self))}."
                ) from error
            raise MilcoreError(f"The import choice '{key}' is not valid: {first['msg']}.") from error


@dataclass(frozen=True, config=_STRICT)
class ImportChoices(_TableChoices, Columns):
    """The defaults read a table that follows docs/tables.md. It can be a field of any pydantic model."""

    images: Path | None = None
    """The folder of scans, if not the table's own."""
    region: str | None = None
    """The column of outlines, `FROM_MASKS`, or `NO_COLUMN` for no outlines. None is "find them"."""
    regions_from: Path | None = None
    """A COCO JSON file, or a folder of masks that are named after their images."""
    pattern: str | None = None
    """How the files are named, such as `patient_{patient}_{view}`."""
    join: Annotated[tuple[Join, ...], BeforeValidator(_joins)] = ()
    missing: Texts = ()
    """Codes for "no value": `-99` in every column, or `age=999` in one."""
    any_positive: bool = False
    """The labels are of images, and a bag is positive if any of its images is."""
    outcomes: Literal["all", "some", "none"] = "all"
    """With `some`, cases whose outcome is pending are left out. With `none`, every label is -1."""
    leave_out: Texts = ()
    """Patients."""
    leave_out_files: Texts = ()
    where: dict[str, Texts] = field(default_factory=dict)
    """Only the bags that hold one of these values in each of these columns."""
    format: Literal[1] = 1

    @property
    def file_pattern(self) -> Pattern | None:
        return Pattern.parse(self.pattern) if self.pattern else None

    @property
    def recipe_settings(self) -> dict[str, object]:
        """What a study's recipe keeps, so that a later validation groups the outcomes in the same way."""
        sides = {"positive": self.positive, "negative": self.negative}
        settings = {key: ",".join(values) for key, values in sides.items()} | {"classes": self.classes}
        return {key: value for key, value in settings.items() if value}


@dataclass(frozen=True, config=_STRICT)
class PredictionChoices(_TableChoices):
    """How to read a predictions table."""

    label: str | None = None
    probability: Texts = ()
    """The columns of risks, a method each. Without any they are found by their names."""
