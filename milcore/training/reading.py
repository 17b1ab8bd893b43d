"""A cohort's files to prepared images, decoded in parallel and a few at a time."""

import hashlib
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import TypeVar

import numpy as np
import pandas as pd

from milcore.cohort import Cohort
from milcore.errors import MilcoreError
from milcore.imaging import Preprocessing, Scan, Source, digest, prepare, read
from milcore.progress import OnProgress, Progress
from milcore.study.layout import IMAGE_COLUMNS

T = TypeVar("T")
R = TypeVar("R")

_PROBLEMS_SHOWN = 10


@dataclass(frozen=True)
class Inventory:
    """Every image that a model will see."""

    cohort: Cohort
    preprocessing: Preprocessing
    images: pd.DataFrame
    """A row per frame, as `Study.images`."""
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
        runs = (chosen["path"] != chosen["path"].shift()).cumsum()

        def load(file: pd.DataFrame) -> list[np.ndarray]:
            path = self.cohort.root / file["path"].iloc[0]
            found = {digest(image): image for image in _prepared(path, self.preprocessing)[1]}
            if not set(file["digest"]) <= found.keys():
                raise MilcoreError(
                    f"{path} changed while milcore was reading the cohort. Run the command again."
                )
            return [found[key] for key in file["digest"]]

        for images in _in_parallel(load, (file for _, file in chosen.groupby(runs))):
            yield from images


def take_inventory(cohort: Cohort, preprocessing: Preprocessing, on_progress: OnProgress) -> Inventory:
    """Reads every file once, so that a bad one stops the run at its start and not an hour in."""

    def describe(file: tuple[str, float]) -> tuple[Scan, list[tuple[int, str, float, str]]]:
        path, stated_angle = file
        scan, images = _prepared(cohort.root / path, preprocessing)
        frames = []
        for frame, image in zip(scan.frames, images, strict=True):
            name = PurePosixPath(path).name + (f", frame {frame.index + 1}" if scan.total_frames > 1 else "")
            # One angle in the table cannot describe a file of several meridians.
            own = frame.angle is not None and (np.isnan(stated_angle) or scan.total_frames > 1)
            frames.append((frame.index, name, frame.angle if own else stated_angle, digest(image)))
        return replace(scan, frames=()), frames

    files = cohort.images.reset_index(drop=True)
    rows, notes = [], {"error": [], "skip": []}  # type: ignore[var-annotated]
    described = _in_parallel(describe, zip(files["path"], files["angle"], strict=True))
    for position, (scan, frames) in enumerate(described):
        rows += [(position, *frame) for frame in frames]
        if scan.outcome != "image":
            notes[scan.outcome].append(f"{files['path'][position]}: {scan.reason}")
        on_progress(Progress("Reading files", position + 1, len(files)))
    _refuse(cohort, notes["error"], "file(s) cannot be read. Replace them, or remove their rows")

    frames_table = pd.DataFrame(rows, columns=["file", *IMAGE_COLUMNS[2:]]).astype({"angle": float})
    listed = files.drop(columns="angle").rename(
        columns={name: f"{name} (table)" for name in IMAGE_COLUMNS[2:]}
    )
    images = listed.iloc[frames_table.pop("file")].reset_index(drop=True).join(frames_table)
    empty = cohort.bags["bag"][~cohort.bags["bag"].isin(images["bag"])]
    _refuse(
        cohort, list(empty), "bag(s) have no scan among their files. Add their scans, or remove their rows"
    )
    ordered = images[[*IMAGE_COLUMNS, *images.columns.difference(IMAGE_COLUMNS, sort=False)]]
    return Inventory(cohort, preprocessing, ordered, tuple(notes["skip"]))


def _prepared(path: Path, preprocessing: Preprocessing) -> tuple[Scan, list[np.ndarray]]:
    scan = read(Source.from_path(path), max_frames=preprocessing.max_frames)
    return scan, [prepare(frame, preprocessing) for frame in scan.frames]


def _refuse(cohort: Cohort, items: list[str], problem: str) -> None:
    if items:
        more = [f"and {len(items) - _PROBLEMS_SHOWN} more"] if len(items) > _PROBLEMS_SHOWN else []
        raise MilcoreError(
            "\n  ".join([f"{cohort.table}: {len(items)} {problem}.", *items[:_PROBLEMS_SHOWN], *more])
        )


def _in_parallel(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Like `Executor.map`, but it runs only a little ahead of its reader, so results never pile up."""
    workers = min(os.cpu_count() or 1, 8)
    with ThreadPoolExecutor(workers) as pool:
        ahead: deque[Future[R]] = deque()
        for item in items:
            ahead.append(pool.submit(function, item))
            if len(ahead) > 2 * workers:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()
