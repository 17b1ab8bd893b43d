import io
import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from streamlit.testing.v1 import AppTest

from milcore.analysis.percent import format_risk
from milcore.cases.review import reviews
from milcore.cases.review.exchange import export_reviews, history_table, import_reviews, review_table
from milcore.cases.review.history import Call
from milcore.errors import MilcoreError
from milcore.home.housekeeping import halted_readers
from milcore.home.records import reviewed_cases
from milcore.tables.writing import csv_bytes
from milcore.ui.review.record import VERDICTS
from tests.cases.review.readings import call_of, copy_study, rebuilt, start

BAG = "P003"  # It has four images.
CALL = Call("gated", "kfold", 0.69, 0.5)


def notes(study):
    return [note.value for note in reviews.review(study, BAG).notes]


def test_a_review_is_the_sum_of_its_changes(tiny_study):
    assert reviews.review(tiny_study, BAG).summary(CALL) == ""
    reviews.set_verdict(tiny_study, BAG, "agree", CALL)
    reviews.set_verdict(tiny_study, BAG, "disagree", CALL, author="AB")
    reviews.set_flags(tiny_study, BAG, {0: True, 2: True})
    reviews.set_flags(tiny_study, BAG, {0: False})
    note = reviews.write_note(tiny_study, BAG, " shadow ")
    saved = reviews.reviews(tiny_study)[BAG]
    assert (saved.summary(CALL), len(saved.history)) == ("Disagree, flagged, note", 6)
    assert reviews.sentences(tiny_study, BAG, CALL) == [
        "AB: Disagreed with malignant, at a risk of 69% (MIL+GA, cross-validation).",
        "Flagged images: 3.",
        "Note: shadow",
    ]

    reviews.set_verdict(tiny_study, BAG, None, CALL)
    reviews.write_note(tiny_study, BAG, "", replaces=note)
    assert reviews.review(tiny_study, BAG).summary(CALL) == "Flagged"


@pytest.mark.parametrize(
    "other",
    [{"validation": "loco"}, {"method": "abmil"}, {"risk": 0.46}, {"threshold": 0.7}, {"left_out": (1,)}],
)
def test_a_verdict_belongs_to_the_call_that_was_judged(tiny_study, other):
    another = replace(CALL, **other)
    reviews.set_verdict(tiny_study, BAG, "disagree", CALL)
    assert reviews.review(tiny_study, BAG).summary(another) == (
        "Disagree with all images" if another.left_out else "Verdict on another call"
    )
    reviews.set_verdict(tiny_study, BAG, "agree", another)
    saved = reviews.review(tiny_study, BAG)
    assert (saved.summary(CALL), saved.summary(another)) == ("Disagree", "Agree")
    assert reviews.sentences(tiny_study, BAG, another)[0].startswith("Agreed")
    assert review_table(tiny_study)["verdict"].tolist() == ["disagree", "agree"]


def test_a_verdict_on_an_earlier_build_stays_with_the_risk_that_was_judged(tiny_study, tmp_path):
    call = call_of(tiny_study, BAG)
    reviews.set_verdict(tiny_study, BAG, "disagree", call)
    assert reviews.statuses(tiny_study, "gated", "kfold") == {BAG: "Disagree"}
    assert reviews.statuses(tiny_study, "gated", "loco") == {BAG: "Verdict on another call"}
    later = rebuilt(tiny_study, tmp_path / "later")
    assert reviews.statuses(later, "gated", "kfold") == {BAG: "Verdict on another call"}
    [sentence] = reviews.sentences(later, BAG, call)
    assert (
        f"{format_risk(call.risk, 0.5)} (MIL+GA, cross-validation, an earlier build of this study)"
        in sentence
    )
    assert review_table(later)[["risk", "build"]].values.tolist() == [[call.risk, "earlier"]]


def test_no_note_replaces_one_that_its_writer_did_not_mean(tiny_study):
    first = reviews.write_note(tiny_study, BAG, "first")
    reviews.write_note(tiny_study, BAG, "second")
    for edit in ("one edit", "another edit"):
        reviews.write_note(tiny_study, BAG, edit, replaces=first)
    assert notes(tiny_study) == ["second", "one edit", "another edit"]


def test_reviews_follow_a_moved_study_and_no_other(tiny_study, tmp_path):
    reviews.write_note(tiny_study, BAG, "mine")
    moved = copy_study(tiny_study, tmp_path / "moved")
    assert notes(moved) == ["mine"]
    moved.manifest = moved.manifest.model_copy(update={"id": "another"})
    assert reviews.reviews(moved) == {}


def test_bad_changes_are_refused(tiny_study):
    with pytest.raises(MilcoreError, match="no case 'nobody'"):
        reviews.write_note(tiny_study, "nobody", "x")
    with pytest.raises(MilcoreError, match="no image 5"):
        reviews.set_flags(tiny_study, BAG, {1: True, 4: True})
    with pytest.raises(MilcoreError, match="Shorten"):
        reviews.write_note(tiny_study, BAG, "x" * 10_001)
    assert reviews.reviews(tiny_study) == {}


def test_people_can_save_at_once_even_into_a_new_database(tiny_study):
    texts = [str(number) for number in range(16)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda note: reviews.write_note(tiny_study, BAG, note), texts))
    assert set(notes(tiny_study)) == set(texts)


def test_exports_name_the_images_and_run_no_formula(tiny_study):
    assert csv_bytes(review_table(tiny_study)).decode("utf-8-sig").startswith("case,verdict")
    reviews.set_verdict(tiny_study, BAG, "agree", CALL)
    reviews.set_flags(tiny_study, BAG, {1: True, 3: True})
    reviews.write_note(tiny_study, BAG, "=1+1, 左\nsecond line", author="@me")
    [row] = pd.read_csv(io.BytesIO(csv_bytes(review_table(tiny_study)))).to_dict("records")
    assert (row["case"], row["verdict"], row["risk"], row["call"]) == (BAG, "agree", 0.69, "malignant")
    assert row["flagged_images"] == "P003_1.png; P003_3.png"
    assert (row["note"], row["last_author"]) == ("'=1+1, 左\nsecond line", "'@me")
    assert history_table(tiny_study)["field"].tolist() == ["verdict", "flag", "flag", "note"]


def test_what_depends_on_a_study_is_counted_across_its_builds(library, tmp_path):
    for bag in (BAG, BAG, "P004"):
        reviews.write_note(library.study, bag, "x")
    start(library)
    later = rebuilt(library.study, tmp_path / "later")
    assert reviewed_cases(later.manifest.ids) == 2
    assert halted_readers(later) == ["The open reader study 'Trial' cannot go on. Its answers are kept."]


@settings(max_examples=8, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(
        st.tuples(st.sampled_from("AB"), st.sampled_from(["agree", "disagree", None, 0, 1, "note"])),
        max_size=6,
    )
)
def test_two_homes_that_exchange_their_reviews_hold_every_change_once(
    tiny_study, tmp_path_factory, monkeypatch, steps
):
    homes = {name: str(tmp_path_factory.mktemp(name)) for name in "AB"}

    def at(home, act, *arguments):
        monkeypatch.setenv("MILCORE_HOME", homes[home])
        return act(tiny_study, *arguments)

    for home, step in steps:
        if step == "note":
            at(home, reviews.write_note, BAG, "左")
        elif step in (0, 1):
            at(home, reviews.set_flags, BAG, {step: home == "A"})
        else:
            at(home, reviews.set_verdict, BAG, step, CALL)
    assert at("A", import_reviews, at("B", export_reviews)) == sum(home == "B" for home, _ in steps)
    assert at("B", import_reviews, at("A", export_reviews)) == sum(home == "A" for home, _ in steps)
    one, other = (at(home, reviews.review, BAG) for home in "AB")
    assert set(one.history) == set(other.history) and len(one.history) == len(steps)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda document: document.update(format=99), "newer milcore"),
        (lambda document: document.pop("changes"), "damaged"),
        (lambda document: document["changes"][1].update(risk=None), "damaged"),
        (lambda document: document["changes"][1].update(left_out="[oops"), "damaged"),
        (lambda document: document["changes"][1].update(study="another"), "not of the study"),
    ],
)
def test_spoilt_reviews_are_refused_whole(tiny_study, tmp_path, monkeypatch, spoil, message):
    reviews.write_note(tiny_study, BAG, "sound")
    reviews.set_verdict(tiny_study, BAG, "agree", CALL)
    spoil(document := json.loads(export_reviews(tiny_study)))
    monkeypatch.setenv("MILCORE_HOME", str(tmp_path / "other"))
    with pytest.raises(MilcoreError, match=message):
        import_reviews(tiny_study, json.dumps(document).encode())
    assert reviews.reviews(tiny_study) == {}


def widget(folder, call):
    import streamlit as st

    from milcore.study import open_study
    from milcore.ui.review.record import record

    record(open_study(folder), st.session_state.get("bag", "P003"), call)


def visitor(study, call=CALL):
    return AppTest.from_function(widget, args=(study.folder, call), default_timeout=60).run()


def test_the_widget_saves_each_change_and_keeps_other_peoples(tiny_study):
    one, other = visitor(tiny_study), visitor(tiny_study, replace(CALL, validation="loco", risk=0.46))
    one.button_group[0].set_value(VERDICTS["disagree"]).run()
    reviews.set_flags(tiny_study, BAG, {0: True})
    one.multiselect[0].select("3 · P003_2.png").run()
    one.text_area[0].set_value("caliper").run()
    other.text_area[0].set_value("shadow").run()
    one.text_area[0].set_value("calipers").run()
    assert reviews.review(tiny_study, BAG).summary(CALL) == "Disagree, flagged, 2 notes"
    assert notes(tiny_study) == ["shadow", "calipers"]
    assert one.multiselect[0].value == ["1 · P003_0.png", "3 · P003_2.png"]
    assert other.button_group[0].value is None and "benign" in other.button_group[0].label
    assert other.caption[-1].value.startswith("Disagreed with malignant")

    later = visitor(tiny_study)
    assert later.button[0].click().run().text_area[0].value == "shadow"
    later.text_area[0].set_value("").run()
    assert notes(tiny_study) == ["calipers"]


def test_the_widget_keeps_a_note_that_it_could_not_save_even_past_another_case(tiny_study):
    app = visitor(tiny_study)
    app.text_area[0].set_value("x" * 10_001).run()
    for bag, length in [(BAG, 10_001), ("P004", 0), (BAG, 10_001)]:
        app.session_state["bag"] = bag
        assert app.run().error[-1].value.startswith("Not saved. Your note on case P003")
        assert len(app.text_area[0].value) == length
    assert not app.caption
