"""How people type categories and "not known": words, grades, bands, and codes such as -99."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache

from milcore.tables.cells import fold, is_missing
from milcore.tables.numbers import Measurement, measurement, unit_key

Rank = tuple[float, float | str]

# "None" is not here: it is a finding, as in "ascites: none".
_NOT_KNOWN = re.compile(
    r"(not|un|no) ?(available|applicable|known|recorded|reported|done|measured|assessed|stated|data|asked"
    r"|information|answer(ed)?|specified|documented|performed|tested|evaluated)"
    r"|asked but unknown|do(n'?t| not) know|refused|pending|missing|unbekannt|onbekend|inconnu"
    r"|unk|nask|asku|navu?|n[./]?[dk]\.?|k\.? ?a\.?|n\.a|-+|\?+|##user_missing_\d+##"
)
_CODED = re.compile(r"(-?\d+(?:\.\d+)?)(?: ?[=:] ?|[.)] | [-–] )([^\W\d].*)|(-?\d+(?:\.\d+)?) = (.+)")
_ROMAN = {"i": 1, "ii": 2, "iii": 3, "iv": 4, "v": 5, "vi": 6}
# `Scanner 2` and `Site 3` are numbered, but not ranked.
_SCALE = r"\D*rads|\D*grade|\D*stage|figo|class|category|score|ecog|asa|nyha|tr|lr|[cp]?[tn]|g"
_GRADE = re.compile(rf"(?:({_SCALE})[ -]?)?(\d{{1,2}}|iv|vi?|i{{1,3}}) ?([a-d]\d?)?")
_RANGE = re.compile(r"(\d[\d.,]*) ?[a-z%]* ?(?:-|–|to) ?<?(.+)")
_LIMITS_IN_WORDS = (
    (r"(?:under|below|less than) (.*)", r"<\1"),
    (r"(?:over|above|more than) (.*)", r">\1"),
    (r"(.*) (?:or|and) (?:more|over|above|older)", r">=\1"),
)
_NOTHING = "none|no|absent|never|negative|neg|-"
# Each runs from low to high. The first that has all of a column's words is its scale.
_DEGREES = (
    ("very low", "low|decreased|reduced|small", "normal", "high|elevated|raised|increased|large",
     "very high"),
    (f"{_NOTHING}|normal", "minimal|trace|very low", "mild|low|small|slight|weak|former",
     "moderate|intermediate|medium", "severe|high|large|marked|strong|current", "very high|very severe"),
    (_NOTHING, "+/-|+-|±|(+)|trace", "+", "++", "+++", "++++"),
)  # fmt: skip
_STEPS = [{word: step for step, words in enumerate(scale) for word in words.split("|")} for scale in _DEGREES]
_SYNONYMS = (
    {
        "no": ("n", "false", "0", "absent", "unchecked", "nein", "non", "nee"),
        "yes": ("y", "true", "1", "present", "checked", "ja", "oui"),
    },
    {"negative": ("neg",), "positive": ("pos",)},
    {"female": ("f", "w", "woman"), "male": ("m", "man")},
)
_FAMILIES = [{word: usual for usual, words in pair.items() for word in (usual, *words)} for pair in _SYNONYMS]
_USUAL = re.compile(r"-(1|9|9+[5-9]|88+|77+)|9|99|99+[7-9]|99+\.9+|888+|777+")
_RADS = re.compile(
    r"^(?!mean\().*(?<![a-z])(bi|o|ti|pi|lung|gi)[-_ ]?rads(?![a-z])(?!.*(point|pts|total|sum))", re.I
)
_RADS_GRADES = range(1, 7)
"""0 is an incomplete examination."""


@lru_cache(maxsize=2**16)
def not_known(cell: str) -> bool:
    """Tell whether the cell says "no value", as `n/a`, `Not asked (NASK)` and `9 = unknown` do."""
    text = fold(code_and_label(cell)[1])
    return is_missing(text) or _NOT_KNOWN.fullmatch(re.sub(r"(?<=\w) \(\w+\)$", "", text)) is not None


def code_and_label(cell: str) -> tuple[str, str]:
    """Split `2 = Minimal flow`. Any other cell is its own code and its own label."""
    found = _CODED.fullmatch(cell)
    return (found[1] or found[3], found[2] or found[4]) if found else (cell, cell)


@lru_cache(maxsize=2**16)
def key(cell: str) -> str:
    """Return the form in which `4A`, `4 a` and `4a.` compare equal, as do `2` and `2.0`."""
    text = re.sub(r"^(\d+)[.,]0+$", r"\1", fold(cell).rstrip("."))
    return re.sub(r"(?<=\d) (?=[a-d]$)", "", text)


def synonyms(keys: Collection[str]) -> dict[str, str]:
    """Map each spelling to the usual word, if all of these are words for one pair such as yes and no."""
    return next((family for family in _FAMILIES if family.keys() >= set(keys)), {})


def grade(text: str) -> tuple[int, str] | None:
    """Read `bi-rads 4a` as (4, "a"), and `iiic` as (3, "c")."""
    found = _GRADE.fullmatch(code_and_label(text)[0])
    return (_ROMAN.get(found[2]) or int(found[2]), found[3] or "") if found else None


def ranks(keys: Collection[str]) -> dict[str, Rank]:
    """Place the keys on the one scale that they evidently share, if any. Spellings of one level tie."""
    return _degrees(keys) or _grades(keys) or _bands(keys)


def _degrees(keys: Collection[str]) -> dict[str, Rank]:
    # In "no flow" and "minimal flow", the last word only names what is graded.
    nouns = {text.rpartition(" ")[2] for text in keys}
    words = {text: text.rpartition(" ")[0] if len(nouns) == 1 < len(keys) else text for text in keys}
    for steps in _STEPS:
        if steps.keys() >= set(words.values()):
            return {text: (steps[word], 0) for text, word in words.items()}
    return {}


def _grades(keys: Collection[str]) -> dict[str, Rank]:
    grades: dict[str, Rank] = {text: rank for text in keys if (rank := grade(text))}
    scales = {re.sub(r"\W", "", found[1]) for text in keys if (found := _GRADE.fullmatch(text)) and found[1]}
    return grades if len(grades) == len(keys) and len(scales) <= 1 else {}


def _bands(keys: Collection[str]) -> dict[str, Rank]:
    """Rank the likes of `none`, `<2,5`, `2,5-5`, `6` and `over 10 cm` by their two ends."""
    bands: dict[str, Rank] = {}
    units = set()
    for text in keys:
        if text in _NOTHING.split("|"):
            bands[text] = -math.inf, -math.inf
            continue
        typed = code_and_label(text)[0]
        for words, signs in _LIMITS_IN_WORDS:
            typed = re.sub(f"^{words}$", signs, typed)
        ends = found.groups() if (found := _RANGE.fullmatch(typed)) else (typed, typed)
        low, high = (measurement(end, "," if "," in end else ".") for end in ends)
        if not (low and high):
            return {}
        units.add(unit_key(high.unit))
        bands[text] = (
            -math.inf if low.limit in ("<", "≤") else low.value,
            math.inf if high.limit in (">", "≥") else high.value,
        )
    return bands if len(units - {""}) <= 1 else {}


def is_rads(name: str, cells: Iterable[str] = ()) -> bool:
    """Tell whether the heading or a cell names BI-RADS or one of its kin."""
    return any(map(_RADS.search, (name, *cells)))


def is_off_scale(name: str, number: float) -> bool:
    return is_rads(name) and number % 1 == 0 and number not in _RADS_GRADES


@lru_cache(maxsize=2**16)
def is_usual_code(number: float | str) -> bool:
    return _USUAL.fullmatch(f"{float(number):g}") is not None


def is_code(number: float, low: float, high: float, *, repeated: bool = True) -> bool:
    """Tell whether a usual code lies too far from the values, which run from `low` to `high`, to be one."""
    if not is_usual_code(number):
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
        grades = {cell: rank[0] for cell in counts if (rank := grade(key(cell)))}
        numbers = {cell: found.value for cell, found in read.items()} | grades
        off = [cell for cell, number in numbers.items() if number not in _RADS_GRADES]
        if 2 * sum(counts[cell] for cell in off) < counts.total() and not {0, 1} >= {*numbers.values()}:
            return tuple(sorted({float(numbers[cell]) for cell in off}))
    exact: Counter[float] = Counter()
    for cell, found in read.items():
        if not found.limit and not found.reads_either_way:
            exact[found.value] += counts[cell]
    suspects = set(filter(is_usual_code, exact))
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
