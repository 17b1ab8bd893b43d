"""What names and labels tell: whether a file is clutter, the angle of a radial scan, left or right."""

import re
from typing import Literal

_NUMBER = r"(\d{1,3}(?:\.\d+)?)"
_ANGLE = re.compile(
    rf"(?<![\d.]){_NUMBER}[ _-]?(?:°|deg(?:rees?)?(?![a-z\d]))"
    rf"|(?<![a-z])(?:angle|meridian|deg)[ _=-]?{_NUMBER}(?!\d)"
)

Side = Literal["left", "right"]

WORDS: dict[str, Side] = {
    **dict.fromkeys(("r", "rt", "re", "right", "od"), "right"),
    **dict.fromkeys(("l", "lt", "le", "left", "os"), "left"),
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
