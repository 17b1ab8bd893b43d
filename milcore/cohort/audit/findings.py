"""What the files of a cohort turned out to hold that would spoil a study."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

import pandas as pd

from milcore.cohort.audit.inspection import Inspection
from milcore.cohort.problems import Problem
from milcore.words import counted, listing


def file_findings(
    table: str, files: pd.DataFrame, inspection: Inspection, *, sides_are_eyes: bool
) -> Iterator[Problem]:
    """`files` are as `Import.files`, with `usable` for those that hold a scan."""
    yield from _unusable(table, files, inspection)
    yield from _empty_bags(files, files["usable"])
    yield from _copies(files, inspection)
    yield from _dicom_ids(files, inspection)
    usable = files[files["usable"]]
    yield from _blank_frames(usable, inspection)
    yield from _sides(table, usable, inspection, sides_are_eyes=sides_are_eyes)
    for path in usable["path"]:
        for warning in inspection.warnings.get(path, ()):
            yield Problem(warning.kind, warning.message, "note" if warning.is_note else "warning")


def unread_formats(reasons: Mapping[str, str]) -> Iterator[Problem]:
    """One warning for each format. `reasons` has, by path, the format's name and the export to use."""
    by_format = defaultdict(list)
    for path, reason in reasons.items():
        by_format[reason].append(path)
    for reason, paths in by_format.items():
        yield Problem("unread-format", f"Left out: {listing(paths, limit=1, width=200)}. {reason}", "warning")


def _unusable(table: str, files: pd.DataFrame, inspection: Inspection) -> Iterator[Problem]:
    for file in files[~files["usable"]].itertuples():
        scan, place = inspection.scans[file.path], f"{table}, row {file.row}: '{file.path}'"
        # A report among a folder's scans is expected. One that a row names as its image is not.
        is_fault = scan.outcome == "error" or file.by in ("path", "file name")
        if file.path in inspection.blank:
            yield Problem("blank-image", f"{place} is blank, and is left out. Export it again.", "warning")
        elif is_fault and not scan.unread_format:
            yield Problem("unreadable-file", f"{place} cannot be read. {scan.reason}")


def _blank_frames(files: pd.DataFrame, inspection: Inspection) -> Iterator[Problem]:
    counts = {path: count for path in files["path"] if (count := inspection.scans[path].blank_frames)}
    if counts:
        message = (
            f"Sampling met {counted(sum(counts.values()), 'blank frame')} in {counted(len(counts), 'file')}, "
            f"such as '{next(iter(counts))}'. A blank frame is never used: the nearest with a picture is."
        )
        yield Problem("blank-frames", message, "warning")


def _sides(
    table: str, files: pd.DataFrame, inspection: Inspection, *, sides_are_eyes: bool
) -> Iterator[Problem]:
    for file in files[files["side"] != ""].itertuples():
        if (stated := inspection.scans[file.path].side) not in (None, file.side):
            message = (
                f"{table}, row {file.row}: the table says {file.side}, but the DICOM header of '{file.path}' "
                f"says {stated}. Check which is right."
            )
            yield Problem("wrong-side", message, "warning")
    eyes = files["path"].map(lambda path: inspection.eyes.get(path, "")).astype(str)
    eyes = eyes.mask((eyes == "") & sides_are_eyes, files["side"])
    one_each = files.assign(eye=eyes)[eyes != ""].drop_duplicates(["bag", "eye"])
    for bag, pair in one_each[one_each.duplicated("bag", keep=False)].groupby("bag", sort=False):
        first, second = (f"'{file.path}' is of the {file.eye}" for file in pair.itertuples())
        message = (
            f"'{bag}' holds both eyes under one outcome: {first}, and {second}. If the outcome is one eye's, "
            "give each eye a row, with OD or OS in a 'bag' column."
        )
        yield Problem("both-eyes", message, "warning")


def _empty_bags(files: pd.DataFrame, usable: pd.Series) -> Iterator[Problem]:
    for bag in files["bag"][~files["bag"].isin(files["bag"][usable])].unique():
        yield Problem("empty-bag", f"'{bag}' has no readable image. Export its scans again or remove it.")


def _copies(files: pd.DataFrame, inspection: Inspection) -> Iterator[Problem]:
    owner = dict(zip(files["path"], files["patient"], strict=True))
    sizes = files["patient"].value_counts()
    shared = defaultdict(list)
    for group in inspection.copies:
        one_each = {owner[path]: path for path in reversed(group) if path in owner}
        if len(one_each) > 1:
            patients = tuple(sorted(one_each))
            shared[patients].append([one_each[patient] for patient in patients])
    for patients, groups in shared.items():
        message = (
            f"Patients {listing(patients)} share {counted(len(groups), 'image')}: "
            f"{listing(groups[0], limit=3, width=200)} are the same picture. A model would be tested on an "
            "image that it was trained on. "
        )
        if len(patients) == 2:
            smaller = min(reversed(patients), key=sizes.__getitem__)
            cure = "Give them one id if they are one person, or leave one of them out."
            yield Problem("duplicate-image", message + cure, leave_out=(smaller,))
        else:
            yield Problem("duplicate-image", message + "If it is a title screen, remove it from the folder.")


def _dicom_ids(files: pd.DataFrame, inspection: Inspection) -> Iterator[Problem]:
    """The messages name files, never the ids, which may be hospital numbers."""
    ids = files["path"].map(lambda path: inspection.scans[path].patient_id or None)
    pairs = files.assign(dicom=ids).dropna(subset="dicom").drop_duplicates(["patient", "dicom"])
    for patient, group in pairs[pairs.duplicated("patient", keep=False)].groupby("patient", sort=False):
        message = (
            f"The files of patient '{patient}' carry {len(group)} different DICOM patient ids (compare "
            f"{listing(group['path'].iloc[:2], width=200)}). Check that they are all of one person."
        )
        yield Problem("mixed-patients", message, "warning")
    for _, group in pairs[pairs.duplicated("dicom", keep=False)].groupby("dicom", sort=False):
        message = (
            f"Patients {listing(group['patient'])} have the same DICOM patient id. That is harmless if the "
            "export gave everyone one id; if they are one person, give them one id in the table."
        )
        yield Problem("shared-dicom-id", message, "warning")
