"""What would spoil a study, found before it is trained."""

import os
import posixpath
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from milcore.cohort.audit.findings import file_findings, unread_formats
from milcore.cohort.audit.inspection import Inspection
from milcore.cohort.importing import Import
from milcore.cohort.matching.patterns import Pattern
from milcore.cohort.model import Cohort
from milcore.cohort.problems import Problem
from milcore.errors import MilcoreError
from milcore.imaging.unread import by_name
from milcore.tables.headers import header_key
from milcore.words import counted, listing

FOLDS = 5
_EVENTS_PER_FOLD = 5


@dataclass(frozen=True, eq=False)
class Audit:
    cohort: Cohort
    """What a study would be trained on."""
    problems: tuple[Problem, ...]
    """Errors first."""
    left_out: pd.DataFrame
    """`path` and `reason` of each file in the folder that is not in the cohort."""


def audit(
    imported: Import, inspection: Inspection, *, folds: int = FOLDS, leave_out: Collection[str] = ()
) -> Audit:
    """Judge an import by what its files turned out to hold. `leave_out` names patients to do without."""
    leave_out = set(leave_out)
    if unknown := leave_out - set(imported.files["patient"]):
        raise MilcoreError(f"{imported.cohort.table.name} has no patient {listing(sorted(unknown))}.")
    files = imported.files[imported.files["wanted"] & ~imported.files["patient"].isin(leave_out)]
    files = files.drop_duplicates(["bag", "path"])
    scans = [inspection.scans[path] for path in files["path"]]
    files = files.assign(usable=np.array([scan.outcome == "image" for scan in scans], dtype=bool))
    unread = {
        path: scan.reason for path, scan in zip(files["path"], scans, strict=True) if scan.unread_format
    }
    cohort = imported.cohort.keeping(imported.cohort.images["path"].isin(files["path"]))
    for kind, reason, paths in (
        ("blank-image", "Image is blank", inspection.blank),
        ("unread-format", "Image in a format that cannot be read", set(unread)),
        ("unreadable-file", "Image could not be read", files["path"][~files["usable"]]),
    ):
        cohort = cohort.keeping(~cohort.images["path"].isin(paths), kind, reason)
    unnamed = _unnamed_files(imported)
    unread |= {path: found.reason for path in unnamed if (found := imported.folder.unread_format(path))}
    are_eyes = header_key(imported.columns.side or "") == "eye"
    problems = [
        *imported.problems,
        *unread_formats(unread),
        *file_findings(cohort.table.name, files, inspection, sides_are_eyes=are_eyes),
        *_events(cohort, folds),
        *_angles(cohort, inspection),
    ]
    problems.sort(key=lambda problem: ("error", "warning", "note").index(problem.severity))
    reasons = _why_not_used(imported, inspection, cohort, leave_out)
    reasons |= {path: unread.get(path) or _why_unnamed(path, imported) for path in unnamed}
    left_out = pd.DataFrame({"path": list(reasons), "reason": list(reasons.values())}, dtype=str)
    return Audit(cohort, tuple(problems), left_out)


def _events(cohort: Cohort, folds: int) -> Iterator[Problem]:
    bags = cohort.bags
    patients, name = min(
        (bags["patient"][bags["label"] == label].nunique(), name)
        for label, name in enumerate(cohort.label_names)
    )
    count = counted(patients, f"{name} patient")
    if patients < folds:
        message = f"Too few events: {count} cannot fill {folds} folds. Add patients or use fewer folds."
        yield Problem("too-few-events", message)
    elif patients < folds * _EVENTS_PER_FOLD:
        message = (
            f"The cohort has only {count}, fewer than {_EVENTS_PER_FOLD} a fold. Expect wide "
            "intervals, and calibration that cannot be judged."
        )
        yield Problem("few-events", message, "warning")
    outcomes = bags.groupby("center")["label"].nunique()
    if len(outcomes) > 1 and (outcomes == 1).any():
        message = (
            f"Only one outcome occurs at {listing(outcomes.index[outcomes == 1])}, so discrimination cannot "
            "be measured there, and a model may learn the centre instead of the disease."
        )
        yield Problem("one-outcome-centre", message, "warning")


def _angles(cohort: Cohort, inspection: Inspection) -> Iterator[Problem]:
    images = cohort.images
    unknown = images["angle"].isna() & ~images["path"].isin(inspection.angles)
    if unknown.any() and not unknown.all():
        message = (
            f"No angle is known for {counted(int(unknown.sum()), 'image')}, such as "
            f"'{images['path'][unknown].iloc[0]}', though it is for the others. Add it to an 'angle' column."
        )
        yield Problem("missing-angle", message, "warning")


def _why_not_used(
    imported: Import, inspection: Inspection, cohort: Cohort, leave_out: Collection[str]
) -> dict[str, str]:
    """By path, for the files that a row matched."""
    files, choices = imported.files, imported.choices
    filtered = ", or the filter excludes it" if choices.where else ""
    reasons = {}
    for file in files[~files["path"].isin(cohort.images["path"])].itertuples():
        if file.patient in (*leave_out, *choices.leave_out):
            reasons[file.path] = f"Patient '{file.patient}' is left out by choice."
        elif not file.wanted:
            reasons[file.path] = "It is left out by choice."
        else:
            unfit = f"The rows of its bag contradict each other or another bag's{filtered}."
            reasons[file.path] = inspection.scans[file.path].reason or unfit
    return reasons


def _why_unnamed(path: str, imported: Import) -> str:
    if not imported.folder.is_scan(path):
        return (
            "A zip. If it holds scans, unpack it first." if path.lower().endswith(".zip") else "Not a scan."
        )
    pattern = imported.choices.pattern
    if pattern and not imported.columns.image and not Pattern.parse(pattern).read(path):
        return "Its name does not fit the pattern."
    return "No usable row of the table names it."


def _unnamed_files(imported: Import) -> list[str]:
    """A table may lie anywhere, so unless its folder was chosen for it, look only where its images are."""
    folder, files = imported.folder, imported.files
    if folder.confined:
        near = folder.files
    else:
        parents = map(Path, set(map(posixpath.dirname, files["path"])))
        inside = [parent for parent in parents if not parent.is_absolute()]
        near = folder.files_under(os.path.commonpath(inside)) if inside else []
        if not imported.rows.index.isin(files["row"]).all():
            # Such files may be why a row found none.
            near += [path for path in folder.files if by_name(path)]
    tables = [imported.cohort.table, *(join.table.absolute() for join in imported.choices.join)]
    named = {*files["path"], *map(folder.relative, tables)}
    return [path for path in dict.fromkeys(near) if path not in named]
