"""Every file of a report, and the ways to hand them over: in a folder or in a zip."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import pandas as pd

from milcore.analysis.report.document import SIMULATED, Figure, ReportTable, Section
from milcore.analysis.report.drawing import picture_files
from milcore.analysis.report.findings import Findings, measure
from milcore.analysis.report.methods_text import methods_sections
from milcore.analysis.report.page import cautions, html_page
from milcore.analysis.report.results import results_sections, summary
from milcore.analysis.report.scope import Scope
from milcore.analysis.report.tripod import checklist_table
from milcore.analysis.report.typesetting import latex_table, workbook
from milcore.analysis.report.word import word_file
from milcore.analysis.tables import as_text, tidy_table, with_context
from milcore.analysis.utility import net_benefit_table
from milcore.atomic import replace_files, sweep
from milcore.cohort.predictions.reading import COLUMNS
from milcore.errors import MilcoreError
from milcore.progress import OnProgress, Progress, ignore_progress
from milcore.tables.writing import csv_bytes

PAGE = "report.html"
WORD = "report.docx"
CONTENTS = "report-files.txt"


def report_files(scope: Scope, on_progress: OnProgress = ignore_progress) -> dict[str, bytes]:
    """By relative path."""
    findings = measure(scope, on_progress)
    opening, methods = summary(scope, findings), methods_sections(scope)
    results = results_sections(scope, findings)
    results.append(Section("Reporting checklist", [checklist_table(methods, results)]))
    blocks = [block for section in (opening, *results) for block in section.blocks]
    figures = [block for block in blocks if isinstance(block, Figure)]
    files = _figure_files(figures, scope, on_progress)
    drawings = {figure.name: files[f"figures/{figure.name}.svg"] for figure in figures}
    page = html_page(scope, summary=opening, methods=methods, results=results, drawings=drawings)
    word = word_file(
        f"Report: {scope.dataset.name}",
        cautions=list(cautions(scope)),
        summary=opening,
        methods=methods,
        results=results,
        pictures={figure.name: files.pop(f"figures/{figure.name}.png") for figure in figures},
        stamp=_stamp(scope),
    )
    paragraphs = (f"{section.title}. {section.blocks[0]}\n" for section in methods)
    return (
        {PAGE: page.encode(), WORD: word, "methods.txt": "\n".join(paragraphs).encode()}
        | files
        | _table_files([block for block in blocks if isinstance(block, ReportTable)], scope, findings)
    )


def _stamp(scope: Scope) -> str:
    return SIMULATED if scope.dataset.simulated else ""


def _figure_files(figures: Sequence[Figure], scope: Scope, on_progress: OnProgress) -> dict[str, bytes]:
    files: dict[str, bytes] = {}
    for done, figure in enumerate(figures, 1):
        drawn = picture_files(figure.plot, figure.name, stamp=_stamp(scope))
        files |= {f"figures/{figure.name}.{extension}": data for extension, data in drawn.items()}
        on_progress(Progress("Drawing figures", done, len(figures)))
    return files


def _table_files(tables: list[ReportTable], scope: Scope, findings: Findings) -> dict[str, bytes]:
    results, utilities = list(findings.results.values()), list(findings.utilities.values())
    numbers = [ReportTable("all-measures", "Every measure at full precision.", tidy_table(results))]
    cases = pd.concat(each.rows[list(COLUMNS)].assign(threshold=each.thresholds) for each in scope.risks)
    tables = [replace(table, frame=as_text(table.frame)) for table in tables]
    frames = {table.name: table.frame for table in (*tables, *numbers)}
    frames |= {"decision-curves": net_benefit_table(utilities), "case-predictions": cases}
    frames = {name: with_context(frame, scope.dataset, scope.selection) for name, frame in frames.items()}
    if scope.dataset.simulated:
        tables, numbers = (
            [replace(table, caption=f"{SIMULATED}. {table.caption}") for table in group]
            for group in (tables, numbers)
        )
    return (
        {f"tables/{name}.csv": csv_bytes(frame) for name, frame in frames.items()}
        | {f"tables/{table.name}.tex": latex_table(table).encode() for table in tables}
        | {"tables.xlsx": workbook([*tables, *numbers])}
    )


def check_folder(folder: Path) -> None:
    for path in (folder, *folder.parents):
        if path.exists() and not path.is_dir():
            raise MilcoreError(f"{path} is a file. Give a folder for the report.")


def write_files(files: Mapping[str, bytes], folder: Path) -> Path:
    """Replaces an earlier report in `folder`, and no other file. Returns the page's path."""
    check_folder(folder)
    sweep()
    listing = folder / CONTENTS
    listed = listing.read_text(encoding="utf-8", errors="replace").splitlines() if listing.is_file() else []
    for name in files:
        if (folder / name).exists() and name not in listed:
            raise MilcoreError(
                f"{folder / name} is not from an earlier report, and would be overwritten. Move it, or "
                "choose another folder."
            )
    present = [*folder.glob("*"), *folder.glob("figures/*"), *folder.glob("tables/*")]
    names = {path.relative_to(folder).as_posix() for path in present if path.is_file()}
    earlier = [name for name in dict.fromkeys([PAGE, *listed, CONTENTS]) if name in names]
    replace_files(folder, earlier, {PAGE: files[PAGE], **files, CONTENTS: "\n".join(files).encode()})
    return folder / PAGE


def zipped(files: Mapping[str, bytes]) -> bytes:
    archive = BytesIO()
    with ZipFile(archive, "w", ZIP_DEFLATED) as contents:
        for name, data in files.items():
            contents.writestr(name, data)
    return archive.getvalue()
