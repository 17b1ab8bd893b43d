"""What would spoil a study, found before it is trained."""

import os
import posixpath
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import pandas as pd

from milcore.cohort.audit.inspection import Inspection
from milcore.cohort.audit.shortcuts import Shortcut, check_shortcuts
from milcore.cohort.audit.traits import bag_traits
from milcore.cohort.importing import Import
from milcore.cohort.matching.folder import grouped
from milcore.cohort.model import Cohort, Problem, refuse_errors
from milcore.cohort.outcome_columns import restating_columns, restating_note
from milcore.cohort.outlines import FAULTY_OUTLINE
from milcore.cohort.rows import disagreements
from milcore.doors import setting
from milcore.imaging.formats import unread_by_name
from milcore.mil.splits import rare_classes
from milcore.outcome import Outcome
from milcore.tables.dictionary_files import is_named_dictionary
from milcore.tables.headers import header_key
from milcore.words import counted, listing

FOLDS = 5
_EVENTS_PER_FOLD = 5


@dataclass(frozen=True, eq=False)
class Audit:
    cohort: Cohort
    """What a study can be trained on: it lacks whatever an error is about."""
    problems: tuple[Problem, ...]
    """Errors first."""
    left_out: pd.DataFrame
    """`path` and `reason` of each file in the folder that is not in the cohort."""
    shortcuts: tuple[Shortcut, ...]
    """Those that were found. Each is among the problems too."""


def pass_gate(cohort: Cohort, inspection: Inspection) -> None:
    """Refuse a cohort in whose files the audit finds an error. Training and validation both come here."""
    errors = list(_file_errors(cohort.table.name, _files_of(cohort), inspection))
    refuse_errors(errors, f"For a table without these, to use instead, use {setting('save')}.")


def audit(imported: Import, inspection: Inspection, *, folds: int = FOLDS) -> Audit:
    """Judge an import by what its files turned out to hold."""
    files = imported.files[imported.files["wanted"]].drop_duplicates(["bag", "path"])
    scans = {path: inspection.scans[path] for path in files["path"]}
    unread = {path: scan.reason for path, scan in scans.items() if scan.unread_format}
    cohort, table = imported.cohort, imported.cohort.table.name
    # Only those among the cohort's own files cost it anything.
    errors = list(_file_errors(table, _files_of(cohort), inspection))
    patients = {patient for error in errors for patient in error.leave_out}
    copies = {*files["path"][files["patient"].isin(patients)]}
    copies |= {path for error in errors for path in error.leave_out_files}
    dropped: dict[str, str] = {}
    for kind, reason, paths in (
        ("blank-image", "Image is blank", inspection.blank),
        ("unread-format", "Image in a format that cannot be read", set(unread)),
        ("unreadable-file", "Image could not be read", inspection.unusable),
        ("mask", "Image is a mask, not a scan", {path for path, scan in scans.items() if scan.is_mask}),
        ("duplicate-image", "Shares an image with another patient", copies),
    ):
        if paths:
            cohort = cohort.keeping(~cohort.images["path"].isin(paths), kind, reason)
        dropped = {path: inspection.scans[path].reason or f"{reason}." for path in paths} | dropped
    cohort = cohort.with_regions(dict.fromkeys(inspection.faulty_outlines, ""))
    unnamed = _unnamed_files(imported)
    unread |= {path: found.reason for path in unnamed if (found := imported.folder.unread_format(path))}
    shortcuts = _shortcuts(cohort, inspection)
    problems = [
        *imported.problems,
        *_unread_formats(unread),
        *_file_errors(table, files, inspection),
        *_file_warnings(imported, files, inspection),
        *_events(cohort, imported.choices.classes, folds),
        *_angles(cohort, inspection),
        *(shortcut.problem(cohort.label_names[1]) for shortcut in shortcuts),
    ]
    if restating := restating_columns(cohort.bags, cohort.outcome):
        problems.append(Problem("restated-outcome", restating_note(restating), "note"))
    problems.sort(key=lambda problem: ("error", "warning", "note").index(problem.severity))
    reasons = _why_not_used(imported, cohort, dropped)
    reasons |= {path: unread.get(path) or _why_unnamed(path, imported) for path in unnamed}
    left_out = pd.DataFrame({"path": list(reasons), "reason": list(reasons.values())}, dtype=str)
    return Audit(cohort, tuple(problems), left_out, shortcuts)


def _shortcuts(cohort: Cohort, inspection: Inspection) -> tuple[Shortcut, ...]:
    if cohort.bags["label"].nunique() < 2:
        return ()
    counts = [inspection.instances[path] or 1 for path in cohort.images["path"].tolist()]
    traits = bag_traits(cohort.bags, cohort.images.loc[cohort.images.index.repeat(counts)], inspection.scans)
    return tuple(shortcut for shortcut in check_shortcuts(cohort.bags, traits) if shortcut.link.clear)


def _files_of(cohort: Cohort) -> pd.DataFrame:
    return cohort.images[["bag", "path"]].merge(cohort.matches.drop_duplicates(["bag", "path"]))


def _unread_formats(reasons: dict[str, str]) -> Iterator[Problem]:
    """Warn once of each format. `reasons` has, by path, the format's name and the export to use."""
    for reason, paths in grouped((reason, path) for path, reason in reasons.items()).items():
        yield Problem("unread-format", f"Left out: {listing(paths, limit=1, width=200)}. {reason}", "warning")


def _events(cohort: Cohort, entries: Sequence[str], folds: int) -> Iterator[Problem]:
    """One fold is a validation, which may lack a class but needs both sides."""
    bags = cohort.bags
    outcome = cohort.classes if cohort.classes and folds > 1 else Outcome.of(cohort.label_names)
    patients, name = min(
        (bags["patient"][outcome.codes(bags) == code].nunique(), name)
        for code, name in enumerate(outcome.classes)
    )
    count = counted(patients, f"{name} patient")
    if patients < folds and outcome.has_many:
        yield Problem("too-few-events", rare_classes(bags, outcome, entries, folds))
    elif patients < folds:
        message = f"Too few events: {count} cannot fill {folds} folds. Add patients or use fewer folds."
        yield Problem("too-few-events", message)
    elif patients < folds * _EVENTS_PER_FOLD:
        message = (
            f"The cohort has only {count}. With fewer than {folds * _EVENTS_PER_FOLD}, expect wide "
            "intervals, and calibration that cannot be judged."
        )
        yield Problem("few-events", message, "warning")
    outcomes = bags.groupby("center")["label"].nunique()
    if len(outcomes) > 1 and (outcomes == 1).any():
        message = (
            f"Only one outcome occurs at {listing(outcomes.index[outcomes == 1])}, so discrimination cannot "
            "be measured there."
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


def _why_not_used(imported: Import, cohort: Cohort, dropped: dict[str, str]) -> dict[str, str]:
    """By path, for the files that a row matched."""
    files, choices = imported.files, imported.choices
    filtered = ", or by the filter" if choices.where else ""
    reasons = {}
    for file in files[~files["path"].isin(cohort.images["path"])].itertuples():
        if file.patient in choices.leave_out:
            reasons[file.path] = f"Patient '{file.patient}' is left out by choice."
        elif not file.wanted:
            reasons[file.path] = f"It is left out by choice{filtered}."
        else:
            unfit = "The rows of its bag contradict each other or another bag's."
            reasons[file.path] = dropped.get(file.path, unfit)
    return reasons


def _why_unnamed(path: str, imported: Import) -> str:
    if imported.folder.is_mask(path):
        return "A mask that is not used as an outline."
    if not imported.folder.is_scan(path):
        return (
            "A zip. If it holds scans, unpack it first." if path.lower().endswith(".zip") else "Not a scan."
        )
    pattern = imported.choices.file_pattern
    if pattern and not imported.columns.image and not pattern.read(path):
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
            near += [path for path in folder.files if unread_by_name(path)]
    tables = [imported.cohort.table, *(join.table.absolute() for join in imported.choices.join)]
    named = {*files["path"], *imported.outlines.masks, *map(folder.relative, tables)}
    return [
        path
        for path in dict.fromkeys(near)
        if path not in named and (folder.is_scan(path) or not is_named_dictionary(path))
    ]


def _file_errors(table: str, files: pd.DataFrame, inspection: Inspection) -> Iterator[Problem]:
    """What no study may be trained or validated with. `files` are as `Import.files`."""
    unusable = files["path"].isin(inspection.unusable)
    for file in files[unusable & ~files["path"].isin(inspection.blank)].itertuples():
        scan = inspection.scans[file.path]
        # A report among a folder's scans is expected. One that a row names as its image is not.
        if (scan.outcome == "error" or file.by in ("path", "file name")) and not scan.unread_format:
            message = f"{table}, row {abs(file.row)}: '{file.path}' cannot be read. {scan.reason}"
            yield Problem("unreadable-file", message)
    if masks := tuple(path for path in files["path"].unique() if inspection.scans[path].is_mask):
        message = (
            f"{table} leads to {counted(len(masks), 'mask')} in the place of scans: "
            f"{listing(masks, limit=3, width=200)}. A picture of a few flat colours shows no tissue, and may "
            "give the outcome away. Name only the scans as images, and the masks in a 'region' column."
        )
        yield Problem("mask", message, leave_out_files=masks)
    for file in files[files["path"].isin(inspection.faulty_outlines)].itertuples():
        fault = inspection.faulty_outlines[file.path]
        yield Problem(
            FAULTY_OUTLINE, f"{table}, row {abs(file.row)}: the outline of '{file.path}' is wrong. {fault}"
        )
    for bag in files["bag"][unusable.groupby(files["bag"]).transform("all")].unique():
        yield Problem("empty-bag", f"'{bag}' has no readable image. Export its scans again or remove it.")
    yield from _copies(files, inspection)


def _file_warnings(imported: Import, files: pd.DataFrame, inspection: Inspection) -> Iterator[Problem]:
    table = imported.table.name
    for file in files[files["path"].isin(inspection.blank)].itertuples():
        message = f"{table}, row {abs(file.row)}: '{file.path}' is blank, and is left out. Export it again."
        yield Problem("blank-image", message, "warning")
    yield from _dicom_ids(files, inspection)
    usable = files[~files["path"].isin(inspection.unusable)]
    if counts := {path: count for path in usable["path"] if (count := inspection.scans[path].blank_frames)}:
        message = (
            f"Sampling met {counted(sum(counts.values()), 'blank frame')} in {counted(len(counts), 'file')}, "
            f"such as '{next(iter(counts))}'. A blank frame is never used: the nearest with a picture is."
        )
        yield Problem("blank-frames", message, "warning")
    yield from _sides(imported, usable, inspection)
    for path in usable["path"]:
        for warning in inspection.warnings.get(path, ()):
            yield Problem(warning.kind, warning.message, "note" if warning.is_note else "warning")


def _sides(imported: Import, files: pd.DataFrame, inspection: Inspection) -> Iterator[Problem]:
    table, sides_are_eyes = imported.table.name, header_key(imported.columns.side or "") == "eye"
    for file in files[files["side"] != ""].itertuples():
        if (stated := inspection.scans[file.path].side) not in (None, file.side):
            message = (
                f"{table}, row {abs(file.row)}: the table says {file.side}, but the DICOM header of "
                f"'{file.path}' says {stated}. Check which is right."
            )
            yield Problem("wrong-side", message, "warning")
    eyes = files["path"].map(lambda path: inspection.eyes.get(path, "")).astype(str)
    eyes = eyes.mask((eyes == "") & sides_are_eyes, files["side"])
    for bag, pair in disagreements(files.assign(eye=eyes)[eyes != ""], "bag", "eye"):
        first, second = (f"'{file.path}' is of the {file.eye}" for file in pair.itertuples())
        message = (
            f"'{bag}' holds both eyes under one outcome: {first}, and {second}. If the outcome is one eye's, "
            "give each eye a row, with OD or OS in an 'eye' column, or a column, such as 'label_OD'."
        )
        yield Problem("both-eyes", message, "warning")


def _copies(files: pd.DataFrame, inspection: Inspection) -> Iterator[Problem]:
    owner = dict(zip(files["path"], files["patient"], strict=True))
    sizes = files["patient"].value_counts()
    shared = defaultdict(list)
    for group in inspection.copies:
        if len(patients := tuple(sorted({owner[path] for path in group if path in owner}))) > 1:
            shared[patients].append([path for path in group if path in owner])
    for patients, groups in shared.items():
        one_each = [next(path for path in groups[0] if owner[path] == patient) for patient in patients]
        message = (
            f"Patients {listing(patients)} share {counted(len(groups), 'image')}: "
            f"{listing(one_each, limit=3, width=200)} are the same picture, perhaps resized or mirrored. A "
            "model would be tested on an image that it was trained on. "
        )
        if len(patients) == 2:
            smaller = min(reversed(patients), key=sizes.__getitem__)
            hint = (
                f"Give them one id if they are one person, or do without '{smaller}', with "
                f"{setting('leave_out', smaller)}."
            )
            yield Problem("duplicate-image", message + hint, leave_out=(smaller,))
        else:
            hint = "If it is a title screen, remove it from the folder."
            yield Problem("duplicate-image", message + hint, leave_out_files=tuple(chain(*groups)))


def _dicom_ids(files: pd.DataFrame, inspection: Inspection) -> Iterator[Problem]:
    """The messages name files, never the ids, which may be hospital numbers."""
    ids = files["path"].map(lambda path: inspection.scans[path].patient_id or None)
    pairs = files.assign(dicom=ids).dropna(subset="dicom")
    for patient, group in disagreements(pairs, "patient", "dicom"):
        message = (
            f"The files of patient '{patient}' carry {len(group)} different DICOM patient ids (compare "
            f"{listing(group['path'].iloc[:2], width=200)}). Check that they are all of one person."
        )
        yield Problem("mixed-patients", message, "warning")
    for _, group in disagreements(pairs, "dicom", "patient"):
        message = (
            f"Patients {listing(group['patient'])} have the same DICOM patient id. That is harmless if the "
            "export gave everyone one id; if they are one person, give them one id in the table."
        )
        yield Problem("shared-dicom-id", message, "warning")
