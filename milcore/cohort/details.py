"""What is known of each file besides its bag: from its row, from its name and from joined tables."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from milcore.cohort.choices import NO_COLUMN, Columns, ImportChoices
from milcore.cohort.columns import Intake, side_column
from milcore.cohort.joining import Further, join_by_file, join_by_patient, repeated_patient
from milcore.cohort.matching.sides import holds_sides, side_of
from milcore.cohort.model import BAG_COLUMNS
from milcore.errors import MilcoreError
from milcore.outcome import CLASS
from milcore.tables.cells import as_filter, degrees, identity
from milcore.tables.headers import CARRIED, best_named, candidates, find_column, header_key, other_columns
from milcore.tables.identifiers import identifying_columns
from milcore.tables.table import Table
from milcore.words import listing

_IMAGE_COLUMNS = ["bag", "path", "angle"]
_ONLY_A_ROLE = ("imageview", "imageside", "imagelabel")


def file_details(intake: Intake, files: pd.DataFrame, per_image: Sequence[Further]) -> Table:
    """A row for each of `files`."""
    table, folder, problems = intake.table, intake.folder, intake.problems
    cells = table.cells.loc[files["row"]].set_axis(files.index)
    if pattern := intake.choices.file_pattern:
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
    parts = {columns.patient, columns.label, columns.center, *columns.of_files}
    found = [*identifying_columns(details.cells, patients), *details.dictionary.with_role("identifier")]
    return [header for header in dict.fromkeys(found) if header not in parts]


def bags_and_images(
    files: pd.DataFrame, details: Table, columns: Columns, choices: ImportChoices, *, dropped: Sequence[str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The two tables of a `Cohort`. A column describes bags if it never varies within one."""
    files = files.iloc[pd.factorize(files["bag"])[0].argsort(kind="stable")]
    roles = image_roles(details, columns, choices)
    details = replace(details, cells=details.cells.loc[files.index])
    own = {
        role: pd.Series(as_filter(details.texts(header)), files.index, dtype=str)
        for role, header in roles.items()
        if header
    }
    own["side"] = own["side"].map(side_of) if "side" in own else files["side"]
    if choices.side == NO_COLUMN or not own["side"].any():
        del own["side"]
    if "angle" in own:
        files = files.assign(angle=own.pop("angle").map(degrees).astype(float).fillna(files["angle"]))

    used = [columns.patient, columns.center, columns.angle, *columns.of_files, roles["angle"], *dropped]
    used += [name for name in roles.values() if name and header_key(name) in _ONLY_A_ROLE]
    # A column such as `eye` that helps to tell bags apart is still a useful filter.
    used += [name for name in columns.bag or () if name in candidates(details.headers, "bag")]
    names = other_columns(
        details.headers, used, {*BAG_COLUMNS, CLASS, *_IMAGE_COLUMNS, "image", "image_label"}
    )
    of_bags, of_images, bag_ids = {}, {}, files["bag"].tolist()
    for header, name in names.items():
        cells = details.carried(header)
        by_bag = dict(zip(bag_ids, cells, strict=True))
        if list(map(by_bag.get, bag_ids)) == cells:
            of_bags[name] = list(by_bag.values())
        elif name not in ("view", "side", "region"):
            of_images[name] = cells
        elif roles.get(name) != header:
            of_images[name + CARRIED] = cells
    bags = files.filter([*BAG_COLUMNS, CLASS]).drop_duplicates("bag", ignore_index=True)
    bags = bags.join(pd.DataFrame(of_bags, bags.index, dtype=str))
    images = files[_IMAGE_COLUMNS].assign(**{role: own[role] for role in roles if role in own})
    images = images.join(pd.DataFrame(of_images, files.index, dtype=str))
    return bags, images.reset_index(drop=True)


def image_roles(details: Table, columns: Columns, choices: ImportChoices) -> dict[str, str | None]:
    """Return the headers of the columns that describe single images."""
    own_label = columns.label if choices.any_positive else None
    roles = {
        "view": best_named(details.headers, "view"),
        "side": side_column(details),
        "image_label": best_named(details.headers, "image_label") or own_label,
    }
    for role in roles:
        if (name := getattr(choices, role)) is not None:
            roles[role] = name and details.column(name)
    needs_angle = not columns.angle and choices.angle is None
    roles["angle"] = find_column(details.headers, "angle", details.name) if needs_angle else None
    if (side := roles["side"]) and details.filled(side).any() and not holds_sides(details.filled(side)):
        raise MilcoreError(
            f"{details.name}: column '{side}' holds {listing(details.filled(side).unique())}, so it is "
            "not the side. Write left and right, L and R, or OS and OD."
        )
    return roles
