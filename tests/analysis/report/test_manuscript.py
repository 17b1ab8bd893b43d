import re
from dataclasses import replace
from io import BytesIO

import docx
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.metrics import roc_auc_score

from milcore.analysis.blocks import TableBlock
from milcore.analysis.prediction_set import PredictionSet
from milcore.analysis.report import examples
from milcore.analysis.report.checklist import checklist
from milcore.analysis.report.contents import assemble
from milcore.analysis.report.drafting import compose
from milcore.analysis.report.references import Bibliography
from milcore.analysis.report.word import manuscript_file
from milcore.analysis.verdict import judge_calibration
from milcore.errors import MilcoreError
from milcore.study.authors import QUESTIONS, AuthorsForm, read_form, save_answers
from tests.analysis.studies import made_up_study
from tests.analysis.tables import dataset_of, selected_of, series_of, simulated_table

TABLE = simulated_table(90).drop(columns="center")


def text_of(manuscript, *parts):
    paragraphs = (paragraph for part in parts or manuscript.parts for paragraph in part.paragraphs)
    return " ".join(str(piece) for paragraph in paragraphs for piece in manuscript.written(paragraph))


def in_word(manuscript):
    picture = BytesIO()
    Image.new("RGB", (9, 9)).save(picture, "PNG")
    pictures = {display.name: picture.getvalue() for display in manuscript.displays}
    return docx.Document(BytesIO(manuscript_file(manuscript, pictures)))


@pytest.fixture(scope="module")
def of_table():
    selected = selected_of(TABLE)
    return selected, assemble(selected)


@pytest.fixture(scope="module")
def of_study(outlined_study):
    selected = selected_of(PredictionSet.from_study(outlined_study), splits=(), studies=())
    return selected, assemble(selected)


def test_a_study_reports_its_lead_in_few_displays_that_are_all_cited(of_study, outlined_study):
    manuscript = compose(*of_study)
    text, document = text_of(manuscript), in_word(manuscript)
    rows = outlined_study.predictions.query("method == 'instance-mean'")
    auroc = f"{roc_auc_score(rows['label'], rows['probability']):.3f}"
    assert text.count(f"the AUROC of Instance+Mean was {auroc}") == 2
    assert "fixed in the study's recipe" in text and "peak was on the outline" in text
    assert "Instance+Max" not in " ".join(document.element.body.xpath(".//w:t/text()"))
    assert not any(bag in text for bag in outlined_study.bags["bag"])

    assert (len(document.tables), len(document.inline_shapes)) == (4, 5)
    captions = [p.text.split(".")[0] for p in document.paragraphs if p.style.name == "Caption"]
    assert sorted(captions) == sorted(set(re.findall(r"(?:Table|Figure) \d+", text)))
    assert [c for c in captions if c.startswith("Figure")] == [f"Figure {n}" for n in range(1, 6)]
    assert set(re.findall(r"(?:Table|Figure) S\d+", text)) <= set(of_study[1].labels.values())
    assert re.findall(r"\[(\d+)\]", text) == [str(n + 1) for n in range(len(manuscript.references))]


def test_the_manuscripts_tables_hold_the_supplements_numbers(of_study):
    theirs = {block.name: block for block in of_study[1].blocks if isinstance(block, TableBlock)}
    for table in compose(*of_study).displays:
        if isinstance(table, TableBlock):
            ours = table.as_text()
            assert len(ours.merge(theirs[table.name].as_text())) == len(ours) > 0


def test_a_second_validation_is_named_in_a_sentence_and_repeats_no_verdict():
    table = pd.concat(TABLE.assign(validation=name) for name in ("kfold", "loco"))
    selected = selected_of(table, sensitivity=0.9)
    manuscript = compose(selected, assemble(selected))
    parts = {part.title: text_of(manuscript, part) for part in manuscript.parts}
    assert parts["Abstract"].count(judge_calibration(selected.first).sentence) == 1
    assert "The verdict on calibration was the same. The calibration slope was" in parts["Abstract"]
    assert "In leave-one-centre-out validation, the result was the same." in parts["Clinical utility"]
    assert parts["Triage"].startswith("Triage would have saved")
    for title in ("Abstract", "Discrimination", "Calibration", "Clinical utility", "Triage"):
        assert not re.search(r"\b(is|are|does|has)\b|\) \(", parts[title]), title


def test_what_is_unanswered_is_a_marked_gap_and_an_answer_closes_it(of_table, tmp_path, monkeypatch):
    monkeypatch.setenv("MILCORE_HOME", str(tmp_path))

    def marked_and_items():
        manuscript = compose(*of_table)
        runs = (run for paragraph in in_word(manuscript).paragraphs for run in paragraph.runs)
        marked = " ".join(run.text for run in runs if run.font.highlight_color)
        return manuscript, marked, checklist(manuscript, of_table[1]).blocks[0].frame.set_index("Item")

    manuscript, marked, items = marked_and_items()
    assert all(question.wanted in marked for question in QUESTIONS.values())
    assert "How the models were built" in marked and "encoder" not in text_of(manuscript)
    assert len(items) == 52
    assert not (items[["Where it is met", "For the authors to add"]] == "–").all(axis=1).any()
    assert items.loc["17"].tolist()[1:] == ["–", "Fill the gap in Ethics"]

    # The same table, read again, finds its answers.
    save_answers(
        dataset_of(TABLE).ids, {"ethics": "Approved <b>(S1)</b>.\x07", "title": "Ours", "dates": " "}
    )
    manuscript, marked, items = marked_and_items()
    assert {"Ours", "Approved <b>(S1)</b>. "} <= {p.text for p in in_word(manuscript).paragraphs}
    assert (QUESTIONS["ethics"].wanted in marked, QUESTIONS["dates"].wanted in marked) == (False, True)
    assert items.loc["17"].tolist()[1:] == ["Ethics", "–"]
    assert not read_form(dataset_of(TABLE.head(50)).ids).answers


@pytest.mark.parametrize(("content", "message"), [(b"{", "damaged"), (b'{"format": 9}', "newer milcore")])
def test_a_form_that_cannot_be_read_says_why(content, message):
    with pytest.raises(MilcoreError, match=message):
        AuthorsForm.from_bytes(content, "form.json")


def test_an_external_validation_without_images_says_what_it_is_and_what_it_lacks(tmp_path):
    study = made_up_study(tmp_path / "study", "vit", patients=30, manifest={"trained_on": "feed"})
    selected = selected_of(PredictionSet.from_study(study), lead="gated", methods=("gated",), studies=())
    manuscript = compose(selected, assemble(selected))
    assert manuscript.title.startswith("External validation of")
    for phrase in ("example cases is missing", "differ from those of the development", "chosen afterwards"):
        assert phrase in text_of(manuscript)
    assert "example-cases" not in [display.name for display in manuscript.displays]


def test_examples_are_each_cells_median_case_among_those_with_several_images():
    risks = {"a": 0.6, "b": 0.7, "c": 0.8, "d": 0.99, "e": 0.2, "f": 0.1, "g": 0.3, "h": 0.4}
    (series,) = series_of({"id": list(risks), "label": [1] * 5 + [0] * 3, "probability": risks.values()})
    sizes = pd.Series([1, 2, 2, 2, 1, 1, 1, 1], index=list(risks))
    picked = {cell: case["id"] for cell, case in examples.example_cases(series, sizes).items()}
    assert picked == {"True positive": "c", "False negative": "e", "True negative": "g"}


def test_examples_show_the_region_and_only_what_is_left_after_blacking_out(of_study, monkeypatch):
    def colours():
        png = examples.examples_figure(of_study[0], of_study[0].dataset.study, stamp="").png
        return {colour for _, colour in Image.open(BytesIO(png)).convert("RGB").getcolors(2**24)}

    red = np.array([255, 0, 0], np.uint8)
    monkeypatch.setattr(examples, "DOTS_PER_INCH", 100)
    monkeypatch.setattr(
        examples, "black_out", lambda frame: replace(frame, pixels=np.tile(red, (*frame.pixels.shape[:2], 1)))
    )
    assert {(255, 0, 0), (0x4F, 0xE0, 0xF0)} <= colours()


def test_a_work_is_numbered_once_in_the_order_of_its_first_use():
    bibliography = Bibliography()
    assert bibliography.cite("By decision curve analysis, and DeLong's test.") == (
        "By decision curve analysis [1], and DeLong's test [2]."
    )
    assert bibliography.cite("DeLong's again. The encoder was vit_small_patch14_dinov2, frozen.") == (
        "DeLong's again. The encoder was vit_small_patch14_dinov2 [3], frozen."
    )
    assert [work.split()[0] for work in bibliography.works] == ["Vickers", "DeLong", "Oquab"]
