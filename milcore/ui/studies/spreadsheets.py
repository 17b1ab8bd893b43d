"""One table of a draft: uploaded or found among the scans, with its sheet and its encoding."""

from pathlib import Path

from milcore.cohort.matching.folder import ImageFolder
from milcore.imaging import Source
from milcore.tables.grids import MAX_TABLE_BYTES
from milcore.tables.table import SeveralSheetsError, Table, read_table
from milcore.tables.workbooks import TABLE_SUFFIXES
from milcore.ui.internals.uploads import drop_zone
from milcore.ui.studies.draft import Draft

_TEXT_SUFFIXES = (".csv", ".tsv", ".txt")
_MAX_OFFERED = 50
_UPLOADED = "/uploaded"  # No path among the scans starts with a slash.
_ENCODINGS = {
    "": "(as milcore guesses)",
    "cp1252": "Western European",
    "cp1250": "Central European",
    "cp1257": "Baltic",
    "cp1254": "Turkish",
    "cp1253": "Greek",
    "cp1251": "Cyrillic",
    "cp1255": "Hebrew",
    "cp1256": "Arabic",
    "cp874": "Thai",
    "cp932": "Japanese",
    "gb18030": "Chinese, simplified",
    "big5": "Chinese, traditional",
    "cp949": "Korean",
    "mac_roman": "Western, from an older Mac",
    "cp850": "Western, from MS-DOS",
    "utf-16": "UTF-16",
}


def tables_in(folder: ImageFolder | None) -> list[str]:
    near_the_top = (path for path in (folder.files if folder else ()) if path.count("/") < 2)
    return [path for path in near_the_top if path.lower().endswith(TABLE_SUFFIXES)][:_MAX_OFFERED]


def choose_table(
    draft: Draft,
    question: str,
    label: str,
    folder: ImageFolder | None,
    proposal: str,
    *,
    optional: bool = False,
    besides: Table | None = None,
) -> Table | None:
    def receive(sources: list[Source]) -> None:
        draft.uploads[question], draft.answers[question] = sources[0], _UPLOADED

    drop_zone(
        label, receive, key=f"{draft.name}-{question.replace(' ', '-')}",
        max_upload_size=MAX_TABLE_BYTES // 2**20, label_visibility="collapsed",
    )  # fmt: skip
    root = folder.root if folder else Path()
    titles = {path: path for path in tables_in(folder) if not (besides and besides.path == root / path)}
    if upload := draft.uploads.get(question):
        titles = {_UPLOADED: f"{upload.name} (uploaded)"} | titles
    if not titles:
        return None
    titles = {"": "(none)"} | titles if optional else titles
    chosen = draft.pick(
        question, f"{label} in use", list(titles), proposal,
        format_func=titles.__getitem__, placeholder="Or choose one among the scans",
    )  # fmt: skip
    if upload and chosen == _UPLOADED:
        # Placed among the scans, the table is known for a simulated cohort's if they are simulated.
        return _read(draft, question, root / Path(upload.name).name, upload, upload)
    if not chosen:
        return None
    path = root / chosen
    return _read(draft, question, path, Source.from_path(path), path.stat().st_mtime_ns)


def _read(draft: Draft, question: str, path: Path, source: Source, version: object) -> Table:
    data = None if source.path else source.data
    encoding = ""
    if draft.remember(f"{question}: encoded", (path, version), lambda: _in_a_code_page(source)):
        encoding = draft.pick(
            f"encoding of {path.name}",
            "Encoding",
            list(_ENCODINGS),
            "",
            format_func=_ENCODINGS.__getitem__,
            help="The file does not say how its letters are stored. Choose if they look wrong below.",
        )

    def table_or_sheets() -> Table | list[str]:
        try:
            return read_table(path, data, encoding=encoding or None)
        except SeveralSheetsError as error:
            return error.sheets

    found = draft.remember(question, (path, version, encoding), table_or_sheets)
    if isinstance(found, Table):
        return found
    hint = "Several sheets look like the table. Only one is read."
    sheet = draft.pick(f"sheet of the {question}", "Sheet", found, found[0], help=hint)
    return draft.remember(
        f"{question}: sheet", (path, version, sheet), lambda: read_table(path, data, sheet=sheet)
    )


def _in_a_code_page(source: Source) -> bool:
    if not source.name.lower().endswith(_TEXT_SUFFIXES):
        return False
    try:
        with source.open() as file:
            file.read(MAX_TABLE_BYTES).decode()
    except UnicodeError:
        return True
    except OSError:  # `read_table` says why.
        pass
    return False
