"""`milcore simulate`: write a demo cohort to disk."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from milcore.cli import console
from milcore.progress import Progress
from milcore.words import counted


class Kind(StrEnum):
    OVARIAN = "ovarian"
    CORNEA = "cornea"


def simulate(
    kind: Annotated[Kind, typer.Argument(help="Ovarian ultrasound, or radial OCT of the cornea.")],
    out: Annotated[Path, typer.Option(help="A new or empty folder for the images and cohort.csv.")],
    patients: Annotated[int | None, typer.Option(help="Write only the first N patients.")] = None,
    seed: Annotated[int, typer.Option(help="The shipped studies use 0.")] = 0,
) -> None:
    """Write a simulated cohort: its images, and a table to train on."""
    from milcore.cohort.simulate import Simulation, write_cohort

    simulation = Simulation(kind=kind.value, seed=seed, patients=patients)
    with console.progress_bars() as show:
        table = write_cohort(simulation, out, lambda *count: show(Progress("Drawing images", *count)))
    console.out.print(f"Wrote {counted(simulation.size, 'simulated patient')} to {table}", soft_wrap=True)
