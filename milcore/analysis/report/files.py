"""Every file of a report, and the ways to hand them over: in a folder or in a zip."""

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from datetime import date
from io import BytesIO
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import pandas as pd
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from milcore.analysis.blocks import About, Block, Download, FigureBlock, Section, TableBlock, with_about
from milcore.analysis.report.checklist import checklist
from milcore.analysis.report.contents import Report, assemble
from milcore.analysis.report.drafting import compose
from milcore.analysis.report.drawing import picture_files
from milcore.analysis.report.examples import Picture
from milcore.analysis.report.manuscript import Manuscript
from milcore.analysis.report.typesetting import latex_table, page_wide_parts, workbook
from milcore.analysis.report.word import manuscript_file, word_file
from milcore.analysis.selected import Selected
from milcore.analysis.selection import Selection
from milcore.analysis.series import Scored
from milcore.atomic import replace_files, sweep
from milcore.cohort.predictions.reading import COLUMNS
from milcore.errors import MilcoreError
from milcore.outcome import CLASS
from milcore.progress import OnProgress, Progress, ignore_progress
from milcore.tables.writing import csv_bytes
from milcore.version import __version__

PAGE = "report.html"
WORD = "report.docx"
MANUSCRIPT = "manuscript.docx"
CONTENTS = "report-files.txt"
_JSON_FORMAT = 1
_TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).parent),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def report_files(selected: Selected, on_progress: OnProgress = ignore_progress) -> dict[str, bytes]:
    """Make every file, by its relative path."""
    report = assemble(selected, on_progress)
    manuscript = compose(selected, report)
    report = replace(report, results=[*report.results, checklist(manuscript, report)])
    figures, drawn = [block for block in report.blocks if isinstance(block, FigureBlock)], {}
    for done, figure in enumerate(figures, 1):
        drawn[figure.name] = picture_files(figure, stamp=report.stamp, scope=report.scope(figure.about))
        on_progress(Progress("Drawing figures", done, len(figures)))
    paragraphs = (f"{section.title}. {section.blocks[0]}\n" for section in report.methods)
    return {
        PAGE: html_page(report, {name: files["svg"] for name, files in drawn.items()}).encode(),
        WORD: word_file(report, {name: files.pop("png") for name, files in drawn.items()}),
        **_manuscript_files(manuscript),
        "report.json": json_file(report, selected.selection),
        "methods.txt": "\n".join(paragraphs).encode(),
        **{f"figures/{name}.{kind}": data for name, files in drawn.items() for kind, data in files.items()},
        **_table_files(report, selected),
    }


def _manuscript_files(manuscript: Manuscript) -> dict[str, bytes]:
    """Make the Word file, and each of its figures alone, as journals ask."""
    drawn = {
        figure: {"png": figure.png}
        if isinstance(figure, Picture)
        else picture_files(figure, stamp=manuscript.supplement.stamp, kinds=("png", "pdf"))
        for figure in manuscript.displays
        if not isinstance(figure, TableBlock)
    }
    files = {MANUSCRIPT: manuscript_file(manuscript, {figure.name: drawn[figure]["png"] for figure in drawn})}
    for number, formats in enumerate(drawn.values(), 1):
        kind = "pdf" if "pdf" in formats else "png"
        files[f"figures/manuscript-figure-{number}.{kind}"] = formats[kind]
    return files


def _table_files(report: Report, selected: Selected) -> dict[str, bytes]:
    tables = [block for block in report.blocks if isinstance(block, TableBlock)]
    long = [TableBlock(b.name, f"{b.label}.", b.frame()) for b in report.blocks if isinstance(b, Download)]
    cases = pd.concat(map(_case_predictions, selected.risks))

    def captioned(table: TableBlock) -> TableBlock:
        caption = report.scoped(table.caption, table.about)
        return replace(table, caption=f"{report.stamp}. {caption}" if report.stamp else caption)

    def csv(frame: pd.DataFrame, about: About) -> bytes:
        return csv_bytes(with_about(frame, selected.context(about)))

    return (
        {f"tables/{table.name}.csv": csv(table.as_text(), table.about) for table in (*tables, *long)}
        | {"tables/case-predictions.csv": csv(cases, {})}
        | {f"tables/{table.name}.tex": latex_table(captioned(table)).encode() for table in tables}
        | {"tables.xlsx": workbook(list(map(captioned, (*tables, *long))))}
    )


def _case_predictions(series: Scored) -> pd.DataFrame:
    """Write them as a study does: with more than two classes, `label` holds the class."""
    table = series.rows[[*COLUMNS, *series.outcome.risk_columns]].assign(threshold=series.thresholds)
    return table.assign(label=series.rows[CLASS]) if CLASS in series.rows else table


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


def json_file(report: Report, selection: Selection) -> bytes:
    document = {
        "format": _JSON_FORMAT,
        "name": report.name,
        "selection": selection.query,
        "cautions": report.cautions,
        "methods": list(map(_section, report.methods)),
        "results": list(map(_section, report.results)),
    }
    return json.dumps(document, ensure_ascii=False, indent=1).encode()


def _section(section: Section) -> dict[str, object]:
    return {"title": section.title, "blocks": list(map(_block, section.blocks))}


def _block(block: Block) -> dict[str, object]:
    if isinstance(block, TableBlock):
        rows = json.loads(block.unrounded().to_json(orient="records", double_precision=15))
        return {"table": block.name, "caption": block.caption, "rows": rows, "notes": block.notes}
    if isinstance(block, FigureBlock):
        return {"figure": block.name, "caption": block.caption, "notes": block.notes}
    return {"file": f"tables/{block.name}.csv"} if isinstance(block, Download) else {"text": str(block)}


def html_page(report: Report, drawings: Mapping[str, bytes]) -> str:
    """`drawings` holds each figure's SVG, by its name."""
    return _TEMPLATES.get_template("page.html").render(
        report=report,
        page_wide_parts=page_wide_parts,
        made=f"milcore {__version__}, {date.today()}",
        drawings={name: _inline(svg) for name, svg in drawings.items()},
    )


def _inline(svg: bytes) -> Markup:
    """Matplotlib has escaped the text. It numbers its groups alike in every figure, so their ids go."""
    text = svg.decode()
    return Markup(re.sub(r'<g id="[\w.]+"', "<g", text[text.index("<svg") :]))
