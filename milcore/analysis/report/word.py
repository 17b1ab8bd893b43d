"""The report as a Word file: text that can be edited, real tables, and the figures as pictures."""

from collections.abc import Mapping, Sequence
from io import BytesIO

import docx
from docx.document import Document
from docx.oxml import OxmlElement
from docx.shared import Mm, Pt, RGBColor
from docx.table import _Row

from milcore.analysis.blocks import Download, FigureBlock, Section, TableBlock
from milcore.analysis.report.contents import Report, printable

_PAGE_WIDTH, _PAGE_HEIGHT, _MARGIN = Mm(210), Mm(297), Mm(15)
_TEXT_WIDTH, _TALLEST_FIGURE = _PAGE_WIDTH - 2 * _MARGIN, Mm(225)
_FOOTER = "For research use only. Not a medical device."


def word_file(report: Report, pictures: Mapping[str, bytes]) -> bytes:
    """`pictures` holds each figure's PNG, by its name."""
    footer = f"{report.stamp}. {_FOOTER}" if report.stamp else _FOOTER
    document = _blank(printable(f"Report: {report.name}"), footer)
    for caution in report.cautions:
        document.add_paragraph().add_run(printable(caution)).italic = True
    _add_section(document, report.summary, report, pictures)
    document.add_heading("Methods")
    for part in report.methods:
        paragraph = document.add_paragraph()
        paragraph.add_run(f"{part.title}. ").bold = True
        paragraph.add_run(printable(part.blocks[0]))
    for section in report.results:
        _add_section(document, section, report, pictures)
    file = BytesIO()
    document.save(file)
    return file.getvalue()


def _blank(title: str, footer: str) -> Document:
    document = docx.Document()
    properties = document.core_properties
    properties.title, properties.author, properties.comments = title[:255], "", ""
    page = document.sections[0]
    page.page_width, page.page_height = _PAGE_WIDTH, _PAGE_HEIGHT
    page.left_margin = page.right_margin = page.top_margin = _MARGIN
    page.footer.paragraphs[0].text = footer
    styles = document.styles
    styles["Normal"].font.name, styles["Normal"].font.size = "Calibri", Pt(10.5)
    styles["Caption"].font.color.rgb, styles["Caption"].font.bold = RGBColor(0, 0, 0), False
    styles["Caption"].paragraph_format.space_before = Pt(10)
    styles["Caption"].paragraph_format.space_after = Pt(4)
    for name in ("Table Text", "Note"):
        style = styles.add_style(name, styles["Normal"].type)
        style.base_style, style.font.size = styles["Normal"], Pt(8)
        style.paragraph_format.space_before = style.paragraph_format.space_after = Pt(1)
    document.add_heading(title, 0)
    return document


def _add_section(document: Document, section: Section, report: Report, pictures: Mapping[str, bytes]) -> None:
    document.add_heading(section.title)
    for block in section.blocks:
        if isinstance(block, FigureBlock):
            _add_picture(document, pictures[block.name])
            _add_caption(document, block, report)
        elif isinstance(block, TableBlock):
            _add_caption(document, block, report)
            _add_table(document, block)
        elif not isinstance(block, Download):
            document.add_paragraph(printable(block)).paragraph_format.space_before = Pt(8)
        for note in getattr(block, "notes", ()):
            document.add_paragraph(printable(note), "Note")


def _add_caption(document: Document, block: TableBlock | FigureBlock, report: Report) -> None:
    paragraph = document.add_paragraph(style="Caption")
    paragraph.add_run(f"{report.labels[block]}. ").bold = True
    paragraph.add_run(printable(report.caption(block)))
    paragraph.paragraph_format.keep_with_next = isinstance(block, TableBlock)


def _add_picture(document: Document, png: bytes) -> None:
    picture = document.add_picture(BytesIO(png))
    scale = min(1, _TEXT_WIDTH / picture.width, _TALLEST_FIGURE / picture.height)
    picture.width, picture.height = int(picture.width * scale), int(picture.height * scale)
    document.paragraphs[-1].paragraph_format.keep_with_next = True


def _add_table(document: Document, block: TableBlock) -> None:
    frame, headings = block.under_headings()
    texts = [[_text(cell) for cell in row] for row in frame.itertuples(index=False)]
    table = document.add_table(rows=0, cols=frame.shape[1], style="Light List")
    # Word would make the columns equal, and squeeze a sentence beside a count.
    shares = [
        min(max(*map(len, cells), *map(len, str(name).split())), 36) + 4
        for name, *cells in zip(frame.columns, *texts, strict=True)
    ]
    for column, share in zip(table.columns, shares, strict=True):
        column.width = Mm(_TEXT_WIDTH / Mm(1) * share / sum(shares))
    style = document.styles["Table Text"]

    def add_row(cells: Sequence[str], *, bold: bool = False) -> _Row:
        row = table.add_row()
        for cell, text in zip(row.cells, cells, strict=False):
            paragraph = cell.paragraphs[0]
            # Assigning `style` searches the whole list of styles, for every cell.
            paragraph._p.style = style.style_id
            paragraph.add_run(text).bold = bold
        return row

    header = add_row([printable(name) for name in frame.columns], bold=True)
    header._tr.get_or_add_trPr().append(OxmlElement("w:tblHeader"))
    for place, cells in enumerate(texts):
        if place in headings:
            merged = add_row([printable(headings[place])], bold=True).cells
            merged[0].merge(merged[-1])
        add_row(cells)


def _text(cell: object) -> str:
    return f"{cell:,}" if isinstance(cell, int) else printable(cell)
