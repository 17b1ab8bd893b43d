"""The paths through the two pages that the browser tests do not take."""

import shutil

import pandas as pd
import pytest
from streamlit.dataframe_util import convert_arrow_bytes_to_pandas_df
from streamlit.testing.v1 import AppTest

import milcore
from milcore.analysis.percent import format_risk
from milcore.cases.readers import organising
from milcore.cases.readers.participant import Participant
from milcore.cases.readers.reader_study import finished_cases, responses
from milcore.cases.readers.sections import ReaderResults
from milcore.locations import bundle
from milcore.study import ImageLibrary, Study
from milcore.study.images import use_folder
from milcore.tables.dictionary import Dictionary, Entry
from milcore.ui import visitors
from tests.cases.review.readings import bags_of, copy_study, read, rebuilt, start


@pytest.fixture
def library(tiny_study, own_home):
    return ImageLibrary(copy_study(tiny_study, own_home / "studies" / "tiny"))


def run(page, study="tiny"):
    app = AppTest.from_file(bundle() / "pages" / page, default_timeout=90)
    app.session_state["study"] = study
    assert not app.run().exception
    return app


def press(app, label):
    next(button for button in app.button if button.label == label).click().run()
    assert not app.exception


def test_a_reader_gets_past_an_unreadable_case_and_only_the_organiser_learns_its_name(
    library, tmp_path, monkeypatch
):
    folder = shutil.copytree(library.folder, tmp_path / "scans")
    use_folder(library.study, folder)
    _, (ada, _) = start(library)
    bag = bags_of(ada)[0]
    next(folder.rglob(f"{bag}_0.png")).write_bytes(b"")
    monkeypatch.setattr(visitors, "current_reader", lambda: ada.link)
    app = run("reading.py")
    press(app, "Start")
    assert "could not be opened" in app.error[0].value and bag not in app.error[0].value
    press(app, "Leave it for later")
    assert app.subheader[0].value == "Case 2 of 6"
    assert any(bag in text.value for text in run("reader_study.py").markdown)


def test_an_organiser_adds_a_reader_and_can_change_only_those_who_have_not_begun(library):
    made, (ada, _) = start(library)
    read(ada, 1, aided=None)
    app = run("reader_study.py")
    app.text_input[0].set_value("Cy")
    press(app, "Add")
    assert [reader.name for reader in organising.readers_of(made.id)] == ["Ada", "Bo", "Cy"]
    assert [len(menu.options) for menu in app.menu_button] == [1, 3, 3]


def test_unaided_answers_can_be_had_even_if_no_reader_answered_again(library):
    made, (ada, _) = start(library)
    read(ada, 1, aided=None)
    organising.close(made.id)
    assert [each.label for each in run("reader_study.py").get("download_button")] == ["Unaided answers (CSV)"]


def test_a_reader_and_the_results_round_a_risk_alike(library, monkeypatch):
    file = library.study.folder / "predictions.csv"
    pd.read_csv(file, dtype=str).assign(probability=0.4996).to_csv(file, index=False)
    made, (ada, _) = start(ImageLibrary(Study(library.study.folder)))
    read(ada, 1, aided=None)
    monkeypatch.setattr(visitors, "current_reader", lambda: ada.link)
    app = run("reading.py")
    press(app, "Continue")
    assert app.metric[0].value == "49.9%"
    press(app, "Save and go on")
    organising.close(made.id)
    assert any("49.9%" in part.proto.body for part in run("reading.py").get("html"))
    shown = run("reader_study.py").dataframe[0].proto.arrow_data.styler.display_values
    assert "49.9%" in convert_arrow_bytes_to_pandas_df(shown).to_numpy()


def test_after_a_rebuild_readers_get_the_same_risk_alone_and_the_organiser_is_told(
    library, own_home, monkeypatch
):
    made, (ada, _) = start(library)
    read(ada, 1)
    read(ada, 2, aided=None)
    risk = Participant(ada.link).advice(2, library.study).risk
    later = rebuilt(library.study, own_home / "later")
    shutil.rmtree(library.study.folder)
    later.folder.rename(library.study.folder)
    assert "began on an earlier build" in run("reader_study.py").warning[0].value

    monkeypatch.setattr(visitors, "current_reader", lambda: ada.link)
    app = run("reading.py")
    press(app, "Continue")
    assert app.metric[0].value == format_risk(risk, 0.5)
    assert '"scores"' not in app.get("bidi_component")[0].proto.json
    press(app, "Save and go on")
    organising.close(made.id)
    assert responses(made.id)["risk_alone"].tolist() == [0, 0, 0, 1]
    assert "1 of 2 answers were given with the risk alone" in run("reader_study.py").warning[-1].value


def test_with_a_clinical_method_readers_know_what_it_knows(tiny_cohort, tiny_settings, own_home, monkeypatch):
    settings = tiny_settings | {"covariates": "age", "methods": "instance-mean", "validation": "kfold"}
    study = milcore.train(tiny_cohort, own_home / "studies" / "with-age", settings=settings | {"epochs": 2})
    assert {"Clinical", "Combined"} < set(run("reader_study.py", study.name).selectbox[-1].options)
    for method, has_image_values in [("clinical", False), ("combined", True)]:
        made, (ada, _) = start(ImageLibrary(study), method=method)
        bag = bags_of(ada)[0]
        monkeypatch.setattr(visitors, "current_reader", lambda ada=ada: ada.link)
        app = run("reading.py")
        press(app, "Start")
        assert f"Age: **{40 + int(bag[1:])}**" in [text.value for text in app.markdown]
        read(ada, 1, aided=None)
        [risk] = study.predictions.query("method == @method and id == @bag")["probability"]
        assert app.run().metric[0].value == format_risk(risk, study.manifest.thresholds[method])
        assert ('"scores"' in app.get("bidi_component")[0].proto.json) == has_image_values
        press(app, "Save and go on")
        organising.close(made.id)
    assert len(run("reader_study.py", study.name).dataframe[0].value) == 1

    afterwards = Study(study.folder, given=Dictionary(entries={"age": Entry(role="afterwards")}))
    telling = Study(study.folder)
    telling.bags = study.bags.assign(age=study.bags["label"].map({0: "40", 1: "70"}))
    for own in (afterwards, telling):
        with pytest.raises(milcore.MilcoreError, match="readers would see 'Age'"):
            start(ImageLibrary(own), method="combined")


def test_the_results_of_three_classes_keep_their_view_in_links_and_downloads(three_class_study, own_home):
    library = ImageLibrary(copy_study(three_class_study, own_home / "studies" / "three"))
    made, (ada, _) = start(library, positive=["malignant"])
    read(ada, 1)
    organising.close(made.id)
    [link] = run("reader_study.py", "three").dataframe[0].value["Images"]
    assert "positive=malignant" in link
    results = ReaderResults(made.protocol, finished_cases(responses(made.id)))
    assert set(results.estimates().frame()["positive_label"]) == {"malignant"}


def test_readers_who_stopped_early_can_be_left_out_of_the_results(library):
    made, (ada, bo) = start(library, size=4)
    for reader, position in [(ada, 1), (ada, 2), (ada, 3), (ada, 4), (bo, 1)]:
        read(reader, position)
    organising.close(made.id)
    app = run("reader_study.py")
    assert len(app.dataframe[0].value) == 5
    assert app.toggle[0].set_value(True).run().dataframe[0].value["Reader"].tolist() == ["Ada"] * 4


def test_a_study_without_its_images_says_what_to_do(library, tmp_path):
    folder = shutil.copytree(library.folder, tmp_path / "scans")
    use_folder(library.study, folder)
    for file in folder.rglob("*.png"):
        file.unlink()
    assert "Readers need the images" in run("reader_study.py").info[0].value
