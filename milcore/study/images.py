"""Finding a study's images, which it refers to but never holds."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path, PurePosixPath

from milcore import locations, simulate
from milcore.atomic import write_atomically
from milcore.errors import MilcoreError
from milcore.imaging import Frame, Source, read_frame
from milcore.study import layout
from milcore.study.folder import Study


class ImageLibrary:
    """The pixels behind `study.images`: generated for a simulated study, else read from its folder."""

    def __init__(self, study: Study, folder: Path | None = None) -> None:
        self.study = study
        self.folder = folder or _known_folder(study)

    def frame(self, row: int) -> Frame | None:
        """A row of `study.images`, or None if its file is not on this machine."""
        image = self.study.images.iloc[row]
        if simulation := self.study.manifest.simulation:
            return Frame(simulate.render(simulation, PurePosixPath(image["path"]).stem))
        path = self.locate(image["path"])
        return read_frame(Source.from_path(path), int(image["frame"])) if path else None

    def frames(self, bag: str) -> list[Frame | None]:
        rows = self.study.rows(bag)
        return [self.frame(row) for row in range(rows.start, rows.stop)]

    def locate(self, path: str) -> Path | None:
        if self.folder is None:
            return None
        return self.folder / path if (self.folder / path).is_file() else self._moved.get(path)

    @cached_property
    def _moved(self) -> dict[str, Path]:
        """Match by file stem, and by parent folders too where a stem alone could be another patient's."""
        assert self.folder is not None
        wanted = _by_ending(self.study.images["path"].unique())
        present = _by_ending(path.as_posix() for path in self.folder.rglob("*") if path.is_file())
        return {
            paths[0]: Path(present[ending][0])
            for ending, paths in sorted(wanted.items(), key=lambda item: len(item[0]))
            if len(paths) == 1 and len({_parts(path) for path in present.get(ending, [])}) == 1
        }


def point_at_images(study: Study, folder: Path) -> int:
    """Remember where a study's image files lie now, and return how many of them are there."""
    if not folder.is_dir():
        raise MilcoreError(f"{folder} is not a folder. Choose the folder that holds the scans.")
    library = ImageLibrary(study, folder.resolve())
    paths = study.images["path"].unique()
    found = sum(library.locate(path) is not None for path in paths)
    if not found:
        raise MilcoreError(
            f"None of the study's {len(paths):,} image files is in {folder}. Choose the folder that holds "
            f"files named like {PurePosixPath(paths[0]).stem}, in any format and any subfolder."
        )
    write_atomically(_link(study), str(library.folder).encode())
    return found


def _known_folder(study: Study) -> Path | None:
    for note in (_link(study), study.folder / layout.IMAGE_FOLDER):
        if note.is_file() and (folder := study.folder / note.read_text(encoding="utf-8").strip()).is_dir():
            return folder.resolve()
    return None


def _link(study: Study) -> Path:
    return locations.home() / "links" / "images" / f"{study.manifest.data_sha256[:16]}.txt"


def _parts(path: str) -> tuple[str, ...]:
    file = PurePosixPath(path.casefold())
    # The last number of a file named after a DICOM UID is no extension.
    return (*file.parent.parts, file.name if file.suffix[1:].isdigit() else file.stem)


def _by_ending(paths: Iterable[str]) -> dict[tuple[str, ...], list[str]]:
    index = defaultdict(list)
    for path in paths:
        parts = _parts(path)
        for start in range(len(parts)):
            index[parts[start:]].append(path)
    return index
