import json
import shutil

import pytest
from streamlit.testing.v1 import AppTest

from milcore import locations
from milcore.cohort import archives
from milcore.study import ImageLibrary, open_study
from tests.cohort.files import published


@pytest.fixture
def install(tiny_study, tmp_path, monkeypatch):
    """Copies the tiny study, without its images, among the shipped studies of an empty installation."""
    monkeypatch.setenv("MILCORE_HOME", str(tmp_path / "home"))
    monkeypatch.setattr(locations, "shipped_studies", lambda: tmp_path / "shipped/to/here")
    return lambda name: shutil.copytree(tiny_study.folder, locations.shipped_studies() / name)


def open_page():
    page = AppTest.from_file(str(locations.bundle() / "pages/studies.py"), default_timeout=60).run()
    assert not page.exception
    return page


def labelled(widgets, label):
    return next(widget for widget in widgets if widget.label.startswith(label))


def said(elements):
    return " ".join(element.value for element in elements).replace("\\", "")


def test_a_damaged_or_newer_study_leaves_the_others_usable(install):
    install("sound")
    (install("damaged") / "bags.csv").unlink()
    (install("newer") / "study.json").write_text(json.dumps({"format": 99}))
    page = open_page()
    assert "bags.csv is damaged" in said(page.error)
    assert "newer milcore" in said(page.error)
    assert [button.key for button in page.button if button.label == "Open cases"] == ["open-study-sound"]


def test_a_model_card_cannot_load_an_image(install):
    (install("received") / "README.md").write_text("Fine print ![](pixel.png)")
    page = labelled(open_page().button, "Model card").click().run()
    assert "Fine print" in said(page.markdown)
    assert "![" not in said(page.markdown)


def test_one_button_fetches_the_public_images(install, tiny_study, tmp_path, monkeypatch):
    install("breast-ultrasound")
    file = ImageLibrary(tiny_study).locate(tiny_study.images["path"][0])
    with published(tmp_path, {f"BrEaST/{file.name}": file.read_bytes()}) as archive:
        monkeypatch.setattr(archives, "BREAST_USG", archive)
        page = labelled(open_page().button, "Fetch the public BrEaST images").click().run()
    assert "Found 1 of" in said(page.success)
    assert ImageLibrary(open_study("breast-ultrasound")).frame(0) is not None


def open_folder(folder):
    page = open_page()
    page.session_state["scans-source"] = "Folder"
    return labelled(page.run().text_input, "Folder on").set_value(str(folder)).run()


def test_a_folder_with_its_table_needs_no_further_choice(install, tiny_cohort):
    page = labelled(open_folder(tiny_cohort.parent).button, "Check the cohort").click().run()
    assert labelled(page.metric, "Patients").value == "36"
    assert not page.error
    assert not labelled(page.button, "Train on").disabled
    labelled(page.number_input, "Folds").set_value(20).run()
    assert "12 patients, too few for 20 folds" in said(page.error)


def test_a_shared_app_reads_no_folder_outside_its_roots(install, tiny_cohort, tmp_path, monkeypatch):
    monkeypatch.setattr("milcore.access.allowed_roots", lambda: (tmp_path,))
    page = open_folder(tiny_cohort.parent)
    assert "outside the folders that this shared app may read" in said(page.error)
    assert not page.dataframe
