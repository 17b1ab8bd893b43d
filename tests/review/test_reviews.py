import io
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
from streamlit.testing.v1 import AppTest

from milcore.analysis.tables import csv_bytes
from milcore.errors import MilcoreError
from milcore.review import reviews
from tests.review.readings import copy_study

BAG = "P003"  # It has four images.


def test_a_review_is_the_sum_of_its_changes(tiny_study):
    assert reviews.review(tiny_study, BAG).status == ""
    reviews.set_verdict(tiny_study, BAG, "agree", method="gated", risk=0.8)
    reviews.set_verdict(tiny_study, BAG, "disagree", method="gated", risk=0.8, author="AB")
    reviews.set_flags(tiny_study, BAG, {0: True, 2: True})
    reviews.set_flags(tiny_study, BAG, {0: False})
    reviews.set_note(tiny_study, BAG, " shadow ")
    saved = reviews.reviews(tiny_study)[BAG]
    assert (saved.verdict, saved.flagged, saved.note) == ("disagree", (2,), "shadow")
    assert saved.status == "Disagree, flagged, note"
    assert [change.value for change in saved.history] == [
        "agree",
        "disagree",
        "flagged",
        "flagged",
        "",
        "shadow",
    ]

    reviews.set_verdict(tiny_study, BAG, None, method="gated", risk=0.8)
    reviews.set_note(tiny_study, BAG, "")
    assert reviews.review(tiny_study, BAG).status == "Flagged"


def test_reviews_follow_a_moved_study_and_no_other(tiny_study, tmp_path):
    reviews.set_note(tiny_study, BAG, "mine")
    moved = copy_study(tiny_study, tmp_path / "moved")
    assert reviews.review(moved, BAG).note == "mine"
    moved.manifest = moved.manifest.model_copy(update={"id": "another"})
    assert reviews.reviews(moved) == {}


def test_bad_changes_are_refused(tiny_study):
    with pytest.raises(MilcoreError, match="no case 'nobody'"):
        reviews.set_note(tiny_study, "nobody", "x")
    with pytest.raises(MilcoreError, match="no image 5"):
        reviews.set_flags(tiny_study, BAG, {1: True, 4: True})
    with pytest.raises(MilcoreError, match="shorten"):
        reviews.set_note(tiny_study, BAG, "x" * 10_001)
    assert reviews.reviews(tiny_study) == {}


def test_people_can_save_at_once_even_into_a_new_database(tiny_study):
    notes = [str(number) for number in range(16)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda note: reviews.set_note(tiny_study, BAG, note), notes))
    assert {change.value for change in reviews.review(tiny_study, BAG).history} == set(notes)


def test_exports_name_the_images_and_run_no_formula(tiny_study):
    assert csv_bytes(reviews.review_table(tiny_study)).decode("utf-8-sig").startswith("case,verdict")
    reviews.set_verdict(tiny_study, BAG, "agree", method="gated", risk=0.25)
    reviews.set_flags(tiny_study, BAG, {1: True, 3: True})
    reviews.set_note(tiny_study, BAG, "=1+1, 左\nsecond line", author="@me")
    [row] = pd.read_csv(io.BytesIO(csv_bytes(reviews.review_table(tiny_study)))).to_dict("records")
    assert (row["case"], row["verdict"], row["risk"]) == (BAG, "agree", 0.25)
    assert row["flagged_images"] == "P003_1.png; P003_3.png"
    assert (row["note"], row["last_author"]) == ("'=1+1, 左\nsecond line", "'@me")
    assert reviews.history_table(tiny_study)["field"].tolist() == ["verdict", "flag", "flag", "note"]


def widget(folder, bag):
    from milcore.study import open_study
    from milcore.ui.review.record import record

    record(open_study(folder), bag, method="gated", risk=0.25, positive=False)


def test_the_widget_saves_each_change_and_shows_other_peoples(tiny_study):
    app = AppTest.from_function(widget, args=(tiny_study.folder, BAG), default_timeout=60).run()
    app.button_group[0].set_value("disagree").run()
    reviews.set_flags(tiny_study, BAG, {0: True})
    app.multiselect[0].select(2).run()
    app.text_area[0].set_value("calipers").run()
    saved = reviews.review(tiny_study, BAG)
    assert (saved.verdict, saved.flagged, saved.note) == ("disagree", (0, 2), "calipers")
    assert (saved.history[0].method, saved.history[0].risk) == ("gated", 0.25)
    assert app.multiselect[0].value == [0, 2]


def test_the_widget_keeps_a_note_that_it_could_not_save(tiny_study):
    app = AppTest.from_function(widget, args=(tiny_study.folder, BAG), default_timeout=60).run()
    app.text_area[0].set_value("x" * 10_001).run()
    assert app.error[0].value.startswith("Not saved")
    assert len(app.text_area[0].value) == 10_001
    assert not app.caption
