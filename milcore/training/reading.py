"""A cohort's files to prepared images, decoded in parallel and a few at a time."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from operator import itemgetter
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd

from milcore.cohort import Cohort
from milcore.errors import MilcoreError
from milcore.imaging import Box, Preprocessing, Scan, Source, crop_box, digest, prepare, read, read_listed
from milcore.parallel import in_parallel
from milcore.progress import OnProgress, Progress
from milcore.study.layout import IMAGE_COLUMNS, frame_name
from milcore.words import counted

_PROBLEMS_SHOWN = 10


@dataclass(frozen=True)
class Inventory:
    """Every image that a model will see."""

    cohort: Cohort
    preprocessing: Preprocessing
    images: pd.DataFrame
    """A row per frame, as `Study.images`."""
    crops: list[Box]
    """For each row. Finding one costs more than decoding its file, so it is not done twice."""
    left_out: tuple[str, ...]
    """Sound files that hold no scan, with the reason."""

    @property
    def sizes(self) -> np.ndarray:
        return self.images.groupby("bag", sort=False).size().to_numpy()

    @property
    def data_hash(self) -> str:
        """Of everything that training depends on. Moving or renaming files does not change it."""
        bags = self.cohort.bags[["bag", "patient", "center", "label"]]
        tables = (bags, self.images[["bag", "angle", "digest"]])
        return hashlib.sha256(
            "".join(t.to_csv(index=False, lineterminator="\n") for t in tables).encode()
        ).hexdigest()

    def pixels(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        """The prepared pixels of the given rows, in ascending order."""
        chosen = self.images.iloc[rows]
        wanted = zip(chosen["path"], rows, chosen["frame"], chosen["digest"], strict=True)

        def load(file: list[tuple[str, int, int, str]]) -> list[np.ndarray]:
            path = self.cohort.root / file[0][0]
            scan = read(Source.from_path(path), max_frames=self.preprocessing.max_frames)
            frames = {frame.index: frame for frame in scan.frames}
            images = [
                prepare(replace(frames[index], region=self.crops[row]), self.preprocessing)
                for _, row, index, _ in file
                if index in frames
            ]
            if [digest(image) for image in images] != [key for *_, key in file]:
                raise MilcoreError(
                    f"{path} changed while milcore was reading the cohort. Run the command again."
                )
            return images

        for images in in_parallel(load, (list(file) for _, file in groupby(wanted, itemgetter(0)))):
            yield from images


@dataclass(frozen=True)
class _File:
    scan: Scan
    """Without its pixels."""
    frames: list[tuple[int, str, float, str]]
    """The index, name, angle and digest of each."""
    crops: list[Box]


def take_inventory(cohort: Cohort, preprocessing: Preprocessing, on_progress: OnProgress) -> Inventory:
    """Reads every file once, so that a bad one stops the run at its start and not an hour in."""
    listed = cohort.images.reset_index(drop=True)
    bags = (rows for _, rows in listed.groupby("bag", sort=False))
    files: list[_File] = []
    for found in in_parallel(lambda rows: list(_describe_bag(rows, cohort.root, preprocessing)), bags):
        files += found
        on_progress(Progress("Reading files", len(files), len(listed)))

    def notes(outcome: str) -> list[str]:
        return [f"{file.scan.name}: {file.scan.reason}" for file in files if file.scan.outcome == outcome]

    _refuse(cohort, notes("error"), "unreadable file", "Replace each, or remove its row")
    own_columns = IMAGE_COLUMNS[2:]
    frames = pd.DataFrame([frame for file in files for frame in file.frames], columns=own_columns)
    listed = listed.drop(columns="angle").rename(columns={name: f"{name} (table)" for name in own_columns})
    images = listed.loc[listed.index.repeat([len(file.frames) for file in files])].reset_index(drop=True)
    images = pd.concat([images[IMAGE_COLUMNS[:2]], frames, images.drop(columns=IMAGE_COLUMNS[:2])], axis=1)
    empty = cohort.bags["bag"][~cohort.bags["bag"].isin(images["bag"])]
    _refuse(cohort, list(empty), "bag", "Add scans to each, or remove its rows", flaw=" with no scan")
    crops = [crop for file in files for crop in file.crops]
    return Inventory(cohort, preprocessing, images, crops, tuple(notes("skip")))


def _describe_bag(rows: pd.DataFrame, root: Path, preprocessing: Preprocessing) -> Iterator[_File]:
    scans = read_listed(root, rows["path"], max_frames=preprocessing.max_frames)
    for scan, stated_angle in zip(scans, rows["angle"], strict=True):
        name = PurePosixPath(scan.name).name
        crops = [crop_box(frame, preprocessing) for frame in scan.frames]
        frames = []
        for frame, angle, crop in zip(scan.frames, _angles(scan, stated_angle), crops, strict=True):
            prepared = prepare(replace(frame, region=crop), preprocessing)
            frames.append((frame.index, frame_name(name, scan, frame), angle, digest(prepared)))
        yield _File(replace(scan, frames=()), frames, crops)


def _angles(scan: Scan, stated: float) -> np.ndarray:
    """An angle in the table is the first frame's. The other frames of a radial file turn with it."""
    own = np.array([frame.angle for frame in scan.frames], dtype=float)
    return own if np.isnan(stated) else (stated + np.nan_to_num(own - own[:1])) % 180


def _refuse(cohort: Cohort, items: list[str], noun: str, cure: str, *, flaw: str = "") -> None:
    if items:
        more = [f"and {len(items) - _PROBLEMS_SHOWN} more"] if len(items) > _PROBLEMS_SHOWN else []
        problem = f"{cohort.table} has {counted(len(items), noun)}{flaw}. {cure}."
        raise MilcoreError("\n  ".join([problem, *items[:_PROBLEMS_SHOWN], *more]))
