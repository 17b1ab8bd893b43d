"""The angle of a radial scan, as a table or a file name states it."""

import math
import re
from pathlib import PurePosixPath

from milcore.cohort.cells import fold, number

# A bare number in a name is more often a counter than an angle, so the name must say which it is.
_IN_NAME = re.compile(
    r"(?<![\d.])(\d{1,3}(?:\.\d+)?)[ _]?(?:deg(?:rees?)?(?![a-z])|°)"
    r"|(?<![a-z])(?:angle|meridian)[ _=-]?(\d{1,3}(?:\.\d+)?)(?!\d)"
)


def angle_in_name(path: str) -> float:
    """30 for `eye_030deg.png`, `eye 30°.png` or `angle-30.png`; NaN where the name gives none, or two."""
    found = {float(first or second) for first, second in _IN_NAME.findall(fold(PurePosixPath(path).name))}
    return found.pop() if len(found) == 1 and max(found) <= 360 else math.nan


def angle_in_cell(cell: str) -> float | None:
    """Degrees, with or without their unit; None where the cell is no angle."""
    value = number(re.sub(r"\s*(°|º|deg(rees?)?)$", "", cell, flags=re.IGNORECASE))
    return value if value is not None and abs(value) <= 360 else None
