"""One pass over a cohort's bags, and the record of what it held."""

import hashlib
from collections.abc import Iterator
from datetime import date
from functools import cached_property
from itertools import groupby
from operator import itemgetter
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pandas as pd

from milcore.cohort import Cohort
from milcore.cohort.audit.checks import pass_gate
from milcore.cohort.audit.inspection import Inspection
from milcore.cohort.audit.traits import bag_traits
from milcore.cohort.simulate import simulation_beside
from milcore.imaging import Preprocessing
from milcore.imaging.bags import Bag, listed_files, read_bag
from milcore.outcome import CLASS
from milcore.parallel import in_parallel
from milcore.pipelines.training.lesions import FrameRecord
from milcore.pipelines.training.training_set import TrainingSet
from milcore.progress import OnProgress, Progress
from milcore.study.images import instance_row
from milcore.study.layout import IMAGE_COLUMNS, RESERVED_IMAGE_COLUMNS


class Inventory:
    """Every instance that a model will see. The properties hold once `read` has run to its end."""

    def __init__(self, cohort: Cohort, preprocessing: Preprocessing) -> None:
        self.cohort, self.preprocessing = cohort, preprocessing
        self.left_out: list[str] = []
        """Sound files that add nothing to their bag, with the reason."""
        self.frames = FrameRecord()
        self._rows: list[dict[str, Any]] = []
        self._inspection = Inspection()

    def read(self, stage: str, on_progress: OnProgress) -> Iterator[Bag]:
        """The bags in order, decoded a little ahead of their use, so that no file is opened twice.

        After the last, the audit's errors are raised. Once one is certain no bag is yielded, and the rest
        are read only to name every fault at once.
        """
        listed = self.cohort.images.to_dict("records")
        own = {name: f"{name} (table)" for name in RESERVED_IMAGE_COLUMNS}
        groups = [list(rows) for _, rows in groupby(listed, itemgetter("bag"))]
        inspection, sound, done = self._inspection, True, 0
        on_progress(Progress(stage, 0, len(listed)))
        bags = inspection.watching(in_parallel(self._read_bag, groups))
        for bag, rows in zip(bags, groups, strict=True):
            self.left_out += [f"{file.name}: {file.reason}" for file in bag.files if file.outcome != "image"]
            self.left_out += [note.message for note in bag.notes if note.kind == "duplicate"]
            # A sound file in a format that milcore cannot read often lies beside its exported pictures.
            if not bag or any(f.is_mask or (f.outcome == "error" and not f.unread_format) for f in bag.files):
                sound = False
            sound &= not inspection.faulty_outlines
            by_path = {row["path"]: {own.get(key, key): row[key] for key in row} for row in rows}
            for instance in bag.instances:
                self.frames.add(instance)
                row = instance_row(instance) | {"name": PurePosixPath(instance.name).name}
                self._rows.append(by_path[instance.source.name] | row)
            if sound:
                yield bag
            done += len(rows)
            on_progress(Progress(stage, done, len(listed)))
        pass_gate(self.cohort, inspection)

    @cached_property
    def images(self) -> pd.DataFrame:
        """A row per instance, as `Study.images`."""
        table = pd.DataFrame(self._rows)
        table = table.fillna({name: "" for name in table.columns if name != "angle"})
        return table[list(dict.fromkeys([*IMAGE_COLUMNS, *table.columns]))]

    @property
    def traits(self) -> pd.DataFrame:
        return bag_traits(self.cohort.bags, self.images, self._inspection.scans)

    @property
    def sizes(self) -> np.ndarray:
        """Instances in each bag."""
        return self.images.groupby("bag", sort=False).size().to_numpy()

    def training_set(self, frames: np.ndarray | Path) -> TrainingSet:
        """Put the frames' features or pixels in their bags."""
        bags = self.cohort.bags
        counts = np.array([len(codes.split()) for codes in self.images["fingerprint"]])
        labels, patients = self.cohort.outcome.codes(bags), bags["patient"].to_numpy()
        return TrainingSet(frames, self.images["angle"].to_numpy(float), self.sizes, labels, patients, counts)

    @property
    def record(self) -> dict[str, Any]:
        """The fields of a study's manifest that tell of its cohort."""
        return {
            "created": date.today(),
            "data_sha256": self.data_hash,
            "flow": self.cohort.flow if self.cohort.flow.rows else None,
            "left_out": tuple(self.left_out),
            "simulation": simulation_beside(self.cohort.table),
        }

    @property
    def data_hash(self) -> str:
        """A hash of all that training depends on. Moving or renaming files does not change it."""
        bags = self.cohort.bags.filter(["bag", "patient", "center", "label", CLASS])
        tables = (bags, self.images[["bag", "angle", "digest"]])
        text = "".join(table.to_csv(index=False, lineterminator="\n") for table in tables)
        return hashlib.sha256(text.encode()).hexdigest()

    def _read_bag(self, rows: list[dict[str, Any]]) -> Bag:
        return read_bag(listed_files(self.cohort.root, rows), self.preprocessing)
