import json
import re
import shutil
import subprocess
import sys
from html import unescape
from io import BytesIO

import docx
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from sklearn.metrics import roc_auc_score

import milcore
from milcore.analysis.blocks import TableBlock
from milcore.analysis.prediction_set import PredictionSet, open_dataset
from milcore.analysis.report import drawing
from milcore.analysis.report import files as report_files_module
from milcore.analysis.report.contents import assemble
from milcore.analysis.report.files import MANUSCRIPT, PAGE, report_files, write_files
from milcore.analysis.report.typesetting import latex_table, latex_text
from milcore.analysis.sections.compare import other_studies
from milcore.cohort.simulate import Simulation
from milcore.study import Study
from tests.analysis.tables import dataset_of, selected_of, simulated_table, table_in
from tests.running import milcore_command

TABLE = simulated_table(90)
PLAIN = TABLE[["label", "probability"]]
METHOD, CENTRE = "=1+1 <b>A&B</b> $x_1$", r"[50%] \input{x} <i>"


def files_of(dataset, draw=lambda figure, stamp: f"<svg>{stamp}</svg>".encode(), **choices):
    """Make a report whose figures are only what `draw` gives, since rendering takes the time."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(report_files_module, "picture_files", stand_in(draw))
        return report_files(selected_of(dataset, **choices))


def stand_in(draw):
    picture = BytesIO()
    Image.new("RGB", (9, 9)).save(picture, "PNG")
    return lambda figure, stamp, scope="", kinds=(): {
        "svg": b"" if kinds else draw(figure, stamp),
        "png": picture.getvalue(),
    }


def as_svg(figure, stamp):
    return drawing.picture_files(figure, stamp=stamp, kinds=["svg"])["svg"]


def laid_out(figure, _):
    drawing.redraw(figure.plot)
    return b"<svg/>"


def words_of(files):
    return unescape(re.sub(r"<style.*?</style>|<[^>]*>", " ", files[PAGE].decode(), flags=re.DOTALL))


def text_in_word(data):
    return " ".join(docx.Document(BytesIO(data)).element.body.xpath(".//w:t/text()"))


def csv_of(files, name):
    return pd.read_csv(BytesIO(files[f"tables/{name}.csv"]))


@pytest.fixture(scope="module")
def odd_names():
    table = TABLE.drop(columns="probability_b").assign(method=METHOD)
    return files_of(dataset_of(table.replace({"center": {"North": CENTRE, "West": "We\x07st"}})), as_svg)


def test_the_command_reports_a_table_without_torch_or_streamlit(tmp_path):
    TABLE.drop(columns="center").to_csv(tmp_path / "risks.csv", index=False)
    script = (
        "import sys, milcore.cli\n"
        "from milcore.analysis.report import files\n"
        "draw, first = files.picture_files, {}\n"
        "def once(figure, **options):\n"  # One figure is drawn, and stands for all.
        "    if not first: first.update(draw(figure, **options))\n"
        "    return dict(first)\n"
        "files.picture_files = once\n"
        "try: milcore.cli.main()\n"
        "finally: print({'torch', 'streamlit'} & set(sys.modules))"
    )
    options = ["--out", "out", "--resamples", "40", "--threshold", "0.2", "--lead", "probability_b"]
    run = subprocess.run(
        [sys.executable, "-c", script, "report", "risks.csv", *options],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert (run.returncode, run.stdout.split()[-1]) == (0, "set()"), run.stderr

    out = tmp_path / "out"
    assert (out / "figures/roc.pdf").read_bytes().startswith(b"%PDF")
    auroc = roc_auc_score(TABLE["label"], TABLE["probability_b"])
    assert f"the AUROC of probability_b was {auroc:.3f}" in text_in_word((out / MANUSCRIPT).read_bytes())
    assert "Each row minus probability_b" in (out / PAGE).read_text(encoding="utf-8")
    results = json.loads((out / "report.json").read_text(encoding="utf-8"))["results"]
    (verdicts,) = [block for part in results for block in part["blocks"] if block.get("table") == "verdicts"]
    assert verdicts["rows"][1]["AUROC"] == pytest.approx(auroc)
    sheet = pd.read_excel(out / "tables.xlsx", "all-measures", engine="openpyxl")
    measures = sheet.dropna(subset="measure").set_index(["method", "measure"])["estimate"]
    assert measures["probability_b", "auroc"] == pytest.approx(auroc)
    sensitivity = (TABLE.query("label == 1")["probability"] >= 0.2).mean()
    assert measures["probability", "sensitivity"] == pytest.approx(sensitivity)
    again = milcore.evaluate(out / "tables/case-predictions.csv", resamples=1)[0]
    assert (again.n, again.metrics["sensitivity"].estimate) == pytest.approx((90, sensitivity))


def test_a_simulated_study_is_labelled_in_every_file(tiny_study):
    study = Study(tiny_study.folder)
    study.manifest = study.manifest.model_copy(
        update={"simulation": Simulation(kind="ovarian"), "warnings": ("Beware.",)}
    )
    files = files_of(PredictionSet.from_study(study), methods=("instance-mean",), validations=("kfold",))
    assert {"figures/images-per-case.svg", "tables/positive-images.tex", "figures/centres.svg"} <= set(files)
    texts = {
        name: data for name, data in files.items() if not name.endswith((".pdf", ".png", ".xlsx", ".docx"))
    }
    assert [name for name, data in texts.items() if b"simulated" not in data.lower()] == []
    for phrase in ("Beware.", "test_vit", "3-fold", "64 × 64", f"{len(study.images)} images"):
        assert phrase in words_of(files)
    assert "(simulated data) These data are simulated" in " ".join(text_in_word(files[MANUSCRIPT]).split())
    assert not any(bag in words_of(files) for bag in study.bags["bag"])
    held_out = study.predictions.query("method == 'instance-mean' and validation == 'kfold'")
    assert csv_of(files, "case-predictions")["probability"].tolist() == pytest.approx(
        held_out["probability"].tolist()
    )


@pytest.mark.parametrize(
    ("table", "reason"),
    [
        (TABLE.assign(label=0), "same outcome"),
        (PLAIN.assign(label=(TABLE["probability"] > 0.5) * 1), "separate the two outcomes"),
        (
            PLAIN.assign(label=[1] * 3 + [0] * 87, probability=TABLE["probability"].round()),
            "too few events to judge",
        ),
        (PLAIN.head(1), "too few"),
    ],
    ids=["one outcome", "separation", "three events", "one row"],
)
def test_awkward_tables_give_reasons(table, reason):
    files = files_of(dataset_of(table), laid_out)
    words = words_of(files) + text_in_word(files[MANUSCRIPT])
    assert reason in words
    assert not re.search(r"\b(nan|NaN|inf|None)\b", words)


def test_the_page_stands_alone_and_users_text_stays_text(odd_names):
    page = odd_names[PAGE].decode()
    assert page.count("<svg") == sum(name.endswith(".svg") for name in odd_names) > 5
    assert not re.search(r"<(script|img|image|i)\b|<b>A|src=|href=\"(?!#|data:)|url\((?!#)|@import", page)
    ids = re.findall(r' id="([^"]+)"', page)
    assert len(ids) == len(set(ids))
    assert METHOD in words_of(odd_names)
    assert CENTRE in words_of(odd_names)


def test_users_text_is_no_formula(odd_names):
    book = openpyxl.load_workbook(BytesIO(odd_names["tables.xlsx"]))
    assert book["discrimination"]["A2"].value == METHOD
    assert {cell.data_type for sheet in book for row in sheet for cell in row if cell.value} == {"s", "n"}
    for name in ("discrimination", "case-predictions"):
        assert f"'{METHOD}" in csv_of(odd_names, name).iloc[0].tolist()


def test_users_text_is_no_latex_command(odd_names):
    row = r"{[}50\%{]} \textbackslash{}input\{x\} \textless{}i\textgreater{} & 30 & 30 &"
    assert row in odd_names["tables/cohort.tex"].decode()


@given(st.text(alphabet="\\{}%$&#_^~[]*\n\rab "))
def test_escaped_latex_has_no_special_character_left(text):
    escapes = r"\\text(backslash|asciitilde|asciicircum)\{\}|\\[&%$#_{}]|\{[][*]\}"
    assert set(re.sub(escapes, "", latex_text(text))) <= set("ab ")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_every_kind_of_table_compiles_in_latex(odd_names, tmp_path):
    tables = [data.decode() for name, data in odd_names.items() if name.endswith(".tex")]
    for study in ("breast-ultrasound", "simulated-ovarian"):
        report = assemble(selected_of(open_dataset(study), methods=("instance-mean", "gated")))
        tables += [latex_table(block) for block in report.blocks if isinstance(block, TableBlock)]
    assert any(r"\surd" in table for table in tables)
    tables = r"\clearpage".join(tables)
    preamble = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    (tmp_path / "paper.tex").write_text(f"{preamble}\n{tables}\\end{{document}}", encoding="utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert run.returncode == 0, run.stdout


def test_a_report_replaces_an_earlier_one_and_nothing_else(tmp_path):
    write_files({PAGE: b"old", "figures/centres.svg": b"old"}, tmp_path)
    (tmp_path / "figures/mine.svg").write_bytes(b"mine")
    assert write_files({PAGE: b"new"}, tmp_path).read_bytes() == b"new"
    assert [path.name for path in (tmp_path / "figures").iterdir()] == ["mine.svg"]
    with pytest.raises(milcore.MilcoreError, match="not from an earlier report"):
        write_files({PAGE: b"newer", "figures/mine.svg": b"theirs"}, tmp_path)
    assert ((tmp_path / PAGE).read_bytes(), (tmp_path / "figures/mine.svg").read_bytes()) == (b"new", b"mine")


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (TABLE.assign(probability=100 * TABLE["probability"]), [], "percentages"),
        (TABLE, ["--lead", "best"], "Choose from probability, probability_b"),
        (TABLE, ["--act-at", "10"], "Give a fraction"),
        (TABLE, ["--threshold", "10"], "between 0 and 1"),
        (TABLE.drop(columns="fold"), ["--summary", "fold-mean"], "needs a fold"),
    ],
)
def test_bad_input_gives_a_message_and_writes_nothing(table, options, message, tmp_path, capsys):
    table.to_csv(tmp_path / "risks.csv", index=False)
    code, _, err = milcore_command(
        capsys, "report", tmp_path / "risks.csv", "--out", tmp_path / "out", *options
    )
    assert code == 1
    assert message in err
    assert not (tmp_path / "out").exists()


def test_a_file_is_refused_as_the_folder_before_any_work(tmp_path, capsys):
    table = tmp_path / "risks.csv"
    PLAIN.to_csv(table, index=False)
    status, _, err = milcore_command(capsys, "report", table, "--out", table)
    assert status != 0
    assert "is a file" in " ".join(err.split())
    assert "Drawing figures" not in err


def test_a_report_has_its_subgroups_scores_participants_and_word_file(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(report_files_module, "picture_files", stand_in(lambda *_: b"<svg/>"))
    grades = (1 + 4 * TABLE["probability_b"]).round().astype(int)
    table = PLAIN.assign(age=range(20, 110), orads=grades)
    table.to_csv(tmp_path / "risks.csv", index=False)
    options = ["--subgroup", "age=50,80", "--comparator", "orads=3", "--resamples", 40]
    code, _, err = milcore_command(
        capsys, "report", tmp_path / "risks.csv", "--out", tmp_path / "out", *options
    )
    assert code == 0, err
    assert pd.read_csv(tmp_path / "out/tables/subgroups.csv")["Cases"].dropna().tolist() == [30, 30, 30]
    numbers = pd.read_csv(tmp_path / "out/tables/all-measures.csv").set_index(["method", "measure"])[
        "estimate"
    ]
    assert numbers["O-RADS", "sensitivity"] == pytest.approx((grades[table["label"] == 1] >= 3).mean())
    assert pd.isna(numbers["O-RADS", "slope"])
    places = pd.read_csv(tmp_path / "out/tables/tripod-ai.csv").set_index("Item")["Where it is met"]
    assert places[["10", "14", "20b"]].tolist() == ["Sample size", "Statistical analysis", "Participants"]
    text = " ".join(each.text for each in docx.Document(tmp_path / "out/report.docx").paragraphs)
    for phrase in (
        "Added value",
        "Subgroups",
        "Sample size",
        "the prevalence among these cases",
        "column 'label'",
    ):
        assert phrase in text


def test_a_comparison_is_reported_only_if_the_study_takes_part():
    others = ("simulated-ovarian", "breast-ultrasound")
    assert not other_studies(selected_of(open_dataset("simulated-cornea"), studies=others)).blocks
    table = table_in(other_studies(selected_of(open_dataset("simulated-ovarian"), studies=others)), "studies")
    assert table.unrounded().groupby("studies")["simulated"].all().to_dict() == dict(
        zip(others, (True, False), strict=True)
    )
    assert table.about["data"] == "partly simulated"
