"""Puts a rebuilt study in the place of a shipped one: `python -m milcore.study.shipping BUILT SHIPPED`."""

import os
import shutil
import sys
from pathlib import Path

from milcore.atomic import whole_folder
from milcore.study import layout
from milcore.study.folder import Study
from milcore.study.images import ImageLibrary


def ship(built: Path, shipped: Path) -> None:
    """Users' reviews follow to the new build, provided that it has the same images in the same places."""
    new = Study(built)
    if shipped.is_dir() and _same_images(old := Study(shipped), new):
        new.manifest.model_copy(update={"earlier_ids": old.manifest.ids}).write(built)
    notes = (shipped.parent / "notes" / f"{shipped.name}.md").read_text(encoding="utf-8")
    (built / layout.CARD).write_text(f"{new.card}\n{notes}", encoding="utf-8")
    _make_paths_relative(new)
    (built / layout.IMAGE_FOLDER).unlink()
    with whole_folder(shipped, replace=True) as draft:
        shutil.copytree(built, draft, dirs_exist_ok=True)
        shutil.copymode(shipped.parent, draft)  # Unlike a user's study, it is there for every account.
    shutil.rmtree(built)


def _make_paths_relative(study: Study) -> None:
    """Rewrite the absolute paths of files outside the table's folder, which would name this machine's."""
    root, file = ImageLibrary(study).folder, study.folder / layout.IMAGES
    text = file.read_bytes().decode()
    outside = {Path(path).parent for path in study.images["path"] if Path(path).is_absolute()}
    for folder in sorted(outside, reverse=True):
        text = text.replace(f"{folder.as_posix()}/", f"{Path(os.path.relpath(folder, root)).as_posix()}/")
    file.write_bytes(text.encode())


def _same_images(old: Study, new: Study) -> bool:
    # Simulated pixels differ in rounding from one processor to another, so they are known by their names.
    places = ["bag", "path" if new.manifest.simulation else "digest"]
    is_same_source = old.manifest.simulation == new.manifest.simulation
    return is_same_source and old.images[places].equals(new.images[places])


if __name__ == "__main__":
    ship(*map(Path, sys.argv[1:]))
