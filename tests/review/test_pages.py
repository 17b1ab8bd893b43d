"""The paths through the two pages that the browser tests do not take."""

import shutil

import pytest
from streamlit.testing.v1 import AppTest

from milcore.locations import bundle
from milcore.review import organising
from milcore.study import ImageLibrary, point_at_images
from milcore.ui import guard
from tests.review.readings import bags_of, copy_study, read, start


@pytest.fixture
def library(tiny_study, own_home):
    return ImageLibrary(copy_study(tiny_study, own_home / "studies" / "tiny"))


def run(page):
    app = AppTest.from_file(bundle() / "pages" / page, default_timeout=90)
    app.session_state["study"] = "tiny"
    assert not app.run().exception
    return app


def press(app, label):
    next(button for button in app.button if button.label == label).click().run()
    assert not app.exception


def test_a_reader_gets_past_an_unreadable_case_and_only_the_organiser_learns_its_name(
    library, tmp_path, monkeypatch
):
    folder = shutil.copytree(library.folder, tmp_path / "scans")
    point_at_images(library.study, folder)
    _, (ada, _) = start(library)
    bag = bags_of(ada)[0]
    next(folder.rglob(f"{bag}_0.png")).write_bytes(b"")
    monkeypatch.setattr(guard, "current_reader", lambda: ada.link)
    app = run("reading.py")
    press(app, "Start")
    assert "could not be opened" in app.error[0].value and bag not in app.error[0].value
    press(app, "Leave it for later")
    assert app.subheader[0].value == "Case 2 of 6"
    assert any(bag in text.value for text in run("reader_study.py").markdown)


def test_an_organiser_adds_a_reader_and_replaces_a_link(library):
    made, (ada, bo) = start(library)
    app = run("reader_study.py")
    app.text_input[0].set_value("Cy")
    press(app, "Add")
    press(app, "Replace the link")
    readers = organising.readers_of(made.id)
    assert [reader.name for reader in readers] == ["Ada", "Bo", "Cy"]
    assert readers[0].link != ada.link and readers[1].link == bo.link
    assert len(app.code) == 3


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
    point_at_images(library.study, folder)
    for file in folder.rglob("*.png"):
        file.unlink()
    assert "Readers need the images" in run("reader_study.py").info[0].value
