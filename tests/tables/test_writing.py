import csv
import io
import json

import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

import milcore
from milcore.tables.table import read_table
from milcore.tables.writing import as_written, csv_bytes
from tests.tiny import write_cohort


def formulas(data):
    """The cells that a spreadsheet would run."""
    cells = pd.Series([cell for row in csv.reader(io.StringIO(data.decode("utf-8-sig"))) for cell in row])
    suspects = cells[cells.str.match(r"\s*([=+@]|-.*[^\d.e+-])")]
    return suspects.tolist()


@given(st.lists(st.text("=+-@' \t\n2a,\"", min_size=1, max_size=5), min_size=2, max_size=6))
def test_any_text_is_no_formula_and_reads_back(texts):
    name, *cells = texts
    table = pd.DataFrame({"id": "x", name: cells, "value": -0.5})
    data = csv_bytes(table)
    assert not formulas(data)
    read = pd.read_csv(io.BytesIO(data), dtype={1: str}, keep_default_na=False)
    assert as_written(read).to_dict("list") == table.to_dict("list")


def test_the_table_reader_takes_the_apostrophes_off():
    table = pd.DataFrame({"patient": ["@home", "-5"], "label": ["=2+2", "-ve"], "=2+2": ["+", "-1e-05"]})
    data = csv_bytes(table)
    assert data.decode("utf-8-sig").split() == ["patient,label,'=2+2", "'@home,'=2+2,'+", "-5,'-ve,-1e-05"]
    assert read_table("t.csv", data).cells.to_dict("list") == table.to_dict("list")


def test_no_file_of_a_study_or_its_report_holds_a_formula(tmp_path, tiny_settings):
    table = write_cohort(tmp_path, patients=12, prefix="=P")
    table.write_text(table.read_text().replace("malignant", "=2+2").replace(",age", ",@age"))
    settings = tiny_settings | {"methods": "instance-mean", "validation": "kfold", "folds": 2}
    study = milcore.train(table, tmp_path / "out/study", settings=settings, choices={"positive": "=2+2"})
    milcore.report(study, tmp_path / "out/report", resamples=20)
    files = list((tmp_path / "out").rglob("*.csv"))
    assert {"study", "tables"} <= {file.parent.name for file in files}
    assert not [cell for file in files for cell in formulas(file.read_bytes())]
    assert study.bags.loc[0, ["patient", "@age"]].tolist() == ["=P000", "40"]
    assert read_table(study.folder / "predictions.csv").cells["patient"].iloc[0].startswith("=P0")

    # Format 2 marked nothing, so an apostrophe in it is the user's own.
    manifest = study.folder / "study.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": 2}))
    assert milcore.open_study(study.folder).bags["patient"].iloc[0] == "'=P000"
