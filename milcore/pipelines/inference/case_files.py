"""The files of a new case, out of their folders and zips, with the records of any saved cases among them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import count
from typing import Self

from milcore.errors import MilcoreError
from milcore.imaging import Scan, Source
from milcore.imaging.bags import BagFile, given_files
from milcore.imaging.bags.from_files import Offered
from milcore.pipelines.inference.saved import RECORD, REPORT, SavedCase, read_record
from milcore.study import Study
from milcore.study.recalibrations import RAW, Choice, choose_recalibration


@dataclass(frozen=True)
class CaseFiles:
    files: tuple[Offered, ...] = ()
    records: tuple[SavedCase, ...] = ()

    @classmethod
    def of(cls, sources: Iterable[Source]) -> Self:
        files: list[Offered] = []
        records = []
        for file in given_files(sources):
            if isinstance(file, Scan) or _last_part(file) not in (RECORD, REPORT):
                files.append(file)
            elif _last_part(file) == RECORD:
                try:
                    records.append(read_record(file.source))
                except MilcoreError as error:
                    files.append(Scan.failed(file.source.name, str(error)))
        return cls(tuple(files), _distinct(records))

    @property
    def names(self) -> list[str]:
        return [_name(file) for file in self.files]

    @property
    def values(self) -> dict[str, str]:
        """The clinical values that were saved with them."""
        return {name: value for record in self.records for name, value in record.values.items()}

    def recalibration(self, study: Study, asked: str | None) -> Choice:
        """Choose the recalibration. Unless asked, a case that these weights saved opens as it was saved."""
        own = (record.recalibration or RAW for record in self.records if record.is_from(study.manifest))
        return choose_recalibration(study, asked, next(own, None))

    def adding(self, sources: Iterable[Source]) -> Self:
        """Add files, but none that is there already. Another of the same name gets a number before it,
        so that a name stands for one file."""
        added, files = self.of(sources), {_name(file): file for file in self.files}
        for file in added.files:
            tries = (_renamed(file, f"{n}/{_name(file)}") if n > 1 else file for n in count(1))
            free = next(tried for tried in tries if files.get(_name(tried), tried) == tried)
            files[_name(free)] = free
        # The limits, and whether a photograph is an OCT localiser, depend on all the files together.
        together = self.of(file.source for file in files.values() if isinstance(file, BagFile))
        refused = (file for file in files.values() if isinstance(file, Scan))
        return type(self)((*together.files, *refused), _distinct([*self.records, *added.records]))

    def without(self, name: str) -> Self:
        """Remove a file. A saved case's record goes with the last of its images."""
        files = tuple(file for file in self.files if _name(file) != name)
        left = set(map(_last_part, files))
        gone = {_last_part(file) for file in self.files} - left
        listed = [(record, {image.file for image in record.images}) for record in self.records]
        return type(self)(files, tuple(record for record, own in listed if own & left or not own & gone))


def _name(file: Offered) -> str:
    return file.name if isinstance(file, Scan) else file.source.name


def _last_part(file: Offered) -> str:
    return re.split(r"[/\\!]", _name(file))[-1]


def _renamed(file: Offered, name: str) -> Offered:
    if isinstance(file, Scan):
        return replace(file, name=name)
    return replace(file, source=replace(file.source, name=name))


def _distinct(records: list[SavedCase]) -> tuple[SavedCase, ...]:
    return tuple(record for place, record in enumerate(records) if record not in records[:place])
