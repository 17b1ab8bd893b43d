"""Reader studies in Chromium. Blinding is judged on what the browser receives, not on what it shows."""

import io
import re
import secrets
import shutil
import sqlite3
from contextlib import closing
from urllib.parse import urlsplit

import pandas as pd
import pytest
from playwright.sync_api import expect
from safetensors.numpy import load_file, save_file

from milcore.access import TOKEN_VARIABLE
from milcore.cases.readers import organising
from milcore.cases.readers.reader_study import reader_studies, responses
from milcore.cases.review.database import database_path
from milcore.cases.review.reviews import review, reviews, set_flags
from milcore.study import ImageLibrary, Study
from tests.browser.driving import await_reconnection, running_app, settle, visit
from tests.browser.readers import Visitor, link_of
from tests.browser.studies import more, press
from tests.cases.review.readings import bags_of, copy_study, start

pytestmark = pytest.mark.browser

# Case ids, and with them file names; centres; the cohort's columns; the study's folder.
IDENTIFYING = re.compile(rb"P0\d\d|North|South|image_label|studies/tiny")
OF_THE_MODEL = re.compile(rb'"scores"|Model.s risk')


def test_two_readers_at_once_from_the_plan_to_the_results(new_page, app_url, tiny_study):
    organiser = new_page()
    visit(organiser, f"{app_url}/reader_study?study=tiny")
    for label, text in {"Number of cases": "3", "Readers, one a line": "Ada\nBoo\nCy"}.items():
        organiser.get_by_label(label).fill(text)
        organiser.get_by_label(label).blur()
    expect(organiser.get_by_text("1 malignant and 2 benign")).to_be_visible()
    settle(organiser)
    for title in ("New case", "Reader study"):  # The plan outlasts a visit elsewhere.
        organiser.get_by_role("link", name=title).click()
        expect(organiser.locator("h1")).to_have_text(title)
    expect(organiser.get_by_text("1 malignant and 2 benign")).to_be_visible()
    organiser.get_by_role("button", name="Start the reader study").click()
    links = organiser.get_by_role("link", name="Open")
    expect(links).to_have_count(3)
    expect(organiser.get_by_text("blinding rests on trust")).to_be_visible()

    def change(reader, choice):
        settle(organiser)
        organiser.get_by_role("button", name="Change").nth(reader).click()
        organiser.get_by_role("menuitem", name=choice).click()

    def confirm(verb):
        organiser.get_by_role("dialog").get_by_role("button", name=verb).click()
        expect(organiser.get_by_role("dialog")).to_have_count(0)

    change(2, "Remove")
    confirm("Remove")
    expect(links).to_have_count(2)
    change(1, "Correct the name")
    organiser.get_by_role("dialog").get_by_label("Name").fill("Bo")
    confirm("Save the name")
    astray = links.first.get_attribute("href")
    change(0, "Replace the link")
    confirm("Replace the link")
    expect(links.first).not_to_have_attribute("href", astray)
    ada, bo = (Visitor(new_page(), link.get_attribute("href")) for link in links.all())

    for reader in (ada, bo):
        reader.press("Start")
    for position in (1, 2, 3):
        for reader in (ada, bo):
            reader.reach(position)
            before_the_lock = reader.received()
            assert b"\x89PNG" in before_the_lock
            assert not OF_THE_MODEL.search(before_the_lock) and not IDENTIFYING.search(before_the_lock)
        ada.lock("Benign", "Sure")
        bo.lock("Malignant", "Unsure")
        bo.choose("Benign", "Certain")
        for reader in (ada, bo):
            reader.reach(position)
            after_the_lock = reader.received()
            assert len(set(OF_THE_MODEL.findall(after_the_lock))) == 2
            assert not IDENTIFYING.search(after_the_lock)
            reader.go_on(position)
    expect(ada.page.get_by_text("You have read every case")).to_be_visible()
    assert not IDENTIFYING.search(ada.received() + bo.received())

    organiser.get_by_role("button", name="Close and see the results").click()
    confirm("Close for good")
    expect(
        organiser.get_by_text("right in 50% of 3 cases unaided, and in 67% with the model")
    ).to_be_visible()
    with organiser.expect_download() as download:
        organiser.get_by_role("button", name="Every answer").click()
    table = pd.read_csv(io.BytesIO(download.value.path().read_bytes()))
    assert table["rating"].tolist() == [2, 2] * 3 + [7, 1] * 3
    assert (table["seconds"] > 0).all() and (table["showings"] == 1).all()
    bo.page.reload()
    expect(bo.page.get_by_text("Bo was right in 33% of 3 cases unaided")).to_be_visible()
    assert b"Ada" not in bo.received()

    organiser.get_by_role("button", name="Archive").click()
    confirm("Archive")
    bo.page.reload()
    expect(bo.page.get_by_text("The organiser has archived")).to_be_visible()
    organiser.get_by_text("Archived reader studies (1)").click()
    organiser.get_by_role("button", name="Restore").click()
    expect(organiser.get_by_role("button", name="Unaided answers")).to_be_visible()


@pytest.fixture
def twin(tiny_study, home):
    """A copy of the study, with no reviews, that the test may tamper with."""
    folder = copy_study(tiny_study, home / "studies" / "twin").folder
    manifest = folder / "study.json"
    manifest.write_text(manifest.read_text().replace(tiny_study.manifest.id, secrets.token_hex(6)))
    folder.touch()  # Or the server would take it for the last test's.
    yield Study(folder)
    shutil.rmtree(folder)


def tamper(key, change):
    with closing(sqlite3.connect(database_path())) as db:
        [(trigger,)] = db.execute("SELECT sql FROM sqlite_master WHERE name = 'reader_study_cases_no_update'")
        db.executescript(
            "DROP TRIGGER reader_study_cases_no_update;"
            f"UPDATE reader_study_cases SET {change} WHERE reader_study = '{key}'; {trigger}"
        )


def reverse_outcomes(study, key):
    tamper(key, "label = 1 - label, center = center || '?'")
    for name in ("bags.csv", "predictions.csv"):
        table = pd.read_csv(study.folder / name, dtype=str)
        table.assign(label=1 - table["label"].astype(int)).to_csv(study.folder / name, index=False)
    study.folder.touch()  # The app reads a study again when its folder changes.


def reverse_model(study, key):
    tamper(key, "risk = 1 - risk")
    path = study.folder / "outputs.safetensors"
    save_file({name: -array for name, array in load_file(path).items()}, path)
    study.folder.touch()


def test_what_a_reader_receives_does_not_depend_on_what_is_hidden(page, app_url, twin):
    """A leak in any form, order included, would make the bytes differ when the secret does."""
    made, (ada, _) = start(ImageLibrary(twin), size=4, where={"bag": ("P003", "P007", "P011", "P015")})

    reader = Visitor(page, link_of(app_url, ada))

    def sit(button):
        reader.press(button)
        reader.reach(1)
        return reader.drawn()

    def sit_again(button):
        reader.frames.clear()
        page.goto(link_of(app_url, ada))
        return sit(button)

    unaided = sit("Start")
    assert sum(b"\x89PNG" in element for _, element in unaided) == 4
    reverse_outcomes(twin, made.id)
    reverse_model(twin, made.id)
    assert sit_again("Start") == unaided

    reader.lock("Benign", "Sure")
    reader.reach(1)
    aided = sit_again("Continue")
    reverse_outcomes(twin, made.id)
    assert sit_again("Continue") == aided
    reverse_model(twin, made.id)
    assert sit_again("Continue") != aided


def test_a_restart_loses_no_answer_and_no_note(new_page, tiny_study, tmp_path, monkeypatch):
    monkeypatch.setenv("MILCORE_HOME", str(tmp_path))
    study = copy_study(tiny_study, tmp_path / "studies" / "tiny")
    made, (ada, _) = start(ImageLibrary(study), size=3)
    token, page, reviewer = "a-token-for-the-tests", new_page(), new_page()
    note = reviewer.get_by_label("Note", exact=True)
    with running_app(tmp_path, env={TOKEN_VARIABLE: token}) as app:
        reader = Visitor(page, link_of(app.url, ada))
        reader.press("Start")
        reader.reach(1)
        reader.press("Lock and see the model")
        expect(page.get_by_text("Not saved. Choose a diagnosis")).to_be_visible()
        reader.lock("Malignant", "Certain")
        reader.go_on(1)
        reader.press("Pause")
        reader.press("Continue")
        reader.reach(2)
        reader.lock("Benign", "Guessing")
        reader.choose("Malignant", "Unsure")

        visit(reviewer, f"{app.url}/?study=tiny&case=P003&token={token}")
        reviewer.get_by_role("button", name="Note or flag").click()
        note.fill("a shadow")
        reviewer.keyboard.press("Escape")
        expect(reviewer.get_by_text(re.compile("Saved .* Note$"))).to_be_visible()
        settle(reviewer)
        note.fill("a shadow, and calipers")
        expect(page.get_by_text("The server cannot be reached")).to_be_hidden()
    for window in (page, reviewer):
        expect(window.get_by_text("The server cannot be reached")).to_be_visible()

    with running_app(tmp_path, port=urlsplit(app.url).port, env={TOKEN_VARIABLE: token}):
        await_reconnection(page)
        expect(page.get_by_text("You are back where you were. Not saved yet")).to_be_visible()
        expect(page.get_by_text("Saved and locked: benign, guessing")).to_be_visible()
        reader.go_on(2)

        await_reconnection(reviewer)
        expect(note).to_have_value("a shadow, and calipers")
        note.click()
        reviewer.get_by_text("Disagree", exact=True).click()
        expect(reviewer.get_by_text(re.compile("Saved .* Disagree, note$"))).to_be_visible()
    assert [each.value for each in review(study, "P003").notes] == ["a shadow, and calipers"]
    organising.close(made.id)
    table = responses(made.id)
    assert table["rating"].tolist() == [10, 10, 5, 7]
    assert table["case"].unique().tolist() == bags_of(ada)[:2]


def test_two_reviewers_keep_their_notes_and_a_verdict_stays_with_its_call(new_page, app_url, twin):
    one, other = new_page(), new_page()
    for page, scheme in [(one, "kfold"), (other, "loco")]:
        visit(page, f"{app_url}/?study=twin&case=P003&scheme={scheme}")
    one.get_by_text("Disagree", exact=True).click()
    for page, text, state in [
        (one, "a shadow", "Disagree, note"),
        (other, "calipers", "another call, 2 notes"),
    ]:
        page.get_by_role("button", name="Note or flag").click()
        page.get_by_label("Note", exact=True).fill(text)
        page.keyboard.press("Escape")
        expect(page.get_by_text(re.compile(f"Saved .* {state}$"))).to_be_visible()
    expect(other.get_by_test_id("stPopoverBody")).to_contain_text("a shadow")
    expect(other.get_by_text(re.compile("^Disagreed with .*cross-validation"))).to_be_visible()
    expect(other.get_by_role("radio", name="Disagree")).not_to_be_checked()

    one.keyboard.press("Escape")
    set_flags(twin, "P003", {1: True})
    for key, case in [("n", "P004"), ("p", "P003")]:
        one.keyboard.press(key)
        expect(one.locator("h1")).to_have_text(f"Case {case}")
        settle(one)
    one.get_by_text("Agree", exact=True).click()
    expect(one.get_by_text(re.compile("Saved .* Agree, flagged, 2 notes$"))).to_be_visible()
    one.get_by_role("button", name="Note or flag").click()
    expect(one.get_by_label("Note", exact=True)).to_have_value("a shadow")
    expect(one.get_by_test_id("stPopoverBody")).to_contain_text("2 · P003_1.png")


def test_a_verdict_survives_a_double_click_and_never_lands_on_the_case_before(page, app_url, twin):
    agree = page.get_by_role("radio", name=re.compile(r"\bAgree"))

    def expect_case(bag):
        expect(page.locator("h1")).to_have_text(f"Case {bag}")
        settle(page)

    visit(page, f"{app_url}/?study=twin&case=P003&threshold=30")
    agree.dblclick(delay=60)
    expect(page.get_by_text(re.compile("Saved .* Agree$"))).to_be_visible()
    settle(page)
    page.get_by_role("radio", name="Disagree").evaluate(
        """button => {
            document.body.dispatchEvent(new KeyboardEvent("keydown", {key: "n", bubbles: true}));
            setTimeout(() => button.click(), 10);
        }"""
    )
    expect_case("P004")
    assert {bag: [c.value for c in saved.history] for bag, saved in reviews(twin).items()} == {
        "P003": ["agree"]
    }

    visit(page, f"{app_url}/?study=twin&case=P007&threshold=30")
    page.get_by_label("Count image 1").uncheck()
    expect(page.get_by_text("With the ticked images, the model says")).to_be_visible()
    agree.click()
    expect(page.get_by_text(re.compile("Saved .* Agree$"))).to_be_visible()
    for key, bag in [("n", "P008"), ("p", "P007")]:
        page.keyboard.press(key)
        expect_case(bag)
    expect(page.get_by_label("Count image 1")).not_to_be_checked()
    expect(agree).to_be_checked()
    press(page, "Worklist")
    for bag, status in {"P003": "Agree", "P007": "Agree without image 1"}.items():
        expect(page.locator(f'[data-choice="case:{bag}"] .review')).to_have_text(status)
    page.keyboard.press("Escape")
    press(page, "Withdraw the verdict")
    expect(agree).not_to_be_checked()
    assert review(twin, "P007").verdicts == ()


def test_closing_takes_the_reader_study_on_screen_and_deleting_names_it(page, app_url, twin):
    library, dialog = ImageLibrary(twin), page.get_by_role("dialog")
    first, _ = start(library, readers=["Ada"], size=3)
    start(library, readers=["Bo"], size=3)
    visit(page, f"{app_url}/reader_study?study=twin")
    page.get_by_role("combobox", name="Reader study").click()
    page.get_by_role("option", name="Trial").last.click()
    expect(page.get_by_text("Ada", exact=True)).to_be_visible()
    start(library, readers=["Cy"], size=3)
    press(page, "Close and see the results")
    expect(dialog).to_contain_text("read by Ada")
    press(page, "Close for good")
    expect(page.get_by_text("Closed", exact=True)).to_be_visible()
    assert [found.id for found in reader_studies(twin) if found.closed] == [first.id]

    visit(page, f"{app_url}/studies")
    expect(more(page, "twin", "Delete")).to_contain_text("reader study 'Trial', with its answers")
    press(page, "Cancel", within=dialog)
    copy_study(twin, twin.folder.with_name("spare"))
    visit(page, f"{app_url}/studies")
    expect(more(page, "spare", "Delete")).to_contain_text("'twin' has the same models and results, and stays")
    expect(dialog).not_to_contain_text("reader study")
    press(page, "Delete the study")
    expect(page.get_by_text("Deleted spare")).to_be_visible()
