"""A file's path cut into words and numbers, a guess at what each means, and the pattern that follows."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, islice

from milcore.cohort.matching.patterns import Pattern, without_extension
from milcore.cohort.matching.sides import EYES, side_of
from milcore.errors import MilcoreError
from milcore.tables.cells import identity

_WORD = re.compile(r"\d+|[^\W\d_]+")
_MOST = 0.9
_FILES_READ = 2000


@dataclass(frozen=True)
class Part:
    text: str
    after: str
    """What sets it apart from the next part, such as `_`. It may be nothing."""
    level: int
    """0 in the file's own name, 1 in its folder's, and so on."""
    opening: str = ""
    """What its name opens on before any part, such as a bracket."""
    others: tuple[str, ...] = ()
    """What each file has in this place."""
    role: str = ""
    """The field of a pattern that it gives, if any."""

    @property
    def varies(self) -> bool:
        return len(set(map(str.casefold, self.others))) > 1


def propose_parts(files: Mapping[str, str]) -> list[Part]:
    """Cut up a typical one of `files`, which gives each path's patient, or a blank where that is unknown."""
    paths = list(islice(files, 0, None, len(files) // _FILES_READ + 1))
    parts = _typical(paths)
    roles = {
        place: role for place in range(len(parts)) if (role := _side(parts[place]) or _visit(parts, place))
    }
    patients = [files[path] for path in paths]
    patient = _known_patient(parts, patients) if any(patients) else _likely_patient(parts, roles)
    roles |= dict.fromkeys(patient, "patient")
    if patient:
        roles |= dict.fromkeys(_view(parts, max(roles) + 1), "view")
    return [replace(part, role=roles.get(place, "")) for place, part in enumerate(parts)]


def pattern_of(parts: Sequence[Part]) -> str:
    """Write the pattern in which each part has its role. Neighbours with one role are one field."""
    top = max((part.level for part in parts if part.role), default=-1)
    used: set[str] = set()
    return "/".join(
        _name_pattern([part for part in parts if part.level == level], used) for level in range(top, -1, -1)
    )


def propose_pattern(files: Mapping[str, str]) -> str | None:
    """Propose a pattern if the names say more than the patient. `files` are as for `propose_parts`."""
    parts = propose_parts(files)
    return pattern_of(parts) if is_sound(parts, files) else None


def is_sound(parts: Sequence[Part], files: Mapping[str, str]) -> bool:
    """Tell whether the parts give more than the patient, and find the right patient in most files."""
    try:
        pattern = Pattern.parse(pattern_of(parts))
    except MilcoreError:
        return False
    known = set(map(identity, files.values()))
    found = ((pattern.read(path, known).get("patient"), patient) for path, patient in files.items())
    right = sum(bool(read) and identity(patient) in ("", identity(read or "")) for read, patient in found)
    return len(pattern.fields) > 1 and right > _MOST * len(files)


def _cut(path: str) -> list[Part]:
    names = without_extension(path.replace("\\", "/")).split("/")
    return [
        Part(text, after, level, _WORD.split(name)[0])
        for level, name in zip(range(len(names) - 1, -1, -1), names, strict=True)
        for text, after in zip(_WORD.findall(name), _WORD.split(name)[1:], strict=True)
    ]


def _typical(paths: Sequence[str]) -> list[Part]:
    """Cut up a path of the commonest shape. Others are set beside it from the start of each name."""
    shapes = [_WORD.sub("x", path) for path in paths]
    if not paths:
        return []
    by_place = []
    for path in paths:
        names = groupby(_cut(path), lambda part: part.level)
        by_place.append({(level, n): part for level, name in names for n, part in enumerate(name)})
    columns = defaultdict(list)
    typical = by_place[shapes.index(Counter(shapes).most_common(1)[0][0])]
    for parts in by_place:
        for place in typical:
            columns[place].append(parts[place].text if place in parts else "")
    return [replace(part, others=tuple(columns[place])) for place, part in typical.items()]


def _side(part: Part) -> str:
    sides = Counter(map(side_of, part.others))
    # `L1` is the name of a view or a vertebra.
    is_initial = len(part.text) == 1 and not part.after and part.text.isalpha()
    if not (sides["left"] and sides["right"]) or sides[""] > (1 - _MOST) * len(part.others):
        return ""
    return "eye" if EYES & set(map(str.lower, part.others)) else "" if is_initial else "side"


def _visit(parts: Sequence[Part], place: int) -> str:
    announced = place and parts[place - 1].text.lower() == "visit" and parts[place].varies
    return "visit" if announced else ""


def _joined(parts: Sequence[Part]) -> list[str]:
    """Give what each file has in the places of some neighbouring parts."""
    gaps = [*(part.after for part in parts[:-1]), ""]
    files = zip(*(part.others for part in parts), strict=True)
    return ["".join(map(str.__add__, texts, gaps)) for texts in files]


def _known_patient(parts: Sequence[Part], patients: Sequence[str]) -> range:
    """Find the parts that spell the table's ids: in the file's name, else in the nearest folder's."""
    wanted = list(map(identity, patients))
    length = Counter(len(_WORD.findall(patient)) for patient in wanted).most_common(1)[0][0]
    for start in sorted(range(len(parts) - length + 1), key=lambda place: parts[place].level):
        found = map(identity, _joined(parts[start : start + length]))
        if sum(map(str.__eq__, found, wanted)) > _MOST * len(wanted):
            return range(start, start + length)
    return range(0)


def _likely_patient(parts: Sequence[Part], roles: Mapping[int, str]) -> range:
    """Take the word that comes before the side or visit, in its name or in the folder above."""
    end = next((place + 1 for place in range(min(roles, default=0) - 1, -1, -1) if parts[place].varies), 0)
    if not end:
        return range(0)
    # In `0007_2021_OD`, the patient comes first. In `OCT_P7_OD`, `OCT` is no part of the id.
    level = parts[end - 1].level
    start = next(place for place, part in enumerate(parts) if part.level == level and part.varies)
    end = next((place + 1 for place in range(start, end) if parts[place].after), end)
    while start and parts[start - 1].level == level and not parts[start - 1].after:
        start -= 1
    return range(start, end)


def _view(parts: Sequence[Part], start: int) -> range:
    """Take the rest of the name if it recurs between patients, unlike a date, and is more than a counter."""
    if start == len(parts) or parts[start - 1].level:
        return range(0)
    while start < len(parts) - 1 and parts[start].after and not parts[start].varies:
        start += 1
    views = _joined(parts[start:])
    recurs = 1 < len(set(views)) <= len(views) / 2
    return range(start, len(parts)) if recurs and not any(map(str.isdigit, views)) else range(0)


def _name_pattern(parts: Sequence[Part], used: set[str]) -> str:
    """Write the pattern of one file's or folder's name. A role that is among the `used` is passed over."""
    pieces: list[tuple[str, str]] = []
    for role, neighbours in groupby(parts, lambda part: part.role):
        run = list(neighbours)
        if role and role not in used:
            pieces.append((f"{{{role}}}", run[-1].after))
            used.add(role)
        else:
            pieces += [("*" if part.varies else part.text, part.after) for part in run]
    last = max((place for place, (text, _) in enumerate(pieces) if text[0] == "{"), default=-1)
    shown = [("", parts[0].opening), *pieces[: last + 1]] if last >= 0 else []
    written = "".join(text + re.sub("[{}]", "*", after) for text, after in shown)
    return re.sub(r"\*+", "*", written + "*" * (last < len(pieces) - 1 or not pieces))
