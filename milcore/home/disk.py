"""What the parts of the home folder take on disk, and removing them."""

from dataclasses import dataclass
from pathlib import Path

from milcore import locations
from milcore.atomic import remove_folder
from milcore.errors import MilcoreError
from milcore.pipelines.jobs import list_jobs

CACHE = "cache"
_PARTS = {
    "studies": ("Studies", "Models and results, and unfinished training"),
    "scans": ("Uploaded scans", "Zips, unpacked and unchanged"),
    CACHE: ("Cache", "Image features, which make a second training quick"),
    "encoders": ("Encoders", "Weights that you supplied, or that came with a study"),
    "jobs": ("Jobs", "The table and the log of each job that is listed"),
}
_THE_REST = ("Reviews and the rest", "Reviews, reader studies, recalibrations and links")


@dataclass(frozen=True)
class HomePart:
    title: str
    holds: str
    size: int
    """In bytes."""


def home_parts() -> list[HomePart]:
    home = locations.home()
    rest = sum(size_on_disk(path) for path in home.glob("*") if path.name not in _PARTS)
    parts = [HomePart(*described, size_on_disk(home / name)) for name, described in _PARTS.items()]
    return [*parts, HomePart(*_THE_REST, rest)]


def size_on_disk(path: Path) -> int:
    return sum(map(_file_size, [path, *path.rglob("*")]))


def clear_cache() -> None:
    if running := [job.name for job in list_jobs() if job.status().active]:
        raise MilcoreError(f"The job '{running[0]}' uses the cache. Wait for it to end, or cancel it.")
    remove_folder(locations.home() / CACHE)


def _file_size(path: Path) -> int:
    try:
        return path.lstat().st_size if path.is_file() else 0
    except OSError:  # A running job removes files as it goes.
        return 0
