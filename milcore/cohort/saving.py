"""A cohort as a clean table, which reads back with no choices to make."""

import csv
import io
import re
from pathlib import Path

import pandas as pd

from milcore.atomic import write_atomically
from milcore.cohort.model import Cohort

TEMPLATE = """\
patient,label,image,center,bag,angle,age
P001,benign,P001/scan1.dcm,Hospital A,,,54
P001,benign,P001/scan2.dcm,Hospital A,,,54
P002,malignant,P002/scan1.png,Hospital A,,,61
P003,benign,P003,Hospital B,,,47
"""


def write_cohort_table(cohort: Cohort, path: Path, *, relative_to: Path | None = None) -> None:
    """One row per file. Its paths start from `relative_to`, by default the new table's own folder."""
    start = (relative_to or path.parent).resolve()
    rows = cohort.images.merge(cohort.bags, on="bag")
    rows["label"] = rows["label"].map(dict(enumerate(cohort.label_names)))
    rows["image"] = [_from(start, cohort.root / file) for file in rows.pop("path")]
    rows["angle"] = ["" if pd.isna(angle) else f"{angle:.10g}" for angle in rows["angle"]]
    first = ["patient", "bag", "center", "label", "image", "angle"]
    rows = rows[[*first, *(name for name in rows.columns if name not in first)]]
    text = io.StringIO()
    csv.writer(text).writerows(map(_inert, row) for row in [rows.columns, *rows.itertuples(index=False)])
    write_atomically(path, text.getvalue().encode("utf-8-sig"))


def _from(start: Path, file: Path) -> str:
    return (file.relative_to(start) if file.is_relative_to(start) else file).as_posix()


def _inert(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula. The reader removes the apostrophe."""
    return f"'{cell}" if re.match(r"[=+@]|-(?![\d.]*$)", cell) else cell
