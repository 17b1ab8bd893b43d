"""A user's description of how files are named, such as `patient_{patient}_{view}`."""

import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Mapping
from dataclasses import dataclass

import pandas as pd

from milcore.errors import MilcoreError
from milcore.imaging.formats import IMAGE_SUFFIXES
from milcore.tables.cells import identity

EXAMPLE = "patient_{patient}_{view}"
_MAX_FIELDS = 6
_NOT_WITHIN_A_NUMBER = r"(?!(?<=\d)\d)"


@dataclass(frozen=True)
class Pattern:
    """`{name}` is a field, `*` is anything, and `/` reaches into folders. Case and extension are free."""

    text: str
    fields: tuple[str, ...]
    expressions: tuple[re.Pattern[str], ...]
    """With the shortest patient that fits, then with the longest."""

    @classmethod
    def parse(cls, text: str) -> "Pattern":
        pieces = re.split(r"(\{[^{}]*\}|\*+)", _without_extension(text.strip().replace("\\", "/")))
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
        return cls(text, fields, tuple(_expression(literals, gaps, patient) for patient in ("+?", "+")))

    def read(self, path: str, patients: Container[str] = ()) -> dict[str, str]:
        """The fields of a path, or none if it does not fit.

        `P_01_L1` can be cut in two ways. `patients`, each in the form of `identity`, tell which is meant.
        """
        name = _without_extension(path.replace("\\", "/"))
        readings = [found.groupdict() for regex in self.expressions if (found := regex.search(name))]
        known = [fields for fields in readings if identity(fields["patient"]) in patients]
        return known[-1] if known else next(iter(readings), {})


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


def propose_pattern(files: Mapping[str, str]) -> str | None:
    """A pattern that fits most of `files`, which gives each path's patient, if their names hold a view.

    A view recurs between patients, unlike a date or a file's own number, and is more than a counter.
    """
    rests = defaultdict(list)
    for path, patient in files.items():
        name = _without_extension(posixpath.basename(path))
        if found := re.fullmatch(rf"([^\d{{}}*]*?)0*{re.escape(patient)}([ _.-]+)(.+)", name, re.IGNORECASE):
            rests[f"{found[1]}{{patient}}{found[2]}{{view}}"].append(found[3])
    text, views = max(rests.items(), key=lambda item: len(item[1]), default=("", []))
    are_views = len(set(views)) <= len(views) / 2 and not any(map(str.isdigit, views))
    return text if len(views) > 0.9 * len(files) and are_views else None


def _without_extension(name: str) -> str:
    start, suffix = posixpath.splitext(unicodedata.normalize("NFC", name))
    return start if suffix.lower() in IMAGE_SUFFIXES or suffix == ".*" else start + suffix


def _expression(literals: list[str], gaps: list[str], patient_length: str) -> re.Pattern[str]:
    parts = ["(?:^|/)", re.escape(literals[0])]
    for name, literal in zip(gaps, literals[1:], strict=True):
        length = patient_length if name == "patient" else "+?"
        gap = f"(?P<{name}>[^/]{length})" if name else "[^/]*?"
        parts += [gap, "" if literal else _NOT_WITHIN_A_NUMBER, re.escape(literal)]
    return re.compile("".join(parts) + "$", re.IGNORECASE)
