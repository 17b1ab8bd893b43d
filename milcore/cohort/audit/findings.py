"""What the files of a cohort turned out to hold that would spoil a study."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import chain

import pandas as pd

from milcore.cohort.audit.inspection import Inspection
from milcore.cohort.problems import Problem
from milcore.doors import setting
from milcore.words import counted, listing


def file_errors(table: str, files: pd.DataFrame, inspection: Inspection) -> Iterator[Problem]:
    """What no study may be trained or validated with. `files` are as `Import.files`."""
    unusable = files["path"].isin(inspection.unusable)
    yield from _unreadable(table, files[unusable], inspection)
    yield from _masks(table, files, inspection)
    for bag in files["bag"][unusable.groupby(files["bag"]).transform("all")].unique():
        yield Problem("empty-bag", f"'{bag}' has no readable image. Export its scans again or remove it.")
    yield from _copies(files, inspection)


def file_warnings(
    table: str, files: pd.DataFrame, inspection: Inspection, *, sides_are_eyes: bool
) -> Iterator[Problem]:
    for file in files[files["path"].isin(inspection.blank)].itertuples():
        message = f"{table}, row {file.row}: '{file.path}' is blank, and is left out. Export it again."
        yield Problem("blank-image", message, "warning")
    yield from _dicom_ids(files, inspection)
    usable = files[~files["path"].isin(inspection.unusable)]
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


def _unreadable(table: str, files: pd.DataFrame, inspection: Inspection) -> Iterator[Problem]:
    for file in files[~files["path"].isin(inspection.blank)].itertuples():
        scan = inspection.scans[file.path]
        # A report among a folder's scans is expected. One that a row names as its image is not.
        if (scan.outcome == "error" or file.by in ("path", "file name")) and not scan.unread_format:
            message = f"{table}, row {file.row}: '{file.path}' cannot be read. {scan.reason}"
            yield Problem("unreadable-file", message)


def _masks(table: str, files: pd.DataFrame, inspection: Inspection) -> Iterator[Problem]:
    if masks := tuple(path for path in files["path"].unique() if inspection.scans[path].is_mask):
        message = (
            f"{table} leads to {counted(len(masks), 'mask')} in the place of scans: "
            f"{listing(masks, limit=3, width=200)}. A picture of a few flat colours shows no tissue, and may "
            "give the outcome away. Move masks out of the folder, or name only the scans in the table."
        )
        yield Problem("mask", message, leave_out_files=masks)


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
