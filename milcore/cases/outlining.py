"""Showing the model where to look: a cohort's pictures, the walk through some, and the cells that result."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from math import ceil, floor
from typing import Self

import numpy as np
import pandas as pd

from milcore.cases.review.outlines import Drawn, drawn_outlines, save_outline
from milcore.cohort import Cohort
from milcore.cohort.audit.inspection import Inspection
from milcore.errors import MilcoreError
from milcore.imaging import Box, Frame, Source, read_frames
from milcore.imaging.bags import listed_files, read_bag
from milcore.imaging.bags.from_files import THUMBNAILS
from milcore.imaging.outlines import Outline, read_cell, write_cell
from milcore.mil.finder import FEWEST_OUTLINES
from milcore.mil.recipe import Recipe
from milcore.mil.splits import Split, make_splits, saved_splits
from milcore.outcome import CLASS
from milcore.study import ImageLibrary, Study
from milcore.study.images import StoredInstance, shown_frame

FIRST_IMAGES, MORE_IMAGES = 20, 10
Size = tuple[int, int]
Pictures = Mapping[str, Mapping[int, str]]
"""By a file's path and then by a scored frame's place in it, the frame's fingerprint."""


def why_unused(recipe: Recipe) -> str:
    """Say why a recipe cannot use outlines. Empty if it can."""
    if not recipe.outlines:
        return f"The recipe '{recipe.name}' has outlines turned off, so it would not use them."
    if recipe.is_linear:
        return ""
    return (
        f"The recipe '{recipe.name}' cannot use outlines. They need a frozen encoder, no augmentation or "
        "z-scores, and heads with no hidden layer or angle encoding, as in the fast recipe."
    )


def pictures_of(study: Study) -> Pictures:
    """List its pictures. A study of format 1 has no fingerprints, so its digests stand in."""
    pictures: dict[str, dict[int, str]] = defaultdict(dict)
    for instance in map(StoredInstance.from_row, study.images.to_dict("records")):
        pictures[instance.path].update(
            zip(instance.indices, instance.fingerprints or [instance.digest], strict=True)
        )
    return dict(pictures)


def picture_set(study: Study) -> set[str]:
    return {picture for frames in pictures_of(study).values() for picture in frames.values()}


@dataclass(frozen=True, eq=False)
class Outlinable:
    """The images of a study, or of a cohort that is about to become one."""

    bags: pd.DataFrame
    images: pd.DataFrame
    pictures: Pictures
    splits: Sequence[Split]
    recipe: Recipe
    read: Callable[[str, int], Frame]
    """Decodes a scored frame, given its file and its place in it."""
    sizes: dict[str, Size]
    """By path, the likely width and height, which spare decoding the file."""

    @classmethod
    def of_study(cls, library: ImageLibrary) -> Self:
        study = library.study

        @lru_cache(maxsize=4)
        def read(path: str, index: int) -> Frame:
            rows = np.flatnonzero(study.images["path"] == path).tolist()
            row = next(row for row in rows if index in library.instance(row).indices)
            if (frames := library.scored_frames(row)) is None:
                raise MilcoreError("This image is not in the study's folder of scans.")
            return frames[library.instance(row).indices.index(index)]

        splits = saved_splits(study.bags, study.splits)
        usual = study.images[["bag", "path"]].merge(study.traits, on="bag")
        sizes = dict(zip(usual["path"], zip(usual["width"], usual["height"], strict=True), strict=True))
        return cls(study.bags, study.images, pictures_of(study), splits, study.manifest.recipe, read, sizes)

    @classmethod
    def of_cohort(cls, cohort: Cohort, inspection: Inspection, recipe: Recipe) -> Self:
        known = inspection.pictures
        pictures = {path: known[path] for path in cohort.images["path"] if path in known}
        if recipe.preprocessing.max_frames != THUMBNAILS.max_frames:  # Training will score other frames.
            for path in [path for path in pictures if inspection.scans[path].total_frames > 1]:
                bag = read_bag(listed_files(cohort.root, [{"path": path}]), recipe.preprocessing)
                pictures[path] = {i: code for own in bag.instances for i, code in own.pictures.items()}

        @lru_cache(maxsize=4)
        def read(path: str, index: int) -> Frame:
            return read_frames(Source.from_path(cohort.root / path), [index])[0]

        sizes = {path: (inspection.scans[path].width, inspection.scans[path].height) for path in pictures}
        return cls(
            cohort.bags, cohort.images, pictures, make_splits(cohort.bags, recipe), recipe, read, sizes
        )

    @cached_property
    def files(self) -> pd.DataFrame:
        """By path: `bag`, `view` and the table's own `region`."""
        files = self.images[self.images["path"].isin(self.pictures)].drop_duplicates("path").set_index("path")
        return files.reindex(columns=["bag", "view", "region"], fill_value="")

    @cached_property
    def places(self) -> dict[str, list[tuple[str, int]]]:
        """By picture, each file and frame that holds it."""
        places = defaultdict(list)
        for path, frames in self.pictures.items():
            for index, picture in frames.items():
                places[picture].append((path, index))
        return dict(places)

    def read_picture(self, picture: str) -> Frame:
        return self.read(*self.places[picture][0])

    def drawn(self) -> dict[str, Drawn]:
        return {picture: drawn for picture, drawn in drawn_outlines().items() if picture in self.places}

    def outlined(self) -> list[str]:
        """List the files on which a drawn outline stands, oldest first."""
        standing = (picture for picture, drawn in self.drawn().items() if drawn.outline)
        return list(dict.fromkeys(path for picture in standing for path, _ in self.places[picture]))

    def new_cells(self) -> dict[str, str]:
        """Give, by path, each `region` cell that the drawn outlines change."""
        cells: dict[str, dict[int | None, Outline]] = {}
        for picture, drawn in self.drawn().items():
            for path, index in self.places[picture]:
                outlines = cells.setdefault(path, read_cell(self.files["region"][path]))
                frame = None if list(self.pictures[path]) == [0] else index
                if drawn.outline:
                    outlines[frame] = self._fitted(drawn.outline, path, index)
                elif outlines.get(frame) in [self._fitted(old, path, index) for old in drawn.earlier]:
                    del outlines[frame]  # Trained with, and deleted since.
        own = self.files["region"]
        return {path: write_cell(cell) for path, cell in cells.items() if cell != read_cell(own[path])}

    def _fitted(self, outline: Outline, path: str, index: int) -> Outline:
        """Fit an outline to this file: a resized copy of a picture may have the same fingerprint."""
        if outline.size != self.sizes[path]:
            try:
                self.sizes[path] = self.read(path, index).whole[2:]
            except MilcoreError:  # Training will name the file.
                return outline
        return _resized(outline, self.sizes[path])

    def lesions_needed(self, cells: Mapping[str, str], left_out: Iterable[str] = ()) -> int:
        """Count how many more lesions the poorest training fold needs. A mask is taken to hold one."""
        regions = self.files["region"].to_dict() | dict(cells)
        marked = [path for path, cell in regions.items() if cell and _holds_a_lesion(cell)]
        bags = self.files["bag"][marked]
        bags = bags[~bags.isin(list(left_out))]
        counts = [bags.isin(self.bags["bag"].iloc[split.train]).sum() for split in self.splits]
        return max(FEWEST_OUTLINES - int(min(counts)), 0)

    def varied(self, count: int, besides: Sequence[str]) -> list[str]:
        """Choose further files, each of a new patient and from the rarest centre, fold, outcome and view.

        No risk is used. They come shuffled, since the order of choosing alternates the outcomes.
        """
        random, folds = np.random.default_rng(len(besides)), np.zeros(len(self.bags), int)
        for number, split in enumerate(self.splits):
            if split.validation == self.splits[0].validation:
                folds[split.test] = number
        cases = self.bags[["bag", "patient", "center"]].assign(fold=folds).set_index("bag")
        cases["label"] = self.bags.get(CLASS, self.bags["label"]).to_numpy()
        files = self.files.join(cases, on="bag").sample(frac=1, random_state=random)
        kinds = [pd.factorize(files[name])[0] for name in ("center", "fold", "label", "view")]
        patients, large = pd.factorize(files["patient"])[0], float(len(kinds) * len(files))
        costs = (files["region"] != "").to_numpy() * large**2

        def take(row: int) -> str:
            costs[:] += sum(kind == kind[row] for kind in kinds) + large * (patients == patients[row])
            costs[row] = np.inf
            return files.index[row]

        for row in files.index.get_indexer(pd.Index(besides)):
            take(row)
        chosen = [take(int(costs.argmin())) for _ in range(min(count, len(files) - len(besides)))]
        return [chosen[place] for place in random.permutation(len(chosen))]


def _resized(outline: Outline, size: Size) -> Outline:
    """Scale the boxes, rounding outwards so that none vanishes."""
    if outline.size is None or outline.size == size:
        return outline
    edges = np.reshape(outline.boxes, (-1, 2, 2)) * size / outline.size
    boxes = (Box(*map(floor, start), *map(ceil, end)) for start, end in edges)
    return Outline(tuple(boxes), size=size)


def _holds_a_lesion(cell: str) -> bool:
    return any(own.boxes or own.masks or own.runs for own in read_cell(cell).values())


@dataclass(eq=False)
class Walk:
    """One visitor's way through some of the images. It opens after those that are outlined already."""

    source: Outlinable
    paths: list[str]
    place: int
    """Past the last of `paths` once the walk has ended."""
    frames: dict[str, int] = field(default_factory=dict)
    """The frame that the visitor chose in a clip."""
    _seen: dict[str, tuple[str | None, Size]] = field(default_factory=dict)
    """By picture, the change that stood when it was shown, and its size."""

    @classmethod
    def through(cls, source: Outlinable, bag: str | None = None) -> Self:
        """Plan a walk. With a `bag`, its images come first."""
        wanted = source.files.index[source.files["bag"] == bag].tolist()
        done = [path for path in source.outlined() if path not in wanted]
        paths = done + wanted
        return cls(source, paths + source.varied(FIRST_IMAGES - len(paths), paths), len(done))

    @property
    def path(self) -> str | None:
        return self.paths[self.place] if self.place < len(self.paths) else None

    def frame_of(self, path: str) -> int:
        """Pick the frame on show: the one chosen, else one that is outlined, else the middle."""
        if path not in self.frames:
            pictures, drawn = self.source.pictures[path], self.source.drawn()
            outlined = [i for i, picture in pictures.items() if picture in drawn and drawn[picture].outline]
            self.frames[path] = shown_frame(tuple(outlined or pictures))
        return self.frames[path]

    def show(self, path: str) -> tuple[str, Frame, Sequence[Box] | None]:
        """Give the picture on show, its pixels, and its boxes if it is outlined."""
        index = self.frame_of(path)
        picture, frame = self.source.pictures[path][index], self.source.read(path, index)
        drawn, size = self.source.drawn().get(picture), (frame.whole.right, frame.whole.bottom)
        self._seen[picture] = drawn.key if drawn else None, size
        return picture, frame, _resized(drawn.outline, size).boxes if drawn and drawn.outline else None

    def save(self, picture: str, boxes: Sequence[Box] | None) -> None:
        """Store the boxes. An empty list says "no lesion here", and None deletes the outline."""
        key, size = self._seen[picture]
        outline = None if boxes is None else Outline(tuple(boxes), size=size)
        self._seen[picture] = save_outline(picture, outline, replaces=key), size

    def step(self, by: int) -> None:
        self.place = min(max(self.place + by, 0), len(self.paths))

    def finish(self, picture: str) -> None:
        """Go on from a picture, unless it has been left already."""
        if self.path and picture in self.source.pictures[self.path].values():
            self.step(1)

    def extend(self) -> None:
        if self.path is None:
            self.paths += self.source.varied(MORE_IMAGES, self.paths)
