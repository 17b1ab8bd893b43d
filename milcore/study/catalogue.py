"""Finding studies by name: the shipped ones, those in the home folder, and those trained elsewhere."""

import hashlib
import re
from collections.abc import Iterable
from os import PathLike
from pathlib import Path

from milcore import locations
from milcore.atomic import write_atomically
from milcore.errors import MilcoreError, explained
from milcore.study import layout
from milcore.study.folder import Study

DEMO = "simulated-ovarian"
"""Listed first, because its images need no download."""
LONGEST_NAME = 60


def list_studies() -> dict[str, Path]:
    """List the folders by a unique name. None is opened, so a damaged one cannot hide the others."""
    shipped = sorted(_studies_in(locations.shipped_studies()), key=lambda folder: folder.name != DEMO)
    found: dict[str, Path] = {}
    for folder in dict.fromkeys([*shipped, *_studies_in(locations.user_studies()), *_remembered()]):
        if (folder / layout.MANIFEST).is_file():
            name = folder.name if folder.name not in found else f"{folder.name}-{_key(folder)[:4]}"
            found[name] = folder
    return found


def missing_studies() -> list[Path]:
    """List the remembered folders that hold no study now, as on a drive that is not connected."""
    return [folder for folder in _remembered() if not (folder / layout.MANIFEST).is_file()]


def sound_studies() -> list[Study]:
    return open_all()[0]


def studies_with_cases() -> tuple[list[Study], list[str]]:
    """Do as `open_all` does, without the studies that hold a model only."""
    studies, problems = open_all()
    return [study for study in studies if not study.manifest.model_only], problems


def open_all() -> tuple[list[Study], list[str]]:
    """Open every study, and say what is wrong with any that cannot be opened."""
    studies, problems = [], []
    for name, folder in list_studies().items():
        try:
            studies.append(Study(folder, name))
        except MilcoreError as error:
            problems.append(str(error))
    return studies, problems


def source_of(model: Study, among: Iterable[Study] | None = None) -> Study | None:
    """Find the study that trained these very weights, if it is here. One with its cohort comes first."""
    build, studies = model.manifest.build, sound_studies() if among is None else among
    sources = [study for study in studies if study.manifest.build == build and not study.manifest.trained_on]
    return min(sources, key=lambda study: study.manifest.model_only, default=None)


def open_study(study: Study | str | PathLike[str]) -> Study:
    """Open a saved study.

    Args:
        study: Its folder, or a name that the app lists, such as `breast-ultrasound`. An open one is kept.
    """
    if isinstance(study, Study):
        return study
    if (Path(study) / layout.MANIFEST).is_file():
        return Study(Path(study).resolve())
    known = list_studies()
    if str(study) in known:
        return Study(known[str(study)], str(study))
    problem = f"it holds no {layout.MANIFEST}" if Path(study).is_dir() else "there is no such folder"
    raise MilcoreError(
        f"'{study}' is not a study: {problem}. Give a folder that `milcore train` wrote, "
        f"or one of: {', '.join(known)}."
    )


def remember_study(folder: Path) -> None:
    """Have the app offer a study that lies outside the home folder."""
    folder = folder.resolve()
    write_atomically(_link(folder), str(folder).encode())


def forget_study(folder: Path) -> None:
    """Undo `remember_study`. The folder stays."""
    with explained(f"Could not remove {_link(folder)}"):
        _link(folder).unlink(missing_ok=True)


def is_shipped(folder: Path) -> bool:
    return folder.parent == locations.shipped_studies()


def is_in_home(folder: Path) -> bool:
    return folder.parent == locations.user_studies()


def as_name(text: str) -> str:
    """Make a study's name of any text: `St-Olavs-Hospital` from `St. Olavs Hospital`."""
    return "-".join(re.findall(r"[^\W_][\w-]*", text))[:LONGEST_NAME]


def check_name(name: str, parent: Path | None = None) -> Path:
    """Refuse a name that is not free, and return the new study's folder, by default in the home folder."""
    if not name or name != as_name(name):
        raise MilcoreError(
            f"Name the study with up to {LONGEST_NAME} letters, digits and hyphens, such as ovarian-2025."
        )
    folder = (parent or locations.user_studies()) / name
    # Windows and macOS do not tell names apart by their case.
    if name.casefold() in map(str.casefold, list_studies()):
        raise MilcoreError(f"There is already a study named '{name}'. Choose another name.")
    if folder.is_file() or any(folder.glob("*")):
        raise MilcoreError(f"{folder} is in the way, and is no study. Move it, or choose another name.")
    return folder


def _studies_in(parent: Path) -> list[Path]:
    return sorted(path for path in parent.glob("*") if not path.name.startswith("."))


def _remembered() -> list[Path]:
    links = sorted(_links().glob("*.txt"), key=lambda link: link.stat().st_mtime)
    return [Path(link.read_text(encoding="utf-8")) for link in links]


def _links() -> Path:
    return locations.home() / "links" / "studies"


def _link(folder: Path) -> Path:
    return _links() / f"{_key(folder)}.txt"


def _key(folder: Path) -> str:
    return hashlib.sha256(str(folder).encode()).hexdigest()[:16]
