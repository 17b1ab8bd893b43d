"""Every file of a report, and the ways to hand them over: in a folder or in a zip."""

from collections.abc import Mapping
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import pandas as pd

from milcore.analysis.blocks import Download, FigureBlock, TableBlock
from milcore.analysis.report.contents import Report, assemble
from milcore.analysis.report.data import json_file
from milcore.analysis.report.drawing import picture_files
from milcore.analysis.report.page import html_page
from milcore.analysis.report.typesetting import latex_table, workbook
from milcore.analysis.report.word import word_file
from milcore.analysis.selected import Selected
from milcore.atomic import replace_files, sweep
from milcore.cohort.predictions.reading import COLUMNS
from milcore.errors import MilcoreError
from milcore.progress import OnProgress, Progress, ignore_progress
from milcore.tables.writing import csv_bytes

PAGE = "report.html"
WORD = "report.docx"
CONTENTS = "report-files.txt"


def report_files(selected: Selected, on_progress: OnProgress = ignore_progress) -> dict[str, bytes]:
    """Make every file, by its relative path."""
    report = assemble(selected, on_progress)
    figures, drawn = [block for block in report.blocks if isinstance(block, FigureBlock)], {}
    for done, figure in enumerate(figures, 1):
        drawn[figure.name] = picture_files(figure, stamp=report.stamp)
        on_progress(Progress("Drawing figures", done, len(figures)))
    paragraphs = (f"{section.title}. {section.blocks[0]}\n" for section in report.methods)
    return {
        PAGE: html_page(report, {name: files["svg"] for name, files in drawn.items()}).encode(),
        WORD: word_file(report, {name: files.pop("png") for name, files in drawn.items()}),
        "report.json": json_file(report, selected.selection),
        "methods.txt": "\n".join(paragraphs).encode(),
        **{f"figures/{name}.{kind}": data for name, files in drawn.items() for kind, data in files.items()},
        **_table_files(report, selected),
    }


def _table_files(report: Report, selected: Selected) -> dict[str, bytes]:
    tables = [block for block in report.blocks if isinstance(block, TableBlock)]
    long = [TableBlock(b.name, f"{b.label}.", b.frame()) for b in report.blocks if isinstance(b, Download)]
    frames = {table.name: table.as_text().assign(**table.about) for table in (*tables, *long)}
    frames["case-predictions"] = pd.concat(
        series.rows[list(COLUMNS)].assign(threshold=series.thresholds) for series in selected.risks
    )
    if report.stamp:
        tables, long = (
            [replace(t, caption=f"{report.stamp}. {t.caption}") for t in ts] for ts in (tables, long)
        )
    return (
        {f"tables/{name}.csv": csv_bytes(selected.with_context(frame)) for name, frame in frames.items()}
        | {f"tables/{table.name}.tex": latex_table(table).encode() for table in tables}
        | {"tables.xlsx": workbook([*tables, *long])}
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
