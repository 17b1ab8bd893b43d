"""A cohort as a clean table, which reads back with no choices to make."""

from pathlib import Path

import pandas as pd

from milcore.cohort.choices import NO_COLUMN, ImportChoices
from milcore.cohort.labels import known_positives, outcomes
from milcore.cohort.model import Cohort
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
    # The bags may have a `side` of their own.
    rows = cohort.images.rename(columns={"view": "image_view", "side": "image_side"})
    rows = rows.merge(cohort.bags, on="bag")
    rows["label"] = rows["label"].map(dict(enumerate(saved_names(cohort.label_names))))
    files = [cohort.root / path for path in rows.pop("path")]
    files = [file.relative_to(start) if file.is_relative_to(start) else file for file in files]
    rows["image"] = [file.as_posix() for file in files]
    rows["angle"] = ["" if pd.isna(angle) else f"{angle:.10g}" for angle in rows["angle"]]
    first = ["patient", "bag", "center", "label", "image", "angle"]
    return csv_bytes(rows[[*first, *(name for name in rows.columns if name not in first)]])


def saved_choices(cohort: Cohort, start: Path) -> ImportChoices:
    """With these, `cohort_table(cohort, start)` reads back as the cohort, wherever it is kept."""
    negative, positive = saved_names(cohort.label_names)
    present = set(cohort.bags["label"])
    return ImportChoices(
        label="label",
        more_images=(),
        side=None if "side" in cohort.images else NO_COLUMN,
        view=None if "view" in cohort.images else NO_COLUMN,
        images=start,
        dictionary=cohort.dictionary,
        negative=(negative,) if 0 in present else (),
        positive=(positive,) if 1 in present else (),
        negative_name=cohort.label_names[0],
        positive_name=cohort.label_names[1],
    )


def saved_names(names: tuple[str, str]) -> tuple[str, str]:
    """The outcomes' own names, unless a reader would take them the other way round, or for blanks."""
    readable = len(outcomes(pd.Series(names))) == 2 and known_positives(list(names)) in (None, [names[1]])
    return names if readable else ("negative", "positive")
