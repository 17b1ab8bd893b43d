"""What a file's name tells: whether it is clutter, and the angle of a radial scan."""

import re

_NUMBER = r"(\d{1,3}(?:\.\d+)?)"
_ANGLE = re.compile(
    rf"(?<![\d.]){_NUMBER}[ _-]?(?:°|deg(?:rees?)?(?![a-z\d]))"
    rf"|(?<![a-z])(?:angle|meridian|deg)[ _=-]?{_NUMBER}(?!\d)"
)


def is_clutter(name: str) -> bool:
    """Whether macOS or Windows left this file, rather than a scanner."""
    *folders, file = _parts(name)
    return "__macosx" in folders or file.startswith("._") or file in (".ds_store", "thumbs.db", "desktop.ini")


def angle_from_name(name: str) -> float | None:
    """The meridian in a name such as `eye_030deg.png`, `30°.png` or `angle-30.png`.

    A bare number is not taken for an angle: it is more often a counter.
    """
    found = [float(before or after) for before, after in _ANGLE.findall(_parts(name)[-1])]
    return found[0] % 180 if len(found) == 1 and found[0] <= 360 else None


def _parts(name: str) -> list[str]:
    return name.lower().replace("\\", "/").replace("!", "/").split("/")
