"""Tables in the formats of other programs."""

import io
import re
import struct
import tempfile
import zipfile
from pathlib import Path
from xml.sax.saxutils import escape

import pandas as pd
import pyreadstat

from tests.cohort.files import zipped


def statistics_file(rows, suffix, **options):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / f"table.{suffix}"
        getattr(pyreadstat, f"write_{suffix}")(pd.DataFrame(rows[1:], columns=rows[0]), path, **options)
        return path.read_bytes()


def old_stata_file(rows):
    stream = io.BytesIO()
    pd.DataFrame(rows[1:], columns=rows[0]).to_stata(stream, write_index=False, version=114)
    return stream.getvalue()


def open_document(rows):
    """A tuple is a value and the rows that it is merged over. None is a cell that a merged one covers."""

    def cell(value):
        if value is None:
            return "<table:covered-table-cell/>"
        if isinstance(value, tuple):
            return cell(value[0]).replace(">", f' table:number-rows-spanned="{value[1]}">', 1)
        kind = '"string"' if isinstance(value, str) else f'"float" office:value="{value}"'
        if isinstance(value, str) and value.endswith("%"):
            kind = f'"percentage" office:value="{float(value[:-1]) / 100}"'
        text = f"<text:p>{escape(str(value))}</text:p>"
        return f"<table:table-cell office:value-type={kind}>{text}</table:table-cell>"

    body = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in rows)
    sheet = f'<office:spreadsheet><table:table table:name="Data">{body}</table:table></office:spreadsheet>'
    return zipped(
        {
            "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
            "META-INF/manifest.xml": "<manifest:manifest/>",
            "content.xml": f"<office:document-content>{sheet}</office:document-content>",
        }
    )


def old_workbook(rows):
    """The least that makes an XLS file: BIFF8 records, as the one stream of a compound document."""

    def record(kind, data=b""):
        return struct.pack("<HH", kind, len(data)) + data

    def start(part):
        return record(0x809, struct.pack("<HH12x", 0x600, part))

    def cell(row, column, value):
        place = struct.pack("<3H", row, column, 0)
        if isinstance(value, str):
            return record(0x204, place + struct.pack("<HB", len(value), 1) + value.encode("utf-16-le"))
        return record(0x203, place + struct.pack("<d", value))

    def entry(name, kind, child, sector, size):
        return struct.pack(
            "<64sHBB3i36xiQ",
            name.encode("utf-16-le"),
            2 * len(name) + 2,
            kind,
            1,
            -1,
            -1,
            child,
            sector,
            size,
        )

    cells = b"".join(cell(r, c, value) for r, row in enumerate(rows) for c, value in enumerate(row))
    book = start(5) + record(0x85, struct.pack("<IHBB4s", 40, 0, 4, 0, b"Data")) + record(0xA)
    stream = (book + start(0x10) + cells + record(0xA)).ljust(4096, b"\0")
    header = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + struct.pack(
        "<16x5H10x9i", 0x3E, 3, 0xFFFE, 9, 6, 1, 1, 0, 4096, -2, 0, -2, 0, 0
    )
    sectors = struct.pack("<10i", -3, -2, *range(3, 10), -2)
    directory = entry("Root Entry", 5, 1, -2, 0) + entry("Workbook", 2, -1, 2, 4096)
    return header.ljust(512, b"\xff") + sectors.ljust(512, b"\xff") + directory.ljust(512, b"\0") + stream


def with_results(workbook, results):
    """An XLSX file with a saved result for each of its formulas."""
    results = iter(results)
    with zipfile.ZipFile(io.BytesIO(workbook)) as archive:
        members = {name: archive.read(name).decode() for name in archive.namelist()}
    empty = re.compile("<v ?/>|<v></v>")
    return zipped(
        {name: empty.sub(lambda _: f"<v>{next(results)}</v>", xml) for name, xml in members.items()}
    )
