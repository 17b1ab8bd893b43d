"""The demo cohorts: simulated scans, generated on demand from a seed, as a table, images or a folder."""

import threading
from collections.abc import Callable
from functools import lru_cache
from importlib import import_module
from pathlib import Path, PurePosixPath
from types import ModuleType
from typing import Literal, Self

import numpy as np
import pandas as pd
from PIL import Image
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from milcore.atomic import write_atomically
from milcore.errors import MilcoreError
from milcore.tables.dictionary_files import dictionary_table
from milcore.tables.writing import csv_bytes

# Studies store no simulated images, only this record. Any change to the pixels needs a new version.
GENERATOR_VERSION = 1
FULL_SIZE = {"ovarian": 1457, "cornea": 150}

RECORD = "simulation.json"
# Threads that draw at once fight over the interpreter, and crowd out those that serve pages.
_drawing = threading.Lock()


class Simulation(BaseModel):
    """`patients` keeps the first N only; a patient's images are the same whatever N is."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    kind: Literal["ovarian", "cornea"]
    seed: int = 0
    patients: int | None = None
    version: int = GENERATOR_VERSION

    @property
    def size(self) -> int:
        return FULL_SIZE[self.kind] if self.patients is None else self.patients

    @model_validator(mode="after")
    def _can_be_generated(self) -> Self:
        if self.version != GENERATOR_VERSION:
            raise MilcoreError(
                f"These images came from version {self.version} of the {self.kind} generator, and this "
                f"milcore has version {GENERATOR_VERSION}. Use the release of milcore that made them."
            )
        if not 1 <= self.size <= FULL_SIZE[self.kind]:
            raise MilcoreError(
                f"The simulated {self.kind} cohort cannot have {self.size} patients. "
                f"Ask for 1 to {FULL_SIZE[self.kind]}."
            )
        if self.seed < 0:
            raise MilcoreError(f"The seed {self.seed} is negative. Use 0 or more.")
        return self


def _generator(simulation: Simulation) -> ModuleType:
    """Load its kind's package, which has `rows`, `draw` and `DICTIONARY`. Patients count from 1."""
    return import_module(f"milcore.cohort.simulate.{simulation.kind}")


def cohort_table(simulation: Simulation) -> pd.DataFrame:
    """List one row an image. `image_label` is the generator's truth about that view, never for training."""
    generator = _generator(simulation)
    return pd.DataFrame(
        {**row, "image": f"images/{stem}.png"}
        for number in range(1, simulation.size + 1)
        for stem, row in generator.rows(simulation.seed, number).items()
    )


def render(simulation: Simulation, stem: str) -> np.ndarray:
    """Draw the image with that file stem: uint8, height × width, with a last axis of RGB if it has colour."""
    return _draw(simulation, stem)[0].copy()


def true_outline(simulation: Simulation, stem: str) -> np.ndarray:
    """Mark that image's lesion: the tumour, or the cornea's infiltrate. It is empty if none is in view."""
    return _draw(simulation, stem)[1].copy()


def mask_path(image: str) -> str:
    return f"masks/{PurePosixPath(image).stem}.png"


@lru_cache(maxsize=32)  # A case's outlines are asked for just after its images.
def _draw(simulation: Simulation, stem: str) -> tuple[np.ndarray, np.ndarray]:
    generator = _generator(simulation)
    digits = stem.removeprefix("SIM").replace("-", "_").partition("_")[0]
    number = int(digits) if digits.isdecimal() else 0
    stems = list(generator.rows(simulation.seed, number)) if 1 <= number <= simulation.size else []
    if stem not in stems:
        raise MilcoreError(
            f"The simulated {simulation.kind} cohort has no image named {stem}. "
            "Use a name from the image column of its table, without folder or extension."
        )
    with _drawing:
        return generator.draw(simulation.seed, number, stems.index(stem))


def write_cohort(
    simulation: Simulation, folder: Path, on_progress: Callable[[int, int], None] | None = None
) -> Path:
    """Write lossless images, masks, `simulation.json`, a dictionary and `cohort.csv`, and return the last.

    `on_progress` is told the images done and their total. The table comes last, so a folder that has
    one is complete, and an interrupted run can be repeated into the same folder.
    """
    table_path = folder / "cohort.csv"
    table = cohort_table(simulation).assign(region=lambda table: table["image"].map(mask_path))
    try:
        if folder.exists() and any(folder.iterdir()) and simulation_beside(table_path) != simulation:
            raise MilcoreError(f"{folder} already holds other files. Choose a new or empty folder.")
        for name in ("images", "masks"):
            (folder / name).mkdir(parents=True, exist_ok=True)
        table_path.unlink(missing_ok=True)
        write_atomically(folder / RECORD, f"{simulation.model_dump_json(indent=2)}\n".encode())
        for done, name in enumerate(table["image"], start=1):
            for path, pixels in zip((name, mask_path(name)), _draw(simulation, Path(name).stem), strict=True):
                Image.fromarray(pixels).save(folder / path, compress_level=1)
            if on_progress:
                on_progress(done, len(table))
        write_atomically(folder / "dictionary.csv", dictionary_table(_generator(simulation).DICTIONARY))
        write_atomically(table_path, csv_bytes(table, encoding="utf-8"))
    except OSError as error:
        raise MilcoreError(f"Cannot write to {folder}: {error.strerror}. Choose another folder.") from error
    return table_path


def simulation_beside(table: Path) -> Simulation | None:
    """Find the simulation that wrote this cohort table, or None if it is not a simulated cohort."""
    record = table.with_name(RECORD)
    if not record.is_file():
        return None
    try:
        return Simulation.model_validate_json(record.read_bytes())
    except ValidationError as error:
        raise MilcoreError(
            f"{record} does not describe a simulated cohort ({error.errors()[0]['msg']}). "
            "Remove it, or run milcore simulate into a new folder."
        ) from error
