"""A simulated year at one clinic, which replaces its scanner on 1 July."""

from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path

import pandas as pd
from PIL import Image

from milcore.atomic import make_folder, write_atomically
from milcore.cohort.simulate.ovarian import draw_view, rows
from milcore.cohort.simulate.ovarian.patients import Centre, patient
from milcore.cohort.simulate.ovarian.scanner import SCANNERS, Scanner
from milcore.errors import explained
from milcore.progress import OnProgress, Progress
from milcore.tables.writing import csv_bytes

PATIENTS, MOST_IMAGES = 320, 3
_SEED, _YEAR = 2025, 2025
_CHANGE, _LAST_OUTCOME = date(_YEAR, 7, 1), date(_YEAR, 12, 14)
OLD = Centre("Simulated clinic", 0, 0, SCANNERS[0], 0.0)
NEW = replace(OLD, scanner=Scanner("Scanner 7", 146, 1.6, 1.1, 4, 0.9, 40, 1.9), gain=-2.0)
"""It gives darker and smoother pictures than any of the cohort's scanners."""
_COLUMNS = ("age", "diameter_mm", "ascites")


def write_year(folder: Path, on_progress: OnProgress) -> tuple[Path, Path]:
    """Write the images, and return the table of cases and that of outcomes. The last weeks' are pending."""
    cases, outcomes = [], []
    with explained(f"Could not write to {folder}"):
        make_folder(folder)
        for number in range(1, PATIENTS + 1):
            on_progress(Progress("Drawing simulated scans", number, PATIENTS))
            day = date(_YEAR, 1, 1) + timedelta(365 * (number - 1) // PATIENTS)
            case = replace(patient(_SEED, number), centre=OLD if day < _CHANGE else NEW)
            code, facts = f"SIMYEAR{number:03}", next(iter(rows(_SEED, number).values()))
            row = {
                "patient": code,
                "date": day,
                "center": case.centre.name,
                "scanner": case.centre.scanner.name,
            }
            for position in range(min(len(case.views), MOST_IMAGES)):
                name = f"{code}_{position + 1}.png"
                Image.fromarray(draw_view(case, _SEED, number, position)[0]).save(
                    folder / name, compress_level=1
                )
                cases.append(row | {"image": name} | {column: facts[column] for column in _COLUMNS})
            if day <= _LAST_OUTCOME:
                outcomes.append({"patient": code, "label": facts["label"], "diagnosis": facts["diagnosis"]})
    for name, table in (("cases.csv", cases), ("outcomes.csv", outcomes)):
        write_atomically(folder / name, csv_bytes(pd.DataFrame(table)))
    return folder / "cases.csv", folder / "outcomes.csv"
