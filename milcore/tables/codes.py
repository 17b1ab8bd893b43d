"""Numbers that stand for "no value": codes such as -99, and grades that are off their scale."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping

from milcore.tables import spelling
from milcore.tables.numbers import Measurement

_USUAL = re.compile(r"-(1|9|9+[5-9]|88+|77+)|9|99|99+[7-9]|99+\.9+|888+|777+")
_RADS = re.compile(r"(?<![a-z])(bi|o|ti|pi|lung|gi)[-_ ]?rads(?![a-z])(?!.*(point|pts|total|sum))", re.I)
_RADS_GRADES = range(1, 7)
"""0 is an incomplete examination."""


def is_rads(name: str, cells: Iterable[str] = ()) -> bool:
    """Tell whether the heading or a cell names BI-RADS or one of its kin."""
    return any(map(_RADS.search, (name, *cells)))


def is_off_scale(name: str, number: float) -> bool:
    return is_rads(name) and number % 1 == 0 and number not in _RADS_GRADES


def is_code(number: float, low: float, high: float, *, repeated: bool = True) -> bool:
    """Tell whether a usual code lies too far from the values, which run from `low` to `high`, to be one."""
    if not _USUAL.fullmatch(f"{number:g}"):
        return False
    if number == -1:
        return low > 1
    if number == 9:
        # One woman may have had nine children, but not three where none has had six, seven or eight.
        return low >= 0 and high <= (5 if repeated else 2) and low % 1 == high % 1 == 0
    return number < 0 <= low or abs(number) > (3 if repeated else 5) * max(abs(low), abs(high))


def missing_codes(name: str, counts: Counter[str], read: Mapping[str, Measurement]) -> tuple[float, ...]:
    """Find a column's codes. `counts` has its cells, and `read` those that are numbers."""
    if len(counts) < 50 and is_rads(name, counts):
        grades = {cell: grade[0] for cell in counts if (grade := spelling.grade(spelling.key(cell)))}
        numbers = {cell: found.value for cell, found in read.items()} | grades
        off = [cell for cell, number in numbers.items() if number not in _RADS_GRADES]
        if 2 * sum(counts[cell] for cell in off) < counts.total() and not {0, 1} >= {*numbers.values()}:
            return tuple(sorted({float(numbers[cell]) for cell in off}))
    exact: Counter[float] = Counter()
    for cell, found in read.items():
        if not found.limit and not found.reads_either_way:
            exact[found.value] += counts[cell]
    suspects = {number for number in exact if _USUAL.fullmatch(f"{number:g}")}
    # What reads either way counts at its larger size, so that 999 beside 1.350 is a value.
    rest = [f.value * (1000 if f.reads_either_way else 1) for f in read.values() if f.value not in suspects]
    if not read or 2 * sum(counts[cell] for cell in read) < counts.total():
        return tuple(sorted(suspects - {9}))
    if len(set(rest)) < 2:
        return ()
    codes = []
    # From the smallest up, since one that proves a value widens the range.
    for number in sorted(suspects, key=abs):
        repeated = exact[number] > (2 if number == 9 else 1)
        is_small_scale = number != 9 or all(value % 1 == 0 for value in rest)
        if is_small_scale and is_code(number, min(rest), max(rest), repeated=repeated):
            codes.append(number)
        else:
            rest.append(number)
    return tuple(sorted(codes))
