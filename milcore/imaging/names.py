"""What names and labels tell: whether a file is clutter, a radial scan's angle, the side, a moved file."""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import PurePosixPath
from typing import Literal

_NUMBER = r"(\d{1,3}(?:\.\d+)?)"
_ANGLE = re.compile(
    rf"(?<![\d.]){_NUMBER}[ _-]?(?:°|deg(?:rees?)?(?![a-z\d]))"
    rf"|(?<![a-z])(?:angle|meridian|deg)[ _=-]?{_NUMBER}(?!\d)"
)

Side = Literal["left", "right"]

WORDS: dict[str, Side] = {
    **dict.fromkeys(("r", "rt", "re", "right", "od"), "right"),
    **dict.fromkeys(("l", "lt", "le", "left", "os", "oi", "og", "oe"), "left"),
}


def is_clutter(name: str) -> bool:
    """Tell whether macOS or Windows left this file, rather than a scanner."""
    *folders, file = _parts(name)
    return "__macosx" in folders or file.startswith("._") or file in (".ds_store", "thumbs.db", "desktop.ini")


def angle_from_name(name: str) -> float | None:
    """Read the meridian in a name such as `eye_030deg.png`, `30°.png` or `angle-30.png`.

    A bare number is not taken for an angle: it is more often a counter.
    """
    found = [float(before or after) for before, after in _ANGLE.findall(_parts(name)[-1])]
    return found[0] % 180 if len(found) == 1 and found[0] <= 360 else None


def _parts(name: str) -> list[str]:
    return name.lower().replace("\\", "/").replace("!", "/").split("/")


def side_from_word(word: str) -> Side | None:
    """Read `OD`, `O.S.`, `R`, `left` or `Right eye` as a side. None for anything else, `OU` included."""
    return WORDS.get(re.sub(r"[\s._()-]|eye|side", "", word.lower()))


def match_moved(paths: Iterable[str], present: Iterable[str]) -> dict[str, str]:
    """Match by file stem, and by parent folders too where a stem alone could be another patient's."""
    wanted, found = _by_ending(paths), _by_ending(present)
    return {
        names[0]: found[ending][0]
        for ending, names in sorted(wanted.items(), key=lambda item: len(item[0]))
        if len(names) == 1 and len({_stem_parts(path) for path in found.get(ending, [])}) == 1
    }


def _stem_parts(path: str) -> tuple[str, ...]:
    file = PurePosixPath(path.casefold())
    # The last number of a file named after a DICOM UID is no extension.
    return (*file.parent.parts, file.name if file.suffix[1:].isdigit() else file.stem)


def _by_ending(paths: Iterable[str]) -> dict[tuple[str, ...], list[str]]:
    index = defaultdict(list)
    for path in paths:
        parts = _stem_parts(path)
        for start in range(len(parts)):
            index[parts[start:]].append(path)
    return index
