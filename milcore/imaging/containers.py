"""Folders and zips to the files inside them. A zip is unpacked in memory, one member at a time."""

import re
import zipfile
from collections.abc import Iterable, Iterator

from milcore.imaging.scan import Scan
from milcore.imaging.source import Source


def natural_key(name: str) -> list[tuple[str, int]]:
    """Sorts IM2 before IM10, whatever the case."""
    return [(text, int(digits or -1)) for text, digits in re.findall(r"(\D*)(\d{0,18})", name.casefold())]


def is_clutter(name: str) -> bool:
    """Whether macOS or Windows left this file, rather than a scanner."""
    *folders, file = re.split(r"[/\\!]", name.lower())
    return "__macosx" in folders or file.startswith("._") or file in (".ds_store", "thumbs.db", "desktop.ini")


def expand(sources: Iterable[Source]) -> Iterator[Source | Scan]:
    """Every file among and inside the sources. One that cannot be reached comes as a scan that says why."""
    for source in sources:
        if source.path and source.path.is_dir():
            names = [p.relative_to(source.path).as_posix() for p in source.path.rglob("*") if p.is_file()]
            names.sort(key=natural_key)
            yield from expand(Source.from_path(source.path / n, name=f"{source.name}/{n}") for n in names)
        elif source.name.lower().endswith(".zip"):
            with source.open() as stream, zipfile.ZipFile(stream) as archive:
                for name in sorted(archive.namelist(), key=natural_key):
                    if not name.endswith("/"):
                        yield Source.from_bytes(f"{source.name}!{name}", archive.read(name))
        else:
            yield source
