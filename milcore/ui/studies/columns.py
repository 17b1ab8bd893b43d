"""Step 2: which column is which, and which outcome is positive."""

from functools import partial

import streamlit as st

from milcore.cohort.columns import FROM_FILE_NAME, FROM_FOLDER, NO_COLUMN, Columns, propose_columns
from milcore.cohort.folder import ImageFolder
from milcore.cohort.headers import is_identifying
from milcore.cohort.importing import Import, import_cohort
from milcore.cohort.labels import known_positives, outcomes
from milcore.cohort.table import Table
from milcore.ui.studies.files import ChosenFiles
from milcore.ui.studies.memory import remember
from milcore.ui.text import plain
from milcore.words import counted

_PREVIEW_ROWS = 4
_MAX_OUTCOMES = 50
_DERIVED = {FROM_FILE_NAME: "(start of the file name)", FROM_FOLDER: "(the file's folder)"}


def choose_columns(chosen: ChosenFiles) -> Import | None:
    table = chosen.table
    shown = [header for header in table.headers if not is_identifying(header)]
    st.caption(f"{plain(table.name)} has {counted(len(table.cells), 'row')}. Confirm what milcore proposes.")
    st.dataframe(table.cells[shown].head(_PREVIEW_ROWS), hide_index=True)
    columns = _columns(table)
    if not (columns.patient and columns.label):
        st.info("Choose the columns that hold the patient and the outcome.")
        return None
    positive, negative, any_positive = _outcomes(table, columns.label)
    if not (positive and negative):
        st.info("Choose which outcome counts as positive, and which as negative.")
        return None
    folder = _subfolder(chosen.folder)
    matching = partial(
        import_cohort, columns=columns, positive=positive, negative=negative, any_positive=any_positive
    )
    with st.spinner("Matching rows to files"):
        imported = remember("import", (table, folder, matching.keywords), lambda: matching(table, folder))
    _say_how_it_matched(imported, len(table.cells))
    return imported


def _columns(table: Table) -> Columns:
    proposed = remember("proposal", table, lambda: propose_columns(table))

    def pick(title: str, proposal: str | None, others: dict[str, str], hint: str) -> str:
        options = [*table.headers, *others]
        choice = st.selectbox(
            title,
            options,
            index=options.index(proposal) if proposal in options else None,
            format_func=lambda option: others.get(option, option),
            help=hint,
        )
        return choice or NO_COLUMN

    none = {NO_COLUMN: "(none)"}
    with st.container(horizontal=True):
        patient = pick("Patient", proposed.patient, _DERIVED, "A pseudonym. It shows on every page.")
        label = pick("Outcome", proposed.label, {}, "What the model should predict: the label.")
        image = pick(
            "Image or folder",
            proposed.image,
            {NO_COLUMN: "(match by patient)"},
            "Without one, files are matched by the patient's folder, file names or DICOM patient id.",
        )
    with st.container(horizontal=True):
        center = pick("Centre", proposed.center, none, "With two or more, each is also held out in turn.")
        bag = st.multiselect(
            "Eye, side or visit",
            table.headers,
            proposed.bag,
            placeholder="(one case per patient)",
            help="Columns that split a patient's images into cases (bags), each with its own outcome.",
        )
        angle = pick("Scan angle", proposed.angle, none, "For radial scans. Else from file names or DICOM.")
    return Columns(patient, label, image, center, angle, tuple(bag))


def _outcomes(table: Table, column: str) -> tuple[list[str], list[str], bool]:
    values = remember("outcomes", (table, column), lambda: outcomes(table.cells[column]))
    if len(values) > _MAX_OUTCOMES:
        st.warning(f"{plain(column)} holds {len(values):,} different values, so it is hardly the outcome.")
        return [], [], False
    with st.container(horizontal=True):
        positive = st.multiselect(
            "Positive outcome", values, known_positives(values), help="The model gives the risk of this."
        )
        rest = [value for value in values if value not in positive]
        negative = st.multiselect(
            "Negative outcome", rest, rest if positive else [], help="Rows with neither are left out."
        )
        per_image = st.selectbox(
            "The outcome is given for",
            [False, True],
            format_func=lambda any_: "each image; one positive decides" if any_ else "the whole case",
            help="If the table labels single images, a case is positive when any of its images is.",
        )
    return positive, negative, per_image


def _subfolder(folder: ImageFolder) -> ImageFolder:
    """Offered where files share names, as images and their masks do."""

    def holding_namesakes() -> list[str]:
        shared = (paths for paths in folder.scans.by_name.values() if len(paths) > 1)
        parents = {path.rpartition("/")[0] for paths in shared for path in paths}
        return sorted(parents - {""}) if len(parents) <= 10 else []

    options = remember("namesakes", folder, holding_namesakes)
    title = "Some folders hold files of the same name. Look only in"
    if not options or not (name := st.selectbox(title, options, index=None, placeholder="(all folders)")):
        return folder
    return remember("subfolder", (folder, name), lambda: ImageFolder(folder.root / name, confined=True))


def _say_how_it_matched(imported: Import, rows: int) -> None:
    files = imported.files
    matched = files["row"].nunique()
    if not matched:
        first = next(problem.message for problem in imported.problems if problem.severity == "error")
        st.warning(f"No row matches a file. Check the image column and the folder. {plain(first)}")
        return
    found, ways = counted(files["path"].nunique(), "file"), " and ".join(files["by"].unique())
    st.caption(f":material/link: {matched:,} of {counted(rows, 'row')} found {found}, by {ways}.")
