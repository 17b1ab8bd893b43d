"""On screen, a value is read as it was meant, or refused with the cause."""

import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.browser.driving import choose, settle, visit
from tests.browser.studies import enter, press
from tests.browser.test_analysis import upload

pytestmark = [pytest.mark.browser, pytest.mark.network]


def test_a_new_cases_values_and_a_scores_direction(page, app_url, tmp_path):
    visit(page, f"{app_url}/new_case?study=simulated-ovarian")
    press(page, "Try a sample case")
    enter(page, "Age", "999")
    enter(page, "diameter", "4.5 cm")
    notes = page.locator(".st-key-new-case-notes")
    expect(notes).to_contain_text("'999' is taken to mean that Age is missing")
    expect(notes).to_contain_text("'4.5 cm' is read as 45")
    enter(page, "diameter", "1,100")
    expect(page.get_by_text("may be 1100 or 1.1")).to_be_visible()
    expect(page.get_by_role("textbox", name="diameter")).to_have_value("1,100")
    enter(page, "diameter", "110")
    expect(page.get_by_text("may be 1100 or 1.1")).to_be_hidden()

    cells = {"karnofsky": [100, 50, 90, 60, 80, 999] * 4, "size": ["4 cm", "5 cm", "45 mm", "52 mm"] * 6}
    table = pd.DataFrame({"label": [0, 1] * 12, "probability": [0.2, 0.7, 0.6, 0.4] * 6} | cells)
    table.to_csv(tmp_path / "scores.csv", index=False)
    visit(page, f"{app_url}/performance")
    upload(page, tmp_path / "scores.csv")
    press(page, "Existing scores")
    expect(page.get_by_text("Not offered: The column 'size' mixes 'cm' and 'mm'")).to_be_visible()
    choose(page, page.get_by_role("combobox", name="Columns to set beside"), "karnofsky")
    # The score's fields take the caption's place, so the caption is clicked only once it has moved.
    expect(page.get_by_text("Direction", exact=True)).to_be_attached()
    settle(page)
    page.get_by_text("Not offered").click(force=True)
    choose(page, page.get_by_role("combobox", name="Direction"), "Lower is worse")
    settle(page)
    enter(page, "Positive up to", "60")
    expect(page.get_by_test_id("stPopoverBody").get_by_text("positive from 60 downward")).to_contain_text(
        "'999'"
    )
