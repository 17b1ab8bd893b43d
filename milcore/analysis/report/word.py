"""The manuscript and its supplement as Word files: text that can be edited, real tables, and pictures."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from io import BytesIO

import docx
import numpy as np
import pandas as pd
from docx.document import Document
from docx.enum.text import WD_COLOR_INDEX
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.oxml.table import CT_Row
from docx.shared import Emu, Mm, Pt, RGBColor
from docx.text.paragraph import Paragraph

from milcore.analysis.blocks import Download, FigureBlock, Section, TableBlock
from milcore.analysis.measures import Quantity
from milcore.analysis.report.contents import Report, printable
from milcore.analysis.report.manuscript import Display, Gap, Manuscript
from milcore.analysis.report.typesetting import least_widths, longest, page_wide_parts

_PAGE_WIDTH, _PAGE_HEIGHT, _MARGIN = Mm(210), Mm(297), Mm(15)
_TEXT_WIDTH, _TALLEST_FIGURE = _PAGE_WIDTH - 2 * _MARGIN, Mm(225)
_MOST_COLUMNS_IN_ONE_LINE = 4
_MOST_ROWS_ON_ONE_PAGE = 12
_TABLE_STYLE = "Light Shading"
_FOOTER = "For research use only. Not a medical device."


def word_file(report: Report, pictures: Mapping[str, bytes]) -> bytes:
    """`pictures` holds each figure's PNG, by its name."""
    document = _blank(f"Supplement: {report.name}", report.stamp)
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
    return _saved(document)


def manuscript_file(manuscript: Manuscript, pictures: Mapping[str, bytes]) -> bytes:
    """Each table and figure follows the part that first cites it."""
    document, waiting = _blank(manuscript.title, manuscript.supplement.stamp), list(manuscript.displays)
    for part in manuscript.parts:
        if part.level:
            document.add_heading(part.title, part.level)
        for pieces in map(manuscript.written, part.paragraphs):
            paragraph = document.add_paragraph()
            paragraph.paragraph_format.space_before = Pt(4)
            for place, piece in enumerate(pieces):
                paragraph.add_run(" " if place else "")
                run = paragraph.add_run("\n".join(map(printable, str(piece).splitlines())))
                run.font.highlight_color = WD_COLOR_INDEX.YELLOW if isinstance(piece, Gap) else None
        for display in [display for display in waiting if display in part.cited]:
            caption = manuscript.supplement.scoped(display.caption, display.about)
            _add_display(document, display, manuscript.labels[display], caption, pictures)
            waiting.remove(display)
    document.add_heading("References")
    for number, work in enumerate(manuscript.references, 1):
        document.add_paragraph(f"{number}. {work}").paragraph_format.space_after = Pt(3)
    return _saved(document)


def _saved(document: Document) -> bytes:
    file = BytesIO()
    document.save(file)
    return file.getvalue()


def _blank(title: str, stamp: str) -> Document:
    document, title = docx.Document(), printable(title)
    properties = document.core_properties
    properties.title, properties.author, properties.comments = title[:255], "", ""
    page = document.sections[0]
    page.page_width, page.page_height = _PAGE_WIDTH, _PAGE_HEIGHT
    page.left_margin = page.right_margin = page.top_margin = _MARGIN
    footer = page.footer.paragraphs[0]
    footer.text = f"{stamp}. {_FOOTER} Page " if stamp else f"{_FOOTER} Page "
    footer._p.append(OxmlElement("w:fldSimple", {qn("w:instr"): "PAGE"}))
    styles = document.styles
    styles["Normal"].font.name, styles["Normal"].font.size = "Arial", Pt(10)
    for name, size in (("Title", 17), ("Heading 1", 13), ("Heading 2", 11)):
        styles[name].font.color.rgb, styles[name].font.size = RGBColor(0, 0, 0), Pt(size)
    for margin in styles[_TABLE_STYLE].element.xpath(".//w:tblCellMar/w:left | .//w:tblCellMar/w:right"):
        margin.set(qn("w:w"), str(Mm(0.7).twips))
    styles["Footer"].font.size = Pt(8)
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
        if isinstance(block, TableBlock | FigureBlock):
            _add_display(document, block, report.labels[block], report.caption(block), pictures)
        elif not isinstance(block, Download):
            document.add_paragraph(printable(block)).paragraph_format.space_before = Pt(8)


def _add_display(
    document: Document, display: Display, label: str, caption: str, pictures: Mapping[str, bytes]
) -> None:
    if not isinstance(display, TableBlock):
        _add_picture(document, pictures[display.name])
    paragraph = _styled(document.add_paragraph(), "Caption")
    paragraph.add_run(f"{label}. ").bold = True
    paragraph.add_run(printable(caption))
    if isinstance(display, TableBlock):
        paragraph.paragraph_format.keep_with_next = True
        frame, headings = display.under_headings()
        for number, part in enumerate(page_wide_parts(frame)):
            if number:  # Word joins tables that touch.
                _styled(document.add_paragraph("Continued."), "Note").paragraph_format.keep_with_next = True
            _add_table(document, part, headings)
    for note in display.notes:
        _styled(document.add_paragraph(printable(note)), "Note")


def _styled(paragraph: Paragraph, style_id: str) -> Paragraph:
    """Set a style by its id: assigning `style` searches the whole list of styles."""
    paragraph._p.style = style_id
    return paragraph


def _add_picture(document: Document, png: bytes) -> None:
    picture = document.add_picture(BytesIO(png))
    scale = min(1, _TEXT_WIDTH / picture.width, _TALLEST_FIGURE / picture.height)
    picture.width, picture.height = int(picture.width * scale), int(picture.height * scale)
    layout = document.paragraphs[-1].paragraph_format
    layout.keep_with_next, layout.space_before = True, Pt(10)


def _add_table(document: Document, frame: pd.DataFrame, headings: Mapping[int, str]) -> None:
    is_wide = frame.shape[1] > _MOST_COLUMNS_IN_ONE_LINE
    texts = [[_text(cell, stacked=is_wide) for cell in row] for row in frame.itertuples(index=False)]
    table = document.add_table(rows=0, cols=frame.shape[1], style=_TABLE_STYLE)
    # A journal's table has no stripes.
    table._tbl.tblPr.find(qn("w:tblLook")).attrib.update({qn("w:noHBand"): "1", qn("w:val"): "0620"})
    for column, width in zip(table.columns, _widths(frame, texts), strict=True):
        column.width = Mm(width)

    def blank_row(*, bold: bool) -> CT_Row:
        """Make a row to copy, which is many times faster than formatting each cell."""
        row = table.add_row()
        row._tr.get_or_add_trPr().append(OxmlElement("w:cantSplit"))
        for cell in row.cells:
            paragraph = _styled(cell.paragraphs[0], "TableText")
            paragraph.add_run().bold = bold
            paragraph.paragraph_format.keep_with_next = bold or len(texts) <= _MOST_ROWS_ON_ONE_PAGE
        table._tbl.remove(row._tr)
        return row._tr

    def add_row(blank: CT_Row, cells: Sequence[str]) -> CT_Row:
        table._tbl.append(row := deepcopy(blank))
        for run, text in zip(list(row.iter(qn("w:r"))), cells, strict=False):
            for number, line in enumerate(text.split("\n")):
                if number:
                    run.append(OxmlElement("w:br"))
                run.add_t(line)
        return row

    bold_row, plain_row = blank_row(bold=True), blank_row(bold=False)
    header = add_row(bold_row, [printable(name) for name in frame.columns])
    header.get_or_add_trPr().append(OxmlElement("w:tblHeader"))
    for place, cells in enumerate(texts):
        if place in headings:
            heading = add_row(bold_row, [printable(headings[place])])
            first, *others = heading.tc_lst
            first.grid_span, first.width = frame.shape[1], Emu(_TEXT_WIDTH)
            for other in others:
                heading.remove(other)
        add_row(plain_row, cells)


def _widths(frame: pd.DataFrame, texts: Sequence[Sequence[str]]) -> np.ndarray:
    """Give each column room for its longest word, and share the rest by the length of its lines, in mm."""
    columns = ["\n".join([*str(name).split(), *cells]) for name, *cells in zip(frame, *texts, strict=True)]
    wanted = np.array([longest(text.splitlines()) - longest(text.split()) + 1 for text in columns])
    least, available = least_widths(frame), _TEXT_WIDTH / Mm(1)
    widths = least + max(available - least.sum(), 0) * wanted / wanted.sum()
    return widths * available / widths.sum()


def _text(cell: object, *, stacked: bool) -> str:
    """If `stacked`, an interval stands under its estimate."""
    if stacked and isinstance(cell, Quantity):
        return str(cell).replace(" (", " \n(")
    return f"{cell:,}" if isinstance(cell, int) else printable(cell)
