"""A study's prospective register."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from milcore.analysis.prospective import Change
from milcore.analysis.sections.watch import verdict
from milcore.api import AnyPath, OnNote, tell
from milcore.api.studies import Choices
from milcore.cases.register.dataset import prospective
from milcore.cases.register.reading import Outcomes, folder_table, read_batch, read_outcomes
from milcore.cases.register.store import Register
from milcore.cohort import ImportChoices
from milcore.cohort.matching.folder import ImageFolder
from milcore.outcome import CLASS
from milcore.progress import OnProgress, ignore_progress
from milcore.study import Study, list_studies, open_study, remember_study
from milcore.tables.table import Table, read_table

if TYPE_CHECKING:
    from milcore.cases.register.batch import Added


@dataclass(frozen=True, eq=False)
class RegisterView:
    """What `register_show` finds."""

    cases: pd.DataFrame
    """`id`, `date`, `probability`, `label` (0, 1 or NaN while pending), `method`, `zone` and `build`. With
    more than two classes, `class` names the outcome, and `label` is its side."""
    pending: int
    signals: list[Change]
    """Each has a `date`, a `direction` (`up` for more events than expected, or `down`) and `since`."""
    watch: str
    """Whether anything changed, and since when."""
    simulated: bool


def register_add(
    study: Study | AnyPath,
    table: AnyPath,
    *,
    recalibration: str | None = None,
    keep_images: bool = False,
    choices: Choices = None,
    on_progress: OnProgress = ignore_progress,
    on_note: OnNote = None,
) -> "Added":
    """Score new cases, and keep their risks. The result lists `codes`, `known` and `refused`.

    Args:
        study: A study, its folder or its name.
        table: A cohort table without outcomes, perhaps with a `date` and the clinician's `call`; or a folder
            with a folder for each patient. A run that was interrupted goes on where it stopped.
        recalibration: As for `predict`.
        keep_images: Keep each case's images too, as a saved case.
        choices: How to read the table, as for `train`.
        on_progress: Called with a `Progress` as the work goes on.
        on_note: Called with sentences that say which columns were used and what was assumed.
    """
    opened, path, reading = open_study(study), Path(table).absolute(), ImportChoices.of(choices)
    folder = ImageFolder(path if path.is_dir() else reading.images or path.parent)
    cohort = read_batch(
        opened, folder_table(folder) if path.is_dir() else _table(path, reading), folder, reading
    )
    from milcore.cases.register.batch import add_batch

    if opened.folder not in list_studies().values():  # Or Storage would take its register for left behind.
        remember_study(opened.folder)
    added = add_batch(
        Register(opened), cohort, on_progress, recalibration=recalibration, keep_images=keep_images
    )
    tell(on_note, [*cohort.notes, *added.notes])
    return added


def register_outcomes(study: Study | AnyPath, table: AnyPath, *, choices: Choices = None) -> Outcomes:
    """Record outcomes, all or none. The result has `new`, `corrected` and `notes`.

    Args:
        study: A study, its folder or its name.
        table: With `patient` and `label`. A blank label changes nothing, and another one is a correction.
        choices: How to read the table, such as `{"label": "histology", "positive": "borderline"}`.
    """
    register, reading = Register(open_study(study)), ImportChoices.of(choices)
    outcomes = read_outcomes(register, _table(Path(table), reading), reading)
    outcomes.record(register)
    return outcomes


def register_show(study: Study | AnyPath) -> RegisterView:
    """Return the entries that stand, and the watch's signals. A risk that a silent trial hides is NaN.

    Args:
        study: A study, its folder or its name.
    """
    register = prospective(Register(open_study(study)))
    cases = register.cases.filter(["id", "date", "probability", "label", "method", "zone", "build", CLASS])
    cases = cases.rename(columns={CLASS: "class"})
    watch = verdict(register) if len(cases) else "The register is empty."
    return RegisterView(
        cases.replace({"label": {-1: np.nan}}), register.pending, register.signals, watch, register.simulated
    )


def _table(path: Path, choices: ImportChoices) -> Table:
    return read_table(path, sheet=choices.sheet, encoding=choices.encoding)
