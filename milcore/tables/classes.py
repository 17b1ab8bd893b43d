"""A list of classes as users write it: `normal,benign=cyst+fibroma,"carcinoma, ductal"`."""

import re
from collections.abc import Iterable, Mapping
from typing import Annotated

from pydantic import BeforeValidator

_QUOTED = r'"(?:[^"]|"")*"'
_WHOLE = rf"\s*{_QUOTED}|\([^()]*\)"
_ENTRY = re.compile(rf"(?:{_WHOLE}|[^,])+")
# The `=` of `grade>=2` and the last `+` of `HER2+` are part of the label.
_NAMED = re.compile(rf"((?:{_WHOLE}|[<>]=|[^=])++)=(.*)", re.DOTALL)
_LABEL = re.compile(rf"(?:{_WHOLE}|\+(?=\+|$)|[^+])+")


def read_class(entry: str) -> tuple[str, list[str]]:
    """Split `NAME=A+B` into the name and the labels. A label by itself has a blank name.

    `NAME=` is a class that no row of the table has.
    """
    if named := _NAMED.fullmatch(entry):
        return _unquoted(named[1]), split_labels(named[2])
    return "", [_unquoted(entry)]


def split_labels(text: str) -> list[str]:
    return [_unquoted(label) for label in _LABEL.findall(text) if label.strip()]


def write_class(name: str, labels: Iterable[str]) -> str:
    labels = list(labels)
    grouped = "+".join(map(_quoted, labels))
    return grouped if labels == [name] else f"{_quoted(name)}={grouped}"


def _quoted(text: str) -> str:
    is_plain = not re.search(r'[,+="()]|[<>]$', text)
    return text if is_plain else '"' + text.replace('"', '""') + '"'


def _unquoted(text: str) -> str:
    text = text.strip()
    return text[1:-1].replace('""', '"') if re.fullmatch(_QUOTED, text) else text


def _entries(value: object) -> object:
    if isinstance(value, Mapping):
        return [
            write_class(str(name), map(str, labels if isinstance(labels, list | tuple) else [labels]))
            for name, labels in value.items()
        ]
    if isinstance(value, str):
        return [entry.strip() for entry in _ENTRY.findall(value) if entry.strip()]
    return () if value is None else value


Classes = Annotated[tuple[str, ...], BeforeValidator(_entries)]
"""An entry for each class, in order. It is given as one text, as a list, or as the labels by class."""
