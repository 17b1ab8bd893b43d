"""A simulated cohort as a table, as single images, and as a folder on disk."""

from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import numpy as np
from PIL import Image
from pydantic import ValidationError

from milcore.atomic import write_atomically
from milcore.cohort.simulate.simulation import Simulation
from milcore.errors import MilcoreError
from milcore.tables.writing import csv_bytes

if TYPE_CHECKING:
    import pandas as pd

RECORD = "simulation.json"


class Generator(Protocol):
    """What the package of each kind provides. Patients are numbered from 1."""

    def rows(self, seed: int, number: int) -> dict[str, dict[str, object]]:
        """One patient's rows of the cohort table, by image stem."""

    def draw(self, seed: int, number: int, position: int) -> np.ndarray:
        """The image at that position among the patient's rows."""


def _generator(simulation: Simulation) -> Generator:
    # Every study manifest imports this package; only those that draw should pay for OpenCV.
    return import_module(f"milcore.cohort.simulate.{simulation.kind}")


def cohort_table(simulation: Simulation) -> "pd.DataFrame":
    """One row an image. `image_label` is the generator's truth about that view, never for training."""
    import pandas as pd

    generator = _generator(simulation)
    return pd.DataFrame(
        {**row, "image": f"images/{stem}.png"}
        for number in range(1, simulation.size + 1)
        for stem, row in generator.rows(simulation.seed, number).items()
    )


def render(simulation: Simulation, stem: str) -> np.ndarray:
    """The image with that file stem: uint8, height × width, with a last axis of RGB if it has colour."""
    generator = _generator(simulation)
    digits = stem.removeprefix("SIM").replace("-", "_").partition("_")[0]
    number = int(digits) if digits.isdecimal() else 0
    stems = list(generator.rows(simulation.seed, number)) if 1 <= number <= simulation.size else []
    if stem not in stems:
        raise MilcoreError(
            f"The simulated {simulation.kind} cohort has no image named {stem}. "
            "Use a name from the image column of its table, without folder or extension."
        )
    return generator.draw(simulation.seed, number, stems.index(stem))


def write_cohort(
    simulation: Simulation, folder: Path, on_progress: Callable[[int, int], None] | None = None
) -> Path:
    """Write lossless images, `simulation.json` and `cohort.csv`, and return the path of the last.

    `on_progress` is told the images done and their total. The table comes last, so a folder that has
    one is complete, and an interrupted run can be repeated into the same folder.
    """
    table_path = folder / "cohort.csv"
    table = cohort_table(simulation)
    try:
        if folder.exists() and any(folder.iterdir()) and simulation_beside(table_path) != simulation:
            raise MilcoreError(f"{folder} already holds other files. Choose a new or empty folder.")
        (folder / "images").mkdir(parents=True, exist_ok=True)
        table_path.unlink(missing_ok=True)
        write_atomically(folder / RECORD, f"{simulation.model_dump_json(indent=2)}\n".encode())
        for done, name in enumerate(table["image"], start=1):
            Image.fromarray(render(simulation, Path(name).stem)).save(folder / name, compress_level=1)
            if on_progress:
                on_progress(done, len(table))
        write_atomically(table_path, csv_bytes(table, encoding="utf-8"))
    except OSError as error:
        raise MilcoreError(f"Cannot write to {folder}: {error.strerror}. Choose another folder.") from error
    return table_path


def simulation_beside(table: Path) -> Simulation | None:
    """The simulation that wrote this cohort table, or None if it is not a simulated cohort."""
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
