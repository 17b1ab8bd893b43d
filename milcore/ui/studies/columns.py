"""Which column is which, and how the rows find their files."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import streamlit as st

from milcore.cohort.choices import FROM_FILE_NAME, FROM_FOLDER, NO_COLUMN, ImportChoices
from milcore.cohort.columns import propose_bag, propose_columns
from milcore.cohort.gathering import Tables, gather_tables
from milcore.cohort.importing import Import, import_cohort
from milcore.cohort.matching.folder import ImageFolder
from milcore.cohort.sided import paired_columns
from milcore.study import Study
from milcore.tables.identifiers import identifying_columns
from milcore.tables.table import Table
from milcore.ui.studies.draft import Draft
from milcore.ui.studies.files import ChosenFiles
from milcore.ui.studies.names import choose_pattern
from milcore.ui.studies.outcomes import choose_outcomes
from milcore.ui.studies.outlines import choose_outlines, preview_outlines
from milcore.ui.studies.scans import listed
from milcore.ui.text import plain
from milcore.words import counted

_TABLE_ROWS = 4
_DERIVED = {FROM_FILE_NAME: "(in the file name)", FROM_FOLDER: "(the file's folder)"}
_NONE = {NO_COLUMN: "(none)"}
_FOUND = "@found"
_OF_IMAGES = {
    "view": ("View", "Such as L1 or transverse. It names the image's tile."),
    "side": ("Side of the image", "Left or right. Files of the other side are then left out."),
    "image_label": ("Grade or outcome of the image", "Never trained on. It judges where attention falls."),
}


@dataclass(frozen=True)
class Matched:
    files: ChosenFiles
    imported: Import

    def changed(self, draft: Draft, slot: str, **changes: object) -> Import:
        """Import anew, if the changes to the choices amount to any."""
        choices = self.imported.choices.changed(**changes)
        is_same = choices == self.imported.choices
        return self.imported if is_same else _import(draft, slot, self.files, choices)


def choose_columns(draft: Draft, chosen: ChosenFiles, *, validates: Study | None = None) -> Matched | None:
    for table in (chosen.table, *chosen.joined):
        _show_rows(table)
    chosen = replace(chosen, folder=_subfolder(draft, chosen.folder))
    choices = _patient_and_files(draft, chosen)
    if not choices.patient:
        st.info("Choose the column that holds the patient.")
        return None
    choices = choices.changed(pattern=choose_pattern(draft, chosen, choices))
    choices = choices.changed(missing=_missing_codes(draft, chosen, choices))
    # An outcome that has a column for each eye gives each eye a row.
    table = _gathered(draft, "gathered", chosen, choices.changed(label=draft.answers.get("label"))).main
    unsplit = choices.changed(label=chosen.table.headers[0])
    whole = _gathered(draft, "unsplit", chosen, unsplit).main if table.by_side else table
    offered = draft.remember("offered", whole, lambda: [*whole.headers, *paired_columns(whole)])
    outcomes = choose_outcomes(draft, table, offered, validates)
    choices = _cases(draft, table, choices.changed(label=outcomes and outcomes["label"]))
    if outcomes is None:
        return None
    bare = Matched(chosen, _import(draft, "import", chosen, choices.changed(**outcomes)))
    imported = bare.changed(draft, "import with details", **_details(draft, table, bare.imported))
    _say_how_it_matched(imported, len(table.cells))
    matched = Matched(chosen, imported)
    if validates and not validates.manifest.finds_lesions:
        return Matched(chosen, matched.changed(draft, "import with outlines", region=NO_COLUMN))
    return _with_outlines(draft, matched)


def _with_outlines(draft: Draft, matched: Matched) -> Matched:
    is_open = bool(matched.imported.outlines.cells or draft.answers.get("outlines"))
    with st.expander("Outlines of lesions", expanded=is_open):
        changes, coco = choose_outlines(draft, matched.imported)
        files = replace(matched.files, coco=coco)
        imported = matched.changed(draft, "import with outlines", **changes)
        imported = _import(draft, "import with outlines", files, imported.choices) if coco else imported
        preview_outlines(draft, imported)
    return Matched(files, imported)


def _gathered(draft: Draft, slot: str, files: ChosenFiles, choices: ImportChoices) -> Tables:
    return draft.remember(slot, (files, choices), lambda: gather_tables(files.table, choices, files.joined))


def _import(draft: Draft, slot: str, files: ChosenFiles, choices: ImportChoices) -> Import:
    def match() -> Import:
        with st.spinner("Matching rows to files"):
            return import_cohort(files.table, files.folder, choices, files.joined, files.coco)

    return draft.remember(slot, (files, choices), match)


def _show_rows(table: Table) -> None:
    patient = propose_columns(table).patient
    hidden = set(identifying_columns(table.cells, table.cells.get(patient))) - {patient}
    st.caption(" ".join(map(plain, [f"{table.name} has {counted(len(table.cells), 'row')}.", *table.notes])))
    st.dataframe(table.cells.drop(columns=list(hidden)).head(_TABLE_ROWS), hide_index=True)


def _column(
    draft: Draft, title: str, headers: Sequence[str], proposal: str | None, others: dict[str, str], hint: str
) -> str:
    titles = {header: header for header in headers} | others
    return draft.pick(title, title, titles, proposal or NO_COLUMN, help=hint)


def _patient_and_files(draft: Draft, chosen: ChosenFiles) -> ImportChoices:
    table = chosen.table
    proposed = draft.remember("proposal", table, lambda: propose_columns(table))
    with st.container(horizontal=True):
        hint = "A pseudonym. It shows on every page."
        patient = _column(draft, "Patient", table.headers, proposed.patient, _DERIVED, hint)
        hint = "Without one, files are matched by the patient's folder, file names or DICOM patient id."
        image = _column(
            draft, "Image or folder", table.headers, proposed.image, {NO_COLUMN: "(match by patient)"}, hint
        )
    return chosen.choices.changed(patient=patient, image=image)


def _missing_codes(draft: Draft, chosen: ChosenFiles, choices: ImportChoices) -> list[str]:
    suspected = _gathered(draft, "codes", chosen, choices).suspected_codes
    typed = draft.answers.get("missing", [])
    title = f"Missing values: {plain(', '.join(draft.answers.get('missing', suspected)) or 'blank cells')}"
    with st.expander(title, expanded=bool(suspected), key=f"{draft.name}-missing"):
        return draft.pick_several(
            "missing",
            "Codes for a missing value",
            list(dict.fromkeys([*suspected, *typed])),
            suspected,
            accept_new_options=True,
            placeholder="Type one, such as -99 or age=999",
            help="-99 applies to every column, and age=999 to one. Those proposed lie far from their "
            "column's other values.",
        )


def _cases(draft: Draft, table: Table, choices: ImportChoices) -> ImportChoices:
    proposed = draft.remember("proposal for cases", table, lambda: propose_columns(table))
    pattern = choices.file_pattern
    usual = draft.remember("bag", (table, choices), lambda: propose_bag(table, choices, pattern))
    fields = (
        [name for name in pattern.fields if name != "patient" and not table.find(name)] if pattern else []
    )
    with st.container(horizontal=True):
        hint = "In training, each of two or more is also held out in turn."
        center = _column(draft, "Centre", table.headers, proposed.center, _NONE, hint)
        bag = draft.pick_several(
            "bag",
            "Eye, side or visit",
            {name: f"{name} (in the file name)" for name in fields} | {name: name for name in table.headers},
            usual,
            placeholder="(one case per patient)",
            help="Columns that split a patient's images into cases (bags), each with its own outcome.",
        )
        hint = "For radial scans. Else from file names or DICOM."
        angle = _column(draft, "Scan angle", table.headers, proposed.angle, _NONE, hint)
    # With no column proposed, a field of the pattern or of the second table may yet give the angle.
    return choices.changed(center=center, bag=bag, angle=angle if angle or proposed.angle else None)


def _details(draft: Draft, table: Table, imported: Import) -> dict[str, object]:
    """Offer the rarer columns, and return those that the user changed."""
    changes: dict[str, object] = {}
    with st.expander("Columns about single images"), st.container(horizontal=True):
        for role, (title, hint) in _OF_IMAGES.items():
            others = {_FOUND: "(by its name, if there is one)"} | _NONE
            header = _column(draft, title, imported.detail_columns, _FOUND, others, hint)
            changes |= {} if header == _FOUND else {role: header}
        if imported.columns.image:
            used = list(imported.columns.more_images or ())
            offered = [header for header in table.headers if header != imported.columns.image]
            more = draft.pick_several("more images", "Further columns of files", offered, used)
            changes |= {} if more == used else {"more_images": more}
    return changes


def _subfolder(draft: Draft, folder: ImageFolder) -> ImageFolder:
    """Offer a subfolder where files share names, as originals and their copies do."""

    def with_shared_names() -> list[str]:
        shared = (paths for paths in folder.scans.by_name.values() if len(paths) > 1)
        parents = {path.rpartition("/")[0] for paths in shared for path in paths}
        return sorted(parents - {""}) if len(parents) <= 10 else []

    if not (options := draft.remember("subfolders", folder, with_shared_names)):
        return folder
    title = "Some folders hold files of the same name. Look only in"
    name = draft.pick_or_none("subfolder", title, options, "(all folders)")
    return listed(draft, folder.root / name, "subfolder") if name else folder


def _say_how_it_matched(imported: Import, rows: int) -> None:
    files = imported.files
    matched = files["row"].nunique()
    if not matched:
        first = next((problem.message for problem in imported.problems if problem.severity == "error"), "")
        st.warning(f"No row matches a file. Check the image column and the folder. {plain(first)}")
        return
    found, ways = counted(files["path"].nunique(), "file"), " and ".join(files["by"].unique())
    joins = [plain(p.message) for p in imported.problems if p.kind in ("joined", "join-gaps")]
    count = f":material/link: {matched:,} of {counted(rows, 'row')} found {found}, by {ways}."
    st.caption(" ".join([count, *joins]))
