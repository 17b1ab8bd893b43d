import contextlib
import csv
import io
import struct

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from milcore.cohort import read_cohort, read_predictions
from milcore.errors import MilcoreError
from milcore.tables import grids
from milcore.tables.names import matching
from milcore.tables.table import SeveralSheetsError, read_table
from tests.cohort.files import workbook, write_scans
from tests.tables.formats import old_stata_file, old_workbook, open_document, statistics_file, with_results

COHORT = [
    ["patient", "center", "label", "image", "angle"],
    ["007", "São Paulo", 0, "scans/é 1.png", 22.5],
    ["007", "São Paulo", 0, "scans/2.png", 0.5],
    ["012", "Malmö", 1, "scans/3.png", 67.5],
]
PREDICTIONS = [
    ["id", "center", "label", "probability"],
    ["007", "São Paulo", 0, 0.125],
    ["008", "São Paulo", 0, 0.5],
    ["012", "Malmö", 1, 2.5e-05],
]


def text(rows, separator=",", *, end="\n", **options):
    stream = io.StringIO()
    csv.writer(stream, delimiter=separator, lineterminator=end, **options).writerows(rows)
    return stream.getvalue()


def with_cells(rows, kind, change):
    return [rows[0], *([change(cell) if type(cell) is kind else cell for cell in row] for row in rows[1:])]


def with_headers(rows, change):
    return [[change(header) for header in rows[0]], *rows[1:]]


def decimal_commas(rows):
    return with_cells(rows, float, lambda value: str(value).replace(".", ","))


def row_names(rows, corner):
    return [[*corner, *rows[0]], *([str(n), *row] for n, row in enumerate(rows[1:], start=1))]


def titled(rows):
    return [["Outcome of the study, 2024"], ["Site", "all"], [], *rows[:2], [""] * 4, *rows[2:]]


R = {"quoting": csv.QUOTE_NONNUMERIC}
WAYS = {
    "tabs": lambda rows: text(rows, "\t"),
    "bars": lambda rows: text(rows, "|"),
    "semicolons and decimal commas": lambda rows: text(decimal_commas(rows), ";"),
    "quoted decimal commas": lambda rows: text(decimal_commas(rows)),
    "sep line": lambda rows: "sep=;\r\n" + text(rows, ";", end="\r\n"),
    "old Mac line ends": lambda rows: text(rows, end="\r"),
    "byte order mark": lambda rows: text(rows).encode("utf-8-sig"),
    "Excel Unicode text": lambda rows: text(rows, "\t", end="\r\n").encode("utf-16"),
    "UTF-16 without a mark": lambda rows: text(rows).encode("utf-16-be"),
    "Windows-1252": lambda rows: text(rows).encode("cp1252"),
    "decomposed accents": lambda rows: text(rows).replace("é", "e\u0301").replace("ö", "o\u0308"),
    "titles and blank rows": lambda rows: text(titled(rows)),
    "total and footnote": lambda rows: text([*rows, ["Total", "", 1], [], ["Source: the registry"]]),
    "comment": lambda rows: "# patient, label, image, site, probability, id\n" + text(rows),
    "repeated header": lambda rows: text([*rows[:2], rows[0], *rows[2:]]),
    "trailing separators": lambda rows: text([rows[0], *([*row, ""] for row in rows[1:])]),
    "upper-case headers": lambda rows: text(with_headers(rows, lambda header: f" {header.upper()} ")),
    "centre": lambda rows: text(rows).replace("center", "Centre"),
    "site": lambda rows: text(rows).replace("center", "site"),
    "yes and no": lambda rows: text(with_cells(rows, int, ["No", "YES"].__getitem__)),
    "true and false": lambda rows: text(with_cells(rows, int, ["FALSE", "TRUE"].__getitem__)),
    "backslashes": lambda rows: text(rows).replace("/", "\\"),
    "Excel text formulas": lambda rows: text(rows).replace("007", '="007"'),
    "R write.csv": lambda rows: text(row_names(rows, [""]), **R),
    "R write.csv2": lambda rows: text(row_names(decimal_commas(rows), [""]), ";", **R),
    "R write.table": lambda rows: text(row_names(rows, []), " ", **R),
    "R write.table with commas": lambda rows: text(row_names(rows, []), **R),
    "SPSS": lambda rows: (
        "\ufeff" + text(with_cells(rows, int, [".00", "1.00"].__getitem__)).replace(",0.", ",.")
    ),
    "workbook": lambda rows: workbook({"Data": rows}),
    "workbook with a cover": lambda rows: workbook({"About": [["Read me"]], "Data": titled(rows)}),
    "OpenDocument": open_document,
    "Excel 97": old_workbook,
    "SPSS data": lambda rows: statistics_file(rows, "sav"),
    "Stata data": lambda rows: statistics_file(rows, "dta"),
    "Stata 12 data": old_stata_file,
    "Copy as path": lambda rows: text(
        with_cells(rows, str, lambda cell: f'"{cell}"' if "/" in cell else cell)
    ),
    "workbook with booleans": lambda rows: workbook({"Data": with_cells(rows, int, bool)}),
}


def saved(way, rows):
    data = WAYS[way](rows)
    return data.encode() if isinstance(data, str) else data


@pytest.mark.slow
@pytest.mark.parametrize("way", WAYS)
def test_a_cohort_reads_the_same_however_it_was_saved(way, tmp_path):
    write_scans(tmp_path, "scans/é 1.png", "scans/2.png", "scans/3.png")
    (tmp_path / "table").write_bytes(saved(way, COHORT))
    cohort = read_cohort(tmp_path / "table")
    assert cohort.bags.values.tolist() == [["007", "007", "São Paulo", 0], ["012", "012", "Malmö", 1]]
    assert cohort.images.values.tolist() == [[row[0], row[3], row[4]] for row in COHORT[1:]]


@pytest.mark.slow
@pytest.mark.parametrize("way", WAYS)
def test_predictions_read_the_same_however_they_were_saved(way):
    predictions = read_predictions("table", saved(way, PREDICTIONS))
    assert predictions[PREDICTIONS[0]].values.tolist() == PREDICTIONS[1:]
    pd.testing.assert_frame_equal(predictions, read_predictions("clean", text(PREDICTIONS).encode()))


@pytest.mark.parametrize(
    ("encoding", "centre"),
    [
        ("cp1251", "Городская больница Москвы"),
        ("cp932", "東京大学医学部の附属病院"),
        ("cp1252", "Düsseldorf"),
    ],
)
def test_a_windows_encoding_is_read_and_reported(encoding, centre):
    table = read_table("t.csv", f"patient,center\n1,{centre}\n2,{centre}\n".encode(encoding))
    assert table.cells["center"].tolist() == [centre, centre]
    assert encoding in table.notes[0]


def test_a_stated_encoding_is_used_as_it_is():
    data = "patient,center\n1,Łódź\n".encode("cp1250")
    table = read_table("t.csv", data, encoding="windows-1250")
    assert (table.cells["center"].tolist(), table.notes) == (["Łódź"], ())
    with pytest.raises(MilcoreError, match="not in the encoding utf-8"):
        read_table("t.csv", data, encoding="utf-8")
    with pytest.raises(MilcoreError, match="no encoding 'polish'"):
        read_table("t.csv", data, encoding="polish")


@pytest.mark.parametrize(
    ("value", "number_format", "shown"),
    [
        (7, '"P"000', "P007"),
        (1234, "\\P\\-000", "P-1234"),
        (7, '"Case "General', "Case 7"),
        (12345, "000-000", "012-345"),
        (7, '000"A";-0', "007A"),
        (54, '0" years"', "54"),
        (1200, "#,##0", "1200"),
        (1, "0.00", "1"),
        (202401150012345678, "0", "2.02401150012346E+17"),
    ],
)
def test_a_number_format_that_makes_an_id_is_applied(value, number_format, shown):
    def edit(sheet):
        sheet["A2"].number_format = number_format

    data = workbook({"Data": [["patient", "label"], [value, 1]]}, edit)
    assert read_table("t.xlsx", data).cells["patient"].tolist() == [shown]


def test_a_formula_without_its_result_is_neither_blank_nor_zero():
    data = workbook({"Data": [["label", "risk", "bmi"], ["=1", 0.5, "=20"], ["=0", 0.25, "=30"]]})
    for unsaved in (data, with_results(data, "0000")):
        with pytest.raises(MilcoreError, match="row 2, column 'label' is a formula that was saved without"):
            read_predictions("t.xlsx", unsaved)
    assert read_predictions("t.xlsx", with_results(data, "1203"))["label"].tolist() == [1, 0]
    spare = read_predictions("t.xlsx", workbook({"Data": [["label", "risk", "bmi"], [1, 0.5, "=20"]]}))
    assert spare["bmi"].tolist() == [""]
    assert "formulas in column 'C'" in spare.attrs["notes"][0]


def test_an_spss_file_gives_its_value_labels_and_its_missing_values():
    labels = {"outcome": {1: "benign", 2: "malignant"}}
    rows = [["outcome", "risk", "age"], [2, 0.5, 999], [1, 0.25, 54]]
    data = statistics_file(rows, "sav", variable_value_labels=labels, missing_ranges={"age": [999]})
    assert read_predictions("t.sav", data)[["label", "age"]].values.tolist() == [[1, ""], [0, "54"]]


@pytest.mark.parametrize("way", ["OpenDocument", "Excel 97", "SPSS data", "Stata data"])
def test_a_file_that_was_cut_short_is_called_damaged(way):
    data = saved(way, PREDICTIONS)
    with pytest.raises(MilcoreError, match="damaged"):
        read_table("t", data[: len(data) // 3])


@pytest.mark.parametrize(
    ("rows", "weights"),
    [
        (["0,25;61.200", "0,5;950"], ["61200", "950"]),
        (["0.25;61,200", "0.5;NA"], ["61200", ""]),
        (["0,25;1.234,5", "0,5;12,5"], ["1234.5", "12.5"]),
        (["0.25;61.200", "0.5;950"], ["61.200", "950"]),
        (["0.25;1.200", "0.5;12,5"], ["1.200", "12,5"]),
    ],
)
def test_a_thousands_mark_is_told_by_the_files_decimal_mark(rows, weights):
    data = "label;probability;weight\n" + "".join(f"1;{row}\n" for row in rows)
    assert read_predictions("t.csv", data.encode())["weight"].tolist() == weights


def test_rows_keep_their_numbers_and_those_passed_over_are_reported():
    table = read_table("t.csv", b'Title\n\npatient,label\n1,0\n\n2,"two\nlines"\n3,1\nTotal,1\n')
    assert table.cells.index.tolist() == [4, 6, 8]
    assert table.notes == ("t.csv, row 9 was taken for a total and left out.",)


def test_values_that_are_also_column_names_are_not_the_header():
    table = read_table("t.csv", b"Nummer,Befund\n1,malignant\n2,benign\n3,malignant\n")
    assert table.headers == ["Nummer", "Befund"]


def test_a_workbook_reads_as_excel_shows_it():
    def edit(sheet):
        sheet["A2"].number_format = "000"
        sheet.merge_cells("A2:A3")

    data = workbook({"Data": [["patient", "image"], [7, "a"], [None, "b"], [8.0, "c"]]}, edit)
    assert read_table("t.xlsx", data).cells["patient"].tolist() == ["007", "007", "8"]


def test_a_percentage_in_an_open_document_is_read_as_it_is_shown():
    rows = [["patient", "share", "risk"], ["a", 0.5, "7%"], ["b", 0.25, "100%"], ["c", 1, "12.5%"]]
    table = read_table("t.ods", open_document(rows))
    assert (table.typed["share"], table.typed["risk"]) == (["0.5", "0.25", "1"], ["7%", "100%", "12.5%"])


def test_a_merged_cell_in_an_open_document_fills_its_rows():
    rows = [["image", "patient", "label"], ["a", ("P7", 3), (1, 2)], ["b", None, None], ["c", None, 0]]
    cells = read_table("t.ods", open_document([*rows, ["d", "P8", 1]])).cells
    assert cells["patient"].tolist() == ["P7", "P7", "P7", "P8"]
    assert cells["label"].tolist() == ["1", "1", "0", "1"]


@pytest.mark.parametrize(
    ("second_row", "names"),
    [
        (",,years,U/mL", ["Age (years)", "CA125 (U/mL)"]),
        ("patient,label,[y],(kU/L)", ["Age (y)", "CA125 (kU/L)"]),
        (",,,µg/l", ["Age", "CA125 (µg/l)"]),
        ("P0,1,years,U/mL", None),
        (",,n/a,", None),
        (",,54,", None),
    ],
)
def test_a_row_of_units_joins_the_header_and_a_row_of_data_stays(second_row, names):
    table = read_table("t.csv", f"patient,label,Age,CA125\n{second_row}\nP1,0,50,33\nP2,1,57,135\n".encode())
    assert table.headers == ["patient", "label", *(names or ["Age", "CA125"])]
    assert table.cells.index.tolist() == ([3, 4] if names else [2, 3, 4])


@pytest.mark.parametrize("name", ["units_row.xlsx", "units_row_merged.xlsx"])
def test_the_reference_workbooks_with_units(shared, name):
    folder = shared / "reference" / "clinical"
    cohort = read_cohort(folder / name, images=folder / "img")
    assert (len(cohort.bags), cohort.bags["label"].sum()) == (60, 30)
    assert matching("age", cohort.bags.columns) == "Age (years)"
    assert matching("Age (years)", ["age"]) == "age"
    assert matching("Age (months)", cohort.bags.columns) is None
    assert any("row 2 holds units" in note for note in cohort.notes)


@pytest.mark.slow
def test_a_file_that_crashes_its_reader_is_called_damaged_and_the_next_is_read(shared):
    with pytest.raises(MilcoreError, match=r"^damaged\.sav is a damaged SPSS"):
        read_table(shared / "reference" / "clinical" / "damaged.sav")
    assert len(read_table("t.sav", saved("SPSS data", COHORT)).cells) == 3


@pytest.mark.parametrize("last_row", [2, 60_000])
def test_an_old_workbook_with_a_cell_in_column_65280_is_called_damaged(last_row):
    last_cell = struct.pack("<3Hd", 2, 1, 0, 0.75)
    sound = old_workbook([["label", "probability"], [0, 0.25], [1, 0.75]])
    with pytest.raises(MilcoreError, match="damaged"):
        read_table("t.xls", sound.replace(last_cell, struct.pack("<3Hd", last_row, 65_279, 0, 0.75)))


def test_two_sheets_that_could_be_the_table_must_be_told_apart():
    data = workbook({"Leuven": COHORT, "Rome": COHORT[:2]})
    with pytest.raises(SeveralSheetsError, match="'Leuven' and 'Rome'"):
        read_table("t.xlsx", data)
    assert len(read_table("t.xlsx", data, sheet="rome").cells) == 1


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "is empty"),
        (b"label,probability\n", "no rows of data"),
        (b"id,label,probability\nA,1,0,25\nB,0,0,5\n", "row 2 has 4 cells .* decimal comma"),
        (b"id,label,probability\nA,1,0,2\nB,0,0,5\n", "row 2 has 4 cells .* decimal comma"),
        (b"id,site,label\nA,Rome,1\nB,Rome, Italy,0\n", "row 3 has 4 cells"),
        (b'id,label,note\nA,1,"5 cm\nB,0,none\nC,1,none\n', "row 2: a quotation mark"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", "has a password or is damaged"),
        (b"<html><table><tr><td>1,5", "is a web page"),
        (b"$FL2@(#) IBM SPSS", "SPSS data file"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "not a table"),
        (workbook({"Data": COHORT})[:2000], "damaged"),
    ],
    ids=range(11),
)
def test_what_cannot_be_read_says_why(data, message):
    with pytest.raises(MilcoreError, match=f"^t.csv.*{message}"):
        read_table("t.csv", data)


@pytest.mark.parametrize("way", ["tabs", "workbook"])
def test_a_table_over_the_limit_is_refused(way, monkeypatch):
    monkeypatch.setattr(grids, "MAX_CELLS", 10)
    with pytest.raises(MilcoreError, match="too large"):
        read_table("t", saved(way, COHORT))


def test_a_small_file_cannot_spread_into_a_huge_table():
    header = ",".join(f"c{n}" for n in range(5000))
    with pytest.raises(MilcoreError, match="too large"):
        read_table("t.csv", f"patient,label,{header}\n".encode() + b"1,0\n" * 5000)


PIECES = [
    "label",
    "probability",
    "id",
    "0",
    "1",
    "0.5",
    "NA",
    ",",
    ",",
    ";",
    "\t",
    " ",
    '"',
    "\n",
    "\n",
    "# ",
    "é",
]


@pytest.mark.slow
@given(st.binary(max_size=80) | st.lists(st.sampled_from(PIECES), max_size=40).map("".join).map(str.encode))
def test_any_bytes_give_valid_predictions_or_a_message(data):
    for start in (b"", b"label,probability\n1,0.5\n"):
        with contextlib.suppress(MilcoreError):
            predictions = read_predictions("t.csv", start + data)
            assert predictions["probability"].between(0, 1).all()
            assert predictions["label"].isin([0, 1]).all()
