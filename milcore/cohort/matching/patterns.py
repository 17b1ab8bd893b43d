"""A user's description of how files are named, such as `patient_{patient}_{view}`."""

import posixpath
import re
import unicodedata
from collections.abc import Collection, Container, Iterable
from dataclasses import dataclass

import pandas as pd

from milcore.errors import MilcoreError
from milcore.imaging.formats import IMAGE_SUFFIXES
from milcore.imaging.names import WORDS
from milcore.tables.cells import identity

EXAMPLE = "patient_{patient}_{view}"
_MAX_FIELDS = 8
_NOT_WITHIN_A_NUMBER = r"(?!(?<=\d)\d)"
_SIDE_FIELDS = ("eye", "side")
_SIDE = rf"(?<![^\W\d_])(?:{'|'.join(WORDS)})(?![^\W\d_])"


@dataclass(frozen=True)
class Pattern:
    """`{name}` is a field, `*` is anything, and `/` reaches into folders. Case and extension are free."""

    text: str
    fields: tuple[str, ...]
    expressions: tuple[tuple[re.Pattern[str], ...], ...]
    """First those that want a word for a side as the eye or side, if there is such a field; then the others.

    Of each kind, one takes the shortest patient that fits, and one the longest.
    """

    @classmethod
    def parse(cls, text: str) -> "Pattern":
        pieces = re.split(r"(\{[^{}]*\}|\*+)", without_extension(text.strip().replace("\\", "/")))
        literals, gaps = pieces[::2], [gap.strip("{}* ").lower() for gap in pieces[1::2]]
        fields = tuple(filter(None, gaps))
        faults = {
            "has a brace that is not paired": any(set(literal) & set("{}") for literal in literals),
            "does not say where the {patient} is": "patient" not in fields,
            "has a field twice; write * for the repeat": len(set(fields)) < len(fields),
            "has a field whose name is not a plain word": not all(map(str.isidentifier, fields)),
            "runs too many fields together": literals[1:-1].count("") > 2,
            f"has more than {_MAX_FIELDS} fields and stars": len(gaps) > _MAX_FIELDS,
        }
        if fault := next((fault for fault, applies in faults.items() if applies), None):
            raise MilcoreError(f"The pattern '{text}' {fault}. Write it like {EXAMPLE}.")
        kinds = (True, False) if set(fields) & set(_SIDE_FIELDS) else (False,)
        expressions = tuple(
            tuple(_expression(literals, gaps, patient, sided=sided) for patient in ("+?", "+"))
            for sided in kinds
        )
        return cls(text, fields, expressions)

    def read(self, path: str, patients: Container[str] = ()) -> dict[str, str]:
        """The fields of a path, or none if it does not fit.

        `P_01_L1` can be cut in two ways. `patients`, each in the form of `identity`, tell which is meant.
        """
        name = without_extension(path.replace("\\", "/"))
        for expressions in self.expressions:
            if readings := [found.groupdict() for regex in expressions if (found := regex.search(name))]:
                known = [fields for fields in readings if identity(fields["patient"]) in patients]
                return known[-1] if known else readings[0]
        return {}


def preview_pattern(text: str, paths: Iterable[str], patients: Collection[str] = ()) -> pd.DataFrame:
    """A row for each path: `file`, a column for each field, and `result`, which is blank if all is well."""
    pattern = Pattern.parse(text)
    known = set(map(identity, patients))
    rows = []
    for path in paths:
        fields = pattern.read(path, known)
        unknown = fields and known and identity(fields["patient"]) not in known
        result = "Not in the table" if unknown else "" if fields else "Does not fit the pattern"
        rows.append([path, *(fields.get(name, "") for name in pattern.fields), result])
    return pd.DataFrame(rows, columns=["file", *pattern.fields, "result"], dtype=str)


def without_extension(name: str) -> str:
    start, suffix = posixpath.splitext(unicodedata.normalize("NFC", name))
    return start if suffix.lower() in IMAGE_SUFFIXES or suffix == ".*" else start + suffix


def _expression(literals: list[str], gaps: list[str], patient_length: str, *, sided: bool) -> re.Pattern[str]:
    parts = ["(?:^|/)", re.escape(literals[0])]
    for place, (name, literal) in enumerate(zip(gaps, literals[1:], strict=True), start=1):
        is_side = sided and name in _SIDE_FIELDS
        text = _SIDE if is_side else f"[^/]{patient_length if name == 'patient' else '+?'}"
        parts.append(f"(?P<{name}>{text})" if name else "[^/]*?")
        if is_side and not any(gaps[place:]) and not "".join(literals[place:]).strip(" _.-"):
            parts.append("[^/]*")  # An eye's first file often lacks the counter that its others have.
            break
        parts += ["" if literal else _NOT_WITHIN_A_NUMBER, re.escape(literal)]
    return re.compile("".join(parts) + "$", re.IGNORECASE)
