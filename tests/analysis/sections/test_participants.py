from dataclasses import replace
from io import BytesIO

import docx
import numpy as np
import pytest
from PIL import Image
from scipy.special import expit

from milcore.analysis.blocks import Section
from milcore.analysis.characteristics import characteristics
from milcore.analysis.prediction_set import PredictionSet
from milcore.analysis.report.contents import Report
from milcore.analysis.report.word import word_file
from milcore.analysis.sections.participants import cases_needed, participants
from milcore.analysis.series import split_series
from milcore.cohort.model import Exclusion, Flow
from milcore.study import Study, open_study
from tests.analysis.tables import selected_of
from tests.mil.clinical.patients import cases

TABLE = cases(400).assign(probability=lambda table: expit(table["signal"]), mrn=np.arange(400) + 70_000)
DATASET = PredictionSet.from_table(
    "risks.csv", TABLE.drop(columns=["bag", "signal"]).to_csv(index=False).encode()
)
(SERIES,) = split_series(DATASET.predictions)


def test_characteristics_by_outcome_with_missing_data():
    table = characteristics(DATASET, SERIES).frame.set_index("Characteristic")
    events = TABLE[TABLE["label"] == 1]
    known = events["age"] != "not available"
    column = table[f"{DATASET.label_names[1]} (n = {len(events)})"]
    median = float(column["Age: median (quartiles)"].split()[0])
    assert median == pytest.approx(events["age"][known].astype(float).median(), abs=0.006)
    assert column["Age: missing"] == f"{(~known).sum()} ({(~known).mean():.0%})"
    assert column["BI-RADS: 4a"].startswith(f"{(events['birads'] == '4a').sum()} (")
    assert not table.index.str.startswith("Mrn").any()


def test_the_cohort_is_judged_by_each_criterion():
    sentence, table = cases_needed(selected_of(DATASET, act_at=0.3)).blocks
    assert table.frame["This cohort"].tolist() == ["too small", "too small", "too small", "large enough"]
    assert "but not of the AUROC, the O:E ratio or the calibration slope" in sentence
    assert f"at least {table.frame['Cases needed'].max():,} cases" in sentence


@pytest.fixture(scope="module")
def flow():
    study = Study(open_study("breast-ultrasound").folder)
    reasons = (
        Exclusion("no-label", "No outcome recorded", 7, 7, rows=9),
        Exclusion("x", "Unreadable", 0, 0, files=2),
    )
    study.manifest = study.manifest.model_copy(update={"flow": Flow(950, 300, 300, reasons)})
    return participants(selected_of(PredictionSet.from_study(study), centres=("BrEaST",))).blocks


def test_the_flow_of_participants_adds_up_to_the_selection(flow):
    assert flow[1].frame["Patients"].tolist() == [300, 7, 0, 37, 256]
    texts = [note["text"] for note in flow[0].plot.layout.to_plotly_json()["annotations"]]
    assert {"Left out: No outcome recorded", "7 patients, 7 cases", "2 images", "98 cases"} <= set(texts)


def test_the_word_file_holds_text_tables_and_pictures(flow):
    picture = BytesIO()
    Image.new("RGB", (4000, 500)).save(picture, "PNG")
    report = Report(
        "A\x00study",
        "Simulated data",
        ["Mind this."],
        Section("Summary", ["It works."]),
        [Section("Data", ["Some cases."])],
        [Section("Cohort", [*flow, replace(flow[1], caption="Again.")])],
    )
    data = word_file(report, {"participants": picture.getvalue()})
    document = docx.Document(BytesIO(data))
    assert {"Supplement: A study", "Data. Some cases.", "Table S2. Again."} <= {
        each.text for each in document.paragraphs
    }
    assert [cell.text for cell in document.tables[0].rows[-1].cells] == ["Analysed", "256", "256"]
    assert document.inline_shapes[0].width.mm == pytest.approx(180, abs=0.1)
    assert document.sections[0].footer.paragraphs[0].text.startswith("Simulated data.")
