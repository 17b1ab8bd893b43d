"""A study's data dictionary: the one in its folder, under the edits that the home folder keeps by its id."""

from collections.abc import Iterable
from pathlib import Path

from milcore.atomic import write_atomically
from milcore.errors import explained
from milcore.study import layout
from milcore.study.manifest import Manifest
from milcore.tables.dictionary import Dictionary, Entry
from milcore.tables.names import matching


def dictionary_of(folder: Path, manifest: Manifest, columns: Iterable[str]) -> Dictionary:
    """An external validation follows its source's edits for the columns that the models use."""
    names = tuple(dict.fromkeys(columns))
    entries = dict(_read(folder / layout.DICTIONARY).entries)
    if manifest.trained_on:
        edits = _read(_path(manifest.trained_on)).entries
        entries |= {name: entry for name, entry in edits.items() if matching(name, manifest.recipe.columns)}
    for study_id in reversed(manifest.ids):
        entries |= _read(_path(study_id)).entries
    return Dictionary(entries=entries, columns=tuple(entries)).of(names)


def save_edits(manifest: Manifest, entries: dict[str, Entry]) -> None:
    path = _path(manifest.id)
    write_atomically(path, _read(path).replaced(entries).as_bytes())


def last_edited() -> tuple[int, ...]:
    """Return something that changes with every edit of any study's dictionary."""
    return tuple(sorted(path.stat().st_mtime_ns for path in _path("").parent.glob("[!.]*.json")))


def _read(path: Path) -> Dictionary:
    if not path.is_file():
        return Dictionary()
    with explained(f"Could not read {path}"):
        return Dictionary.from_bytes(path.read_bytes(), path)


def _path(study_id: str) -> Path:
    return layout.filed_under("dictionaries", study_id)
