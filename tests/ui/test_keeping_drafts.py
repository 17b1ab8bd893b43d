import pytest

from milcore.imaging import Source
from milcore.ui.studies import keeping
from milcore.ui.studies.draft import Draft


@pytest.fixture(autouse=True)
def timers(monkeypatch):
    monkeypatch.setattr(keeping, "_timers", timers := {})
    yield timers
    for timer in list(timers.values()):
        timer.cancel()


def left_behind(**answers):
    """Return the key of a draft whose session has ended."""
    keeping.hold(draft := Draft("new", answers))
    return draft.key


def resumed(key, **answers):
    keeping.resume(draft := Draft("new", answers), key)
    return draft


def test_a_duplicated_tab_takes_a_copy_that_goes_its_own_way():
    first = Draft("new", {"angles": {"a.png": 30}}, {"table": Source.from_bytes("a.csv", b"patient")})
    first.remember("inspection", "files", lambda: "checked")
    keeping.hold(first)
    second = resumed(first.key)
    assert (second.answers, second.uploads) == (first.answers, first.uploads)
    assert second.recall("inspection", "files") == "checked"
    second.answers["angles"]["a.png"] = 60
    second.clear()
    assert (second.answers, second.uploads, second.recall("inspection", "files")) == ({}, {}, None)
    third = resumed(first.key)
    assert (third.answers, list(third.uploads)) == ({"angles": {"a.png": 30}}, ["table"])


def test_an_answer_given_since_the_reload_comes_first():
    assert resumed(left_behind(study="old", name="a"), study="new").answers == {"study": "new", "name": "a"}


def test_nothing_is_left_of_a_draft_that_was_resumed(timers):
    timer = timers[key := left_behind(name="a")]
    resumed(key)
    timer.join()
    del timer
    assert not resumed(key).answers


def test_a_draft_expires_unless_its_tab_is_still_open(monkeypatch, timers):
    monkeypatch.setattr(keeping, "HELD_SECONDS", 0)
    with keeping._lock:
        keeping.hold(in_open_tab := Draft("new", {"name": "a"}))
        key, running = left_behind(name="b"), list(timers.values())
    while running:
        running.pop().join()
    assert not resumed(key).answers
    assert resumed(in_open_tab.key).answers == {"name": "a"}


def test_only_the_latest_are_held_and_empty_ones_take_no_place(timers):
    keys = [left_behind(name=number) for number in range(keeping.MOST_HELD + 2)]
    left_behind()
    assert list(timers) == keys[2:]
