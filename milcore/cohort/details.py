"""What is known of each file besides its bag: from its row, from its name and from joined tables."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from milcore.cohort.choices import NO_COLUMN, Columns, ImportChoices
from milcore.cohort.columns import side_column
from milcore.cohort.joining import Further, join_by_file, join_by_patient, repeated_patient
from milcore.cohort.matching.folder import ImageFolder
from milcore.cohort.matching.patterns import Pattern
from milcore.cohort.matching.sides import holds_sides, side_of
from milcore.cohort.problems import Problem
from milcore.errors import MilcoreError
from milcore.tables.cells import as_filter, degrees, identity
from milcore.tables.headers import CARRIED, candidates, find_column, header_key, other_columns
from milcore.tables.identifiers import identifying_columns
from milcore.tables.table import Table
from milcore.words import listing

BAG_COLUMNS = ["bag", "patient", "center", "label"]
_IMAGE_COLUMNS = ["bag", "path", "angle"]
_ONLY_A_ROLE = ("imageview", "imageside", "imagelabel")


def file_details(
    table: Table,
    files: pd.DataFrame,
    pattern: Pattern | None,
    per_image: Sequence[Further],
    folder: ImageFolder,
    problems: list[Problem],
) -> Table:
    """A row for each of `files`."""
    cells = table.cells.loc[files["row"]].set_axis(files.index)
    if pattern:
        patients = set(files["patient"].map(identity))
        readings = [pattern.read(path, patients) for path in files["path"]]
        for name in (name for name in pattern.fields if name != "patient" and not table.find(name)):
            cells[name] = pd.Series([fields.get(name, "") for fields in readings], files.index, dtype=str)
    details = replace(table, cells=cells, origins={})
    for further in per_image:
        if further.file:
            details = join_by_file(details, files["path"], further, folder, problems)
        elif wider := join_by_patient(details, files["patient"], further, "file", problems):
            details = wider
        elif len(files):
            raise repeated_patient(further)
    return details


def identifiers(details: Table, patients: pd.Series, columns: Columns) -> list[str]:
    """Find the columns that identify patients, among those that play no part."""
    parts = {columns.patient, columns.label, columns.center, columns.image, *(columns.more_images or ())}
    return [header for header in identifying_columns(details.cells, patients) if header not in parts]


def bags_and_images(
    files: pd.DataFrame, details: Table, columns: Columns, choices: ImportChoices, *, dropped: Sequence[str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The two tables of a `Cohort`. A column describes bags if it never varies within one."""
    files = files.iloc[pd.factorize(files["bag"])[0].argsort(kind="stable")]
    roles = _image_roles(details, columns, choices)
    details = replace(details, cells=details.cells.loc[files.index])
    own = {role: as_filter(details.filled(header)) for role, header in roles.items() if header}
    own["side"] = own["side"].map(side_of) if "side" in own else files["side"]
    if choices.side == NO_COLUMN or not own["side"].any():
        del own["side"]
    if "angle" in own:
        files = files.assign(angle=own.pop("angle").map(degrees).astype(float).fillna(files["angle"]))

    used = [columns.patient, columns.image, columns.center, columns.angle, *(columns.more_images or ())]
    used += [roles["angle"], *dropped]
    used += [name for name in roles.values() if name and header_key(name) in _ONLY_A_ROLE]
    # A column such as `eye` that helps to tell bags apart is still a useful filter.
    used += [name for name in columns.bag or () if name in candidates(details.headers, "bag")]
    names = other_columns(details.headers, used, {*BAG_COLUMNS, *_IMAGE_COLUMNS, "image", "image_label"})
    of_bags, of_images = {}, {}
    for header, name in names.items():
        cells = details.carried(header)
        if (cells.groupby(files["bag"]).nunique() == 1).all():
            of_bags[name] = cells
        elif name not in ("view", "side"):
            of_images[name] = cells
        elif roles[name] != header:
            of_images[name + CARRIED] = cells
    bags = files[BAG_COLUMNS].assign(**of_bags).drop_duplicates("bag")
    images = files[_IMAGE_COLUMNS].assign(**{role: own[role] for role in roles if role in own}, **of_images)
    return bags.reset_index(drop=True), images.reset_index(drop=True)


def _image_roles(details: Table, columns: Columns, choices: ImportChoices) -> dict[str, str | None]:
    def chosen(role: str, found: str | None) -> str | None:
        name = getattr(choices, role)
        return found if name is None else name and details.column(name)

    image_label = next(iter(candidates(details.headers, "image_label")), None)
    roles = {
        "view": chosen("view", next(iter(candidates(details.headers, "view")), None)),
        "side": chosen("side", side_column(details)),
        "image_label": chosen(
            "image_label", image_label or (columns.label if choices.any_positive else None)
        ),
        "angle": None,
    }
    if not columns.angle and choices.angle is None:
        roles["angle"] = find_column(details.headers, "angle", details.name)
    if (side := roles["side"]) and details.filled(side).any() and not holds_sides(details.filled(side)):
        raise MilcoreError(
            f"{details.name}: column '{side}' holds {listing(details.filled(side).unique())}, so it is "
            "not the side. Write left and right, L and R, or OS and OD."
        )
    return roles
