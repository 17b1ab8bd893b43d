"""From a study without outlines to a corrected box on a new case."""

import re
import shutil

import pandas as pd
import pytest
from playwright.sync_api import expect

import milcore
from milcore.analysis.percent import format_risk
from milcore.study.revisions import revisions_of
from tests.browser.driving import await_job, settle, visit
from tests.browser.studies import card, enter, press
from tests.browser.viewing import draw_box, expect_boxes
from tests.tiny import write_cohort

pytestmark = pytest.mark.browser


@pytest.fixture
def study(home, tiny_settings, tmp_path):
    """Its pictures are its own, so that no other test meets the outlines."""
    table = write_cohort(tmp_path, patients=12, seed=20, prefix="W")
    pd.read_csv(table).drop(columns="center").to_csv(table, index=False)
    settings = tiny_settings | {"methods": "instance-mean"}
    yield milcore.train(table, home / "studies" / "walk", settings=settings)
    for folder in [*home.glob("studies/walk*"), home / "jobs" / "walk-2"]:
        shutil.rmtree(folder, ignore_errors=True)


def go_on(page, number):
    page.keyboard.press("Enter")
    expect(page.get_by_text(f"Image {number} of 20 · {number - 1} outlined")).to_be_visible()
    settle(page)


def test_boxes_and_a_corrected_label_train_a_second_study(page, app_url, home, study, tmp_path):
    visit(page, f"{app_url}/?study=walk&case=W001")
    press(page, "Correct")
    enter(page, "Reason", "Histology")
    press(page, "Save the correction")
    expect(page.get_by_text("Corrected to malignant: Histology")).to_be_visible()

    visit(page, f"{app_url}/studies?study=walk")
    press(page, "Show the model where to look", within=card(page, "walk"))
    for number in (2, 3, 4):
        draw_box(page, 10, 8, 36, 34)
        expect_boxes(page, (10, 8, 36, 34))
        go_on(page, number)
    assert not re.search(r"W0\d\d|malignant|benign", page.get_by_test_id("stMain").inner_html())

    page.reload()
    expect(page.get_by_text("Image 4 of 20 · 3 outlined")).to_be_visible()
    for number in range(5, 9):
        expect(page.locator(".sheet .proposed")).to_have_attribute("d", re.compile("^M"))
        go_on(page, number)
    expect(page.get_by_text("Not yet in the model: 7 images outlined and 1 label corrected.")).to_be_visible()
    page.get_by_role("button", name="Train again").click()
    await_job(page, home / "jobs/walk-2")

    verdict = (
        r"The outlines and corrections (helped|did not clearly help|made the model worse): on the same 12"
    )
    expect(page.get_by_text(re.compile(verdict))).to_be_visible()
    second = milcore.open_study("walk-2")
    assert (second.manifest.outlines.lesions, revisions_of(second)[0].study) == (7, study.manifest.id)
    assert second.splits.equals(study.splits)

    scan = tmp_path / "images" / "W000_0.png"
    visit(page, f"{app_url}/new_case?study=walk-2")
    page.locator('input[type="file"]').set_input_files(scan)
    page.get_by_role("button", name="Correct the box").click()
    draw_box(page, 62, 46, 44, 38)
    corrected = milcore.predict(second, [scan], regions={scan.name: (44, 38, 62, 46)})
    expect(page.locator(".corrected")).to_be_visible()
    expect(page.locator(".risk")).to_have_text(format_risk(corrected.probabilities[corrected.lead], 0.5))
