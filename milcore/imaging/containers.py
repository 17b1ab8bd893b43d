"""Folders and zips to the files inside them. A zip is unpacked in memory, one member at a time."""

import os
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from milcore.errors import MilcoreError
from milcore.imaging import archives, limits
from milcore.imaging.formats import eye_role
from milcore.imaging.names import is_clutter
from milcore.imaging.scan import Scan
from milcore.imaging.source import Source
from milcore.words import natural_key

LOCALISER = "A photograph or map that came with the OCT scans. Only the B-scans are used."


def expand(sources: Iterable[Source], *, max_files: int = limits.MAX_FILES) -> Iterator[Source | Scan]:
    """Every file among and inside the sources. One that is not to be read comes as a scan that says why.

    Give one export's files together: a photograph of an eye is a localiser only if B-scans came with it.
    """
    sources = list(sources)

    @cache
    def has_b_scans() -> bool:
        return any(
            isinstance(found, Source) and eye_role(found) == "b-scan" for found in _walk(sources, max_files)
        )

    for found in _walk(sources, max_files):
        if isinstance(found, Source) and eye_role(found) == "photograph" and has_b_scans():
            yield Scan.skipped(found.name, LOCALISER)
        else:
            yield found


def _walk(sources: list[Source], max_files: int) -> Iterator[Source | Scan]:
    budget = limits.Budget(max_files)
    # Everything is listed before anything is read, so that too large an upload is refused at once, and whole.
    listed: list[Source | Scan] = []
    for source in sources:
        is_folder = source.path is not None and os.path.isdir(source.path)  # noqa: PTH112 (never raises)
        try:
            for found in _list_folder(source, ancestors=()) if is_folder else [source]:
                budget.spend(files=1)
                listed.append(found)
        except MilcoreError as error:
            yield Scan.failed(source.name, str(error))
            return
    for found in listed:
        yield from _open(found, budget, depth=0) if isinstance(found, Source) else [found]


def _list_folder(folder: Source, *, ancestors: tuple[Path, ...]) -> Iterator[Source | Scan]:
    assert folder.path is not None
    real = folder.path.resolve()
    if real in ancestors:
        yield Scan.skipped(folder.name, "A link back to a folder above it.")
        return
    try:
        entries = sorted(os.scandir(folder.path), key=lambda entry: (natural_key(entry.name), entry.name))
    except OSError:
        yield Scan.failed(folder.name, "The folder cannot be opened. Check that you are allowed to read it.")
        return
    if not entries and not ancestors:
        yield Scan.skipped(folder.name, "The folder is empty.")
    for entry in entries:
        child = Source.from_path(entry.path, name=f"{folder.name}/{entry.name}")
        if os.path.isdir(entry):  # noqa: PTH112
            yield from _list_folder(child, ancestors=(*ancestors, real))
        else:
            yield child


def _open(source: Source, budget: limits.Budget, *, depth: int) -> Iterator[Source | Scan]:
    if is_clutter(source.name) or not archives.is_archive(source):
        yield source
        return
    try:
        limits.check_zip_depth(depth + 1)
        with archives.open_archive(source, budget) as archive:
            members = archives.members(archive)
            if not members:
                yield Scan.skipped(source.name, "The zip is empty.")
            for path, member in members:
                name = f"{source.name}!{path}"
                try:
                    inner = Source.from_bytes(name, archives.read_member(archive, member))
                except MilcoreError as error:
                    yield Scan.failed(name, str(error))
                else:
                    yield from _open(inner, budget, depth=depth + 1)
    except MilcoreError as error:
        yield Scan.failed(source.name, str(error))
