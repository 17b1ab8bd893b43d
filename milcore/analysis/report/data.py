"""The report as JSON, for a program: its sentences, and its tables at full precision."""

import json

from milcore.analysis.blocks import Block, Download, FigureBlock, Section, TableBlock
from milcore.analysis.report.contents import Report
from milcore.analysis.selection import Selection

FORMAT = 1


def json_file(report: Report, selection: Selection) -> bytes:
    document = {
        "format": FORMAT,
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
