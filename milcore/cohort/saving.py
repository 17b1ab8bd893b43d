"""A cohort as a clean table, which reads back with no choices to make."""

from pathlib import Path

import pandas as pd

from milcore.cohort.choices import NO_COLUMN, ImportChoices
from milcore.cohort.labels import known_positives, outcomes
from milcore.cohort.model import Cohort
from milcore.imaging.outlines import read_cell, with_masks, write_cell
from milcore.outcome import CLASS, Outcome
from milcore.tables.headers import header_key
from milcore.tables.writing import csv_bytes

TEMPLATE = """\
patient,label,image,center,bag,angle,age
P001,benign,P001/scan1.dcm,Hospital A,,,54
P001,benign,P001/scan2.dcm,Hospital A,,,54
P002,malignant,P002/scan1.png,Hospital A,,,61
P003,benign,P003,Hospital B,,,47
"""


def cohort_table(cohort: Cohort, start: Path) -> bytes:
    """CSV with one row per file. Its paths are relative to the folder `start` where they lie in it."""
    start = start.resolve()

    def from_start(path: str) -> str:
        file = cohort.root / path
        return (file.relative_to(start) if file.is_relative_to(start) else file).as_posix()

    # The bags may have a `side` of their own.
    rows = cohort.images.rename(columns={"view": "image_view", "side": "image_side"})
    if "region" in rows:
        cells = [write_cell(with_masks(read_cell(cell), from_start)) for cell in rows.pop("region")]
        rows[_region_header(cohort)] = cells
    rows = rows.merge(cohort.bags, on="bag")
    if cohort.classes:
        rows["label"] = rows.pop(CLASS).map(_saved_classes(cohort.classes))
    else:
        rows["label"] = rows["label"].map(dict(enumerate(saved_names(cohort.label_names))))
    rows["image"] = rows.pop("path").map(from_start)
    rows["angle"] = ["" if pd.isna(angle) else f"{angle:.10g}" for angle in rows["angle"]]
    first = ["patient", "bag", "center", "label", "image", "angle"]
    return csv_bytes(rows[[*first, *(name for name in rows.columns if name not in first)]])


def _region_header(cohort: Cohort) -> str:
    headers = (*cohort.bags, *(name for name in cohort.images if name != "region"))
    return "image_region" if "region" in map(header_key, headers) else "region"


def saved_choices(cohort: Cohort, start: Path) -> ImportChoices:
    """With these, `cohort_table(cohort, start)` reads back as the cohort, wherever it is kept."""
    choices = ImportChoices(
        label="label",
        more_images=(),
        side=None if "side" in cohort.images else NO_COLUMN,
        view=None if "view" in cohort.images else NO_COLUMN,
        region=_region_header(cohort) if "region" in cohort.images else NO_COLUMN,
        images=start,
        dictionary=cohort.dictionary,
    )
    if outcome := cohort.classes:
        occurring = set(cohort.bags[CLASS])
        groups = {
            name: [label] if name in occurring else [] for name, label in _saved_classes(outcome).items()
        }
        return choices.changed(classes=groups, positive=outcome.positive)
    negative, positive = saved_names(cohort.label_names)
    present = set(cohort.bags["label"])
    return choices.changed(
        negative=(negative,) if 0 in present else (),
        positive=(positive,) if 1 in present else (),
        negative_name=cohort.label_names[0],
        positive_name=cohort.label_names[1],
    )


def _saved_classes(outcome: Outcome) -> dict[str, str]:
    """Give each class's label in the clean table: its name, unless a reader would take one for a blank."""
    readable = len(outcomes(pd.Series(outcome.classes))) == len(outcome.classes)
    return {name: name if readable else f"class {place}" for place, name in enumerate(outcome.classes, 1)}


def saved_names(names: tuple[str, str]) -> tuple[str, str]:
    """The outcomes' own names, unless a reader would take them the other way round, or for blanks."""
    readable = len(outcomes(pd.Series(names))) == 2 and known_positives(list(names)) in (None, [names[1]])
    return names if readable else ("negative", "positive")
