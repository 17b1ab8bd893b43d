"""What a user saves for a study's model. It is kept in the home folder, tied to the weights that it fits."""

import json
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

from pydantic import TypeAdapter

from milcore.atomic import write_atomically
from milcore.errors import MilcoreError, explained, known_format, unless_damaged
from milcore.study import layout
from milcore.study.folder import Study


class Saved(Protocol):
    @property
    def build(self) -> str:
        """The weights whose risks it was made from, as `Manifest.build` names them."""

    @property
    def key(self) -> Hashable:
        """What it is for. A build has at most one for each key."""

    @property
    def title(self) -> str: ...

    @property
    def is_sound(self) -> bool: ...


T = TypeVar("T", bound=Saved)
Entry = dict[str, Any]


@dataclass(frozen=True)
class Listed(Generic[T]):
    usable: tuple[T, ...]
    """Made for the study's present weights."""
    outdated: tuple[T, ...]
    """Made for earlier builds of the study. They are listed, and never applied."""
    problems: tuple[str, ...]
    """A message for each file that cannot be read."""


@dataclass(frozen=True)
class Store(Generic[T]):
    """All that is saved of one kind, in a JSON file for each study."""

    name: str
    """Of the folder and of the list in each file, and what messages call them."""
    kind: type[T]
    format: int
    upgrade: Callable[[Entry, int, str], Entry] | None = None
    """Brings an entry up to date, given its format and the build that its file's name stands for."""

    def listed(self, study: Study) -> Listed[T]:
        """List a study's. It never raises, so that a damaged file cannot hide a raw risk."""
        usable: dict[Hashable, T] = {}
        outdated, problems = [], []
        for study_id in filing_ids(study):
            try:
                stored = self._read(study, study_id)
            except MilcoreError as error:
                problems.append(str(error))
                continue
            for saved in stored:
                if saved.build == study.manifest.build:
                    usable.setdefault(saved.key, saved)
                else:
                    outdated.append(saved)
        return Listed(tuple(usable.values()), tuple(outdated), tuple(problems))

    def save(self, study: Study, new: T) -> None:
        """Replace the one that the study lists for the same key and weights, or else add this.

        An external validation shares its source study's weights, so a new one is filed where both find it.
        """

        def is_replaced(old: T) -> bool:
            return (old.key, old.build) == (new.key, new.build)

        files = {study_id: self._read(study, study_id) for study_id in filing_ids(study)}
        holders = (study_id for study_id, stored in files.items() if any(map(is_replaced, stored)))
        study_id = next(holders, study.manifest.trained_on or study.manifest.id)
        others = [saved for saved in files[study_id] if not is_replaced(saved)]
        self._write(study_id, [*others, new])

    def forget(self, study: Study, saved: T) -> None:
        for study_id in filing_ids(study):
            try:
                stored = self._read(study, study_id)
            except MilcoreError:
                continue  # It was never listed from there.
            if saved in stored:
                stored.remove(saved)
                self._write(study_id, stored)

    def dump(self, entries: Sequence[T]) -> bytes:
        document = {"format": self.format, self.name: self._adapter.dump_python(list(entries), mode="json")}
        return json.dumps(document, indent=1).encode()

    def load(self, data: bytes, place: str, *, build: str = "") -> list[T]:
        """Read a file, which `place` names in messages. `build` is for `upgrade`."""
        with unless_damaged(self._damaged(place)):
            document = known_format(data, self.format, place)
            entries, version = document[self.name], document["format"]
            if version < self.format and self.upgrade:
                entries = [self.upgrade(entry, version, build) for entry in entries]
            loaded = self._adapter.validate_python(entries)
        if not all(saved.is_sound for saved in loaded):
            raise MilcoreError(self._damaged(place))
        return loaded

    @cached_property
    def _adapter(self) -> TypeAdapter[list[T]]:
        return TypeAdapter(list[self.kind])  # type: ignore[name-defined]

    def _read(self, study: Study, study_id: str) -> list[T]:
        path, manifest = self._path(study_id), study.manifest
        if not path.is_file():
            return []
        with unless_damaged(self._damaged(path)):
            data = path.read_bytes()
        # A study's id once named its weights too, and an external validation had its source's.
        build = manifest.trained_on if manifest.trained_on and study_id == manifest.id else study_id
        return self.load(data, str(path), build=build)

    def _write(self, study_id: str, entries: Sequence[T]) -> None:
        if entries:
            write_atomically(self._path(study_id), self.dump(entries))
        else:
            with explained(f"Could not remove {self._path(study_id)}"):
                self._path(study_id).unlink(missing_ok=True)

    def _path(self, study_id: str) -> Path:
        return layout.filed_under(self.name, study_id)

    def _damaged(self, place: object) -> str:
        return f"The saved {self.name} in {place} are damaged. Restore the file, or delete it and save again."


def filing_ids(study: Study) -> list[str]:
    """List the ids that a study finds them under. An external validation's own come before its source's."""
    return list(dict.fromkeys(filter(None, (*study.manifest.ids, study.manifest.trained_on))))
