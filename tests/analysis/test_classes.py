"""More than two classes: the view, and the sections that see every class."""

from copy import copy
from dataclasses import replace
from io import BytesIO
from urllib.parse import parse_qs, urlsplit

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.metrics import confusion_matrix, log_loss, roc_auc_score

import milcore
from milcore.analysis.aggregates import summarise
from milcore.analysis.carrying_over import applicable
from milcore.analysis.characteristics import characteristics
from milcore.analysis.comparators import score_columns
from milcore.analysis.grouping import subgroup_columns
from milcore.analysis.image_outputs import image_outputs
from milcore.analysis.prediction_set import PredictionSet
from milcore.analysis.recalibration import fit_for_saving, judge_recalibration
from milcore.analysis.report.contents import assemble
from milcore.analysis.report.drafting import compose
from milcore.analysis.report.files import _table_files
from milcore.analysis.report.typesetting import page_wide_parts
from milcore.analysis.sections.calibration import each_class
from milcore.analysis.sections.classes import between_classes
from milcore.analysis.sections.compare import encoder_against_pooling
from milcore.analysis.sections.positive_images import image_grades, positive_images
from milcore.analysis.selected import Selected
from milcore.analysis.selection import Selection
from milcore.analysis.triage import recorded
from milcore.cases.readers import organising
from milcore.cases.readers.participant import Participant
from milcore.cases.readers.protocol import Sampling
from milcore.cases.readers.reader_study import has_same_model, responses
from milcore.cases.review import reviews
from milcore.cases.review.exchange import export_reviews, import_reviews, review_table
from milcore.cases.review.history import Call
from milcore.cases.worklist import Worklist
from milcore.errors import MilcoreError
from milcore.outcome import CLASS
from milcore.study import ImageLibrary, open_study
from milcore.study.thresholds import cohort_thresholds, why_unapplied
from tests.analysis.tables import answer_of, selected_of, table_in
from tests.cases.review.readings import bags_of, read
from tests.running import milcore_json


@pytest.fixture(scope="module")
def dataset(three_class_study):
    return PredictionSet.from_study(three_class_study)


@pytest.mark.parametrize("positive", [(), ("malignant",), ("benign", "malignant")])
def test_a_view_sums_the_risks_of_its_classes(dataset, positive):
    selection = Selection(positive=positive)
    assert Selection.from_query(parse_qs(urlsplit(selection.address()).query)) == selection
    selected, names = Selected(dataset, selection), positive or ("borderline", "malignant")
    for series in selected.every:
        rows = series.rows
        assert rows["label"].tolist() == rows[CLASS].isin(names).tolist()
        assert np.allclose(rows["probability"], sum(rows[f"probability_{name}"] for name in names))
        assert ("threshold" in rows) <= (not positive)
    assert selected.dataset.label_names[1] == " or ".join(names)
    assert selected.context({})["positive"] == " or ".join(names)
    assert Selected(dataset, selection).dataset is selected.dataset


def test_a_view_that_the_data_lack_is_dropped_with_its_thresholds(dataset):
    for positive in (("cyst",), dataset.outcome.classes):
        kept, dropped = applicable(Selection(positive=positive, threshold=0.2), dataset)
        assert kept == Selection()
        assert positive[0] in dropped[0]
        with pytest.raises(MilcoreError, match="borderline"):
            Selected(dataset, Selection(positive=positive))


def test_classes_and_their_risks_are_no_subgroups_or_scores(dataset):
    offered = {*subgroup_columns(dataset), *score_columns(dataset), *dataset.cases}
    assert not offered & {CLASS, *dataset.outcome.risk_columns}


def test_the_worklist_filters_by_class_under_any_view(three_class_study):
    study = three_class_study.viewing(["malignant"])
    assert study is three_class_study.viewing(["malignant"])
    assert study.viewing(()) is three_class_study
    listed = Worklist(study, "kfold", study.lead).select(Selection(outcomes=("borderline",)))
    assert set(listed.index) == set(study.bags["bag"][study.bags[CLASS] == "borderline"])
    assert not listed["label"].any()


KINDS = ["benign", "borderline", "malignant"]


@pytest.fixture(scope="module")
def table():
    """Centre B has no borderline case."""
    rng = np.random.default_rng(0)
    risks = rng.dirichlet([1, 1, 1], 150)
    labels = np.array([rng.choice(KINDS, p=row) for row in risks])
    centres = np.where((labels != "borderline") & (rng.random(150) < 0.4), "B", "A")
    frame = pd.DataFrame(risks, columns=KINDS).add_prefix("probability_")
    return frame.assign(label=labels, center=centres, fold=np.arange(150) % 3)


def test_evaluate_gives_the_index_and_each_class_under_any_view(table, tmp_path, capsys):
    table.to_csv(path := tmp_path / "risks.csv", index=False)
    document = milcore_json(capsys, "evaluate", path, "--resamples", "20", "--view", "borderline")
    (result,), (usual,) = document["results"], milcore.evaluate(table, resamples=20)
    assert document["view"] == ["borderline"]
    assert result["metrics"]["auroc"] == result["classes"]["borderline"]["auroc"]
    assert result["metrics"]["pdi"]["estimate"] == pytest.approx(usual.metrics["pdi"].estimate)
    for name in KINDS:
        expected = roc_auc_score(table["label"] == name, table[f"probability_{name}"])
        assert result["classes"][name]["auroc"]["estimate"] == pytest.approx(expected)


def test_the_matrix_and_the_pairs_match_scikit_learn(table):
    dataset = PredictionSet.from_frame(table)
    _, matrix, _, aurocs = between_classes(Selected(dataset, Selection(resamples=20))).blocks
    called = np.array(KINDS)[table.filter(like="probability").to_numpy().argmax(axis=1)]
    assert (matrix.frame.iloc[:, 1:].to_numpy() == confusion_matrix(table["label"], called)).all()
    assert len(matrix.cases_at(2, 0)[1].rows) == np.sum(
        (table["label"] == "malignant") & (called == "benign")
    )
    pair = table[table["label"] != "borderline"]
    expected = roc_auc_score(
        pair["label"] == "malignant", pair["probability_malignant"] / pair["probability_benign"]
    )
    assert aurocs.unrounded().set_index("Classes")["AUROC"]["malignant against benign"] == pytest.approx(
        expected
    )

    answer, _, index, aurocs = between_classes(
        Selected(dataset, Selection(centres=("B",), resamples=20))
    ).blocks
    assert "over the 2 classes that had cases" in answer.text
    assert "No case is 'borderline'" in " ".join(index.notes)
    assert aurocs.as_text().set_index("Classes")["AUROC"]["borderline against the rest"] == "undefined"


@pytest.mark.slow
def test_a_report_states_its_view_and_its_predictions_read_back(dataset):
    selection = Selection(positive=("malignant",), methods=("instance-mean",), resamples=5, studies=())
    selection = replace(selection, recalibration="temperature", rule_out=0.2)
    selected = Selected(dataset, selection)
    report = assemble(selected)
    manuscript = compose(selected, report)
    text = " ".join(
        str(p) for part in manuscript.parts for one in part.paragraphs for p in manuscript.written(one)
    )
    assert "malignant counts as positive, against benign and borderline" in text
    assert "12 “benign”, 12 “borderline” and 12 “malignant”" in text
    assert "polytomous discrimination index was" in text
    assert [display.name for display in manuscript.displays if display.kind == "Table"][3:] == [
        "class-matrix"
    ]
    scope = "The positive outcome was “malignant”. Risks were recalibrated (temperature, cross-fitted)."
    objective, methods, *_ = manuscript.parts[1].paragraphs
    assert "risk of “malignant”" in objective[0] and scope in text
    assert "Risks were recalibrated (temperature, cross-fitted)." in methods
    files = _table_files(report, selected)
    assert scope in files["tables/overview.tex"].decode().replace("{-}", "-")
    tables = {name[7:-4]: pd.read_csv(BytesIO(data)) for name, data in files.items() if name.endswith(".csv")}
    assert {name for name, table in tables.items() if "positive" not in table} == {
        "participants", "cohort", "characteristics", "finding-the-lesion",
        "class-matrix", "discrimination-index", "class-aurocs", "calibration-by-class",
    }  # fmt: skip
    assert all({"analysed", "selection", "recalibration"} <= {*table} for table in tables.values())
    assert {*tables["triage"]["recalibration"], *tables["cohort"]["recalibration"]} == {"none"}
    saved = tables["case-predictions"]
    again = PredictionSet.from_frame(saved)
    assert again.outcome == selected.dataset.outcome
    assert np.allclose(again.series[0].class_risks, selected.risks[0].class_risks)


def test_the_card_and_the_aggregates_count_each_class(three_class_study):
    assert "12 are benign, 12 are borderline and 12 are malignant" in three_class_study.card
    summary = summarise(three_class_study)
    assert summary.classes == dict.fromkeys(KINDS, 12)
    assert f"{summary.methods['gated'].metrics['pdi'].estimate:.3f}" in three_class_study.card


def test_a_comparison_is_never_served_under_another_view(three_class_study):
    for positive, events in (((), 24), (("malignant",), 12)):
        section = encoder_against_pooling([three_class_study] * 2, Selection(positive=positive, resamples=5))
        assert set(section.blocks[-1].frame["Events"]) == {events}


def test_thresholds_verdicts_and_reader_studies_keep_their_view(three_class_study, tmp_path, monkeypatch):
    study, viewed = three_class_study, three_class_study.viewing(["malignant"])
    library = ImageLibrary(study)
    monkeypatch.setenv("MILCORE_HOME", str(tmp_path))
    milcore.thresholds(study, view="malignant", rule_out=0.2, save=True)
    assert cohort_thresholds(viewed, study.lead).lowest == 0.2
    assert cohort_thresholds(study, study.lead) is None
    assert "are for the risk of “malignant”" in why_unapplied(study, study.lead)
    assert "give it no zone" in milcore.thresholds(study, view="malignant").warnings[0]

    bag, call = study.bags["bag"][0], Call("gated", "kfold", 0.2, 0.5)
    reviews.set_verdict(viewed, bag, "agree", call)
    assert reviews.review(viewed, bag).verdict_on(call)
    assert not reviews.review(study, bag).verdict_on(call)
    assert review_table(study)[["call", "positive"]].to_numpy().tolist() == [
        ["benign or borderline", "malignant"]
    ]
    assert import_reviews(study, export_reviews(study)) == 0

    made = organising.start(
        library,
        title="Trial",
        readers=["Ada"],
        sampling=Sampling(size=6),
        method="gated",
        positive=["malignant"],
    )
    (reader,) = organising.readers_of(made.id)
    read(reader, 1)
    first = bags_of(reader)[0]
    assert has_same_model(made, study)
    assert "malignant counts as positive" in made.protocol.two_way_note
    risk = viewed.scores(first).probability("gated")
    assert Participant(reader.link).advice(1, study).risk == pytest.approx(risk, abs=1e-5)
    organising.close(made.id)
    assert set(responses(made.id)["truth"]) == {viewed.bags.set_index("bag")["label"][first]}


@pytest.fixture(scope="module")
def eight():
    """Class c has no case, and class e has one, which its risks miss."""
    rng, names = np.random.default_rng(0), list("abcdefgh")
    codes = np.append(4, rng.choice([0, 1, 3, 5, 6, 7], 149))
    logits = rng.normal(size=(150, 8)) + 2 * np.eye(8)[codes]
    logits[0, 4] = -9
    frame = pd.DataFrame(softmax(logits, axis=1), columns=names).add_prefix("probability_")
    columns = {"label": np.array(names)[codes], "fold": np.arange(150) % 3 + 1, "age": np.arange(150) + 0.5}
    return PredictionSet.from_frame(frame.assign(**columns, zone="refer"))


def test_what_is_said_of_all_classes_is_the_same_under_every_view(eight):
    def said(positive):
        selected = selected_of(eight, positive=positive, resamples=5)
        blocks = between_classes(selected).blocks[1:]
        return [
            (b.as_text().to_csv(), b.notes, selected.context(b.about), selected.scope(b.about))
            for b in blocks
        ]

    assert said(()) == said(("e",))


def test_a_class_of_one_case_or_none_is_named_and_decides_nothing(eight):
    selected = selected_of(eight, summary="fold-mean", resamples=5)
    answer = answer_of(between_classes(selected))
    assert "left out the 2 of 3 folds that lacked a class. It was unstable, with only 1 case of “e”" in answer
    assert "“e”" not in answer.partition("The hardest to tell apart")[2] != ""

    section = each_class(selected)
    assert "No case was “c”." in answer_of(section)
    notes = " ".join(table_in(section, "calibration-by-class").notes)
    assert "(c): Every case has the same outcome." in notes and "e: The outcome is present in 1 of" in notes

    described = characteristics(eight, selected.cases)
    assert [name[0] for name in described.frame.columns[2:]] == list("abdfgh")
    assert "0.5 (0.5 to 0.5)" not in described.frame.to_csv()
    with pytest.raises(MilcoreError, match="too few of 'c' and 'e'"):
        _ = selected_of(eight, recalibration="logistic").risks


def test_a_table_keeps_neither_zones_nor_remarks_of_its_first_view(eight):
    assert recorded(selected_of(eight))
    viewed = selected_of(eight, positive=("a",))
    assert not recorded(viewed)
    assert [text for text in (*viewed.dataset.cautions(), *viewed.notices) if "positive" in text] == [
        viewed.dataset.outcome.in_words
    ]


def test_a_recalibration_of_classes_is_judged_alike_under_every_view(table):
    dataset = PredictionSet.from_frame(table.drop(columns="fold"))
    one, other = (judge_recalibration(dataset.viewing(view).series[0]) for view in ([], ["borderline"]))
    losses = one.table["Log loss over all classes"]
    assert losses.map(str).equals(other.table["Log loss over all classes"].map(str))
    assert losses[0].estimate.estimate == pytest.approx(log_loss(table["label"], table.filter(like="prob")))
    assert [one.warning(kind) for kind in one.recalibrated] == [
        other.warning(kind) for kind in one.recalibrated
    ]


def test_a_saved_recalibration_is_the_same_under_every_view():
    dataset = PredictionSet.from_study(open_study("simulated-ovarian-kinds"))
    viewed = dataset.viewing(["borderline"])
    own, other = (fit_for_saving(one, one.study, "intercept") for one in (dataset, viewed))
    assert own == other and own.events == 33 + 148


def test_images_of_two_labels_are_judged_under_the_studys_own_view():
    dataset = PredictionSet.from_study(open_study("simulated-ovarian-kinds"))
    own, other = (
        positive_images(selected_of(dataset, positive=view, resamples=5)).blocks[0]
        for view in ((), ("borderline",))
    )
    assert own.frame.equals(other.frame)
    assert other.caption.endswith("is that of “borderline or malignant”.")

    study = dataset.study.viewing(["malignant"])
    outputs = image_outputs(study, "kfold", study.bags["bag"][:20])
    assert outputs["label"].eq(outputs["class"] == "malignant").all()
    assert set(outputs["contributions_for"]) == {"malignant against benign"}


def test_images_that_are_labelled_by_class_follow_the_view(three_class_study):
    study = copy(three_class_study.viewing(["borderline"]))
    study.images = study.images.assign(image_label=np.resize(KINDS, len(study.images)))
    assert image_grades(study, "image_label")[:3].tolist() == [0, 1, 0]


def test_tables_of_many_classes_fit_a_page_and_lose_nothing(eight):
    matrix = table_in(between_classes(selected_of(eight, resamples=5)), "class-matrix")
    assert list(matrix.frame.columns[1:]) == list("12345678") and matrix.frame.iloc[4, 0] == "(5) e"
    assert matrix.unrounded()["Likeliest: b"].equals(matrix.frame["2"])

    wide = pd.DataFrame({f"mucinous cystadenoma {number}": ["41 (30 to 55)"] for number in range(14)})
    parts = page_wide_parts(wide)
    assert [part.shape[1] for part in parts] == [8, 7]
    assert pd.concat([parts[0], parts[1].iloc[:, 1:]], axis=1).equals(wide)
