"""Every page, opened by its own address in a new tab with no cookies, storage or session."""

from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from milcore.locations import bundle
from tests.browser.driving import visit
from tests.browser.network import watch_hosts

pytestmark = pytest.mark.browser

TITLES = {
    "": "Case ",
    "new_case": "New case",
    "register": "Register",
    "reader_study": "Reader study",
    "calibration": "Calibration",
    "performance": "Performance",
    "centres": "Centres",
    "utility": "Clinical utility",
    "added_value": "Added value",
    "compare": "Compare",
    "cohort": "Cohort",
    "report": "Report",
    "studies": "Studies",
}


def test_no_page_is_left_out_of_these_tests():
    # Cases is the front page, and Reading opens only from a reader's link.
    assert {path.stem for path in (bundle() / "pages").glob("*.py")} == {*TITLES, "cases", "reading"} - {""}


@pytest.mark.parametrize(("path", "title"), TITLES.items())
def test_a_cold_deep_link_opens_the_page_and_asks_no_other_host(path, title, page, app_url):
    hosts = watch_hosts(page)
    visit(page, f"{app_url}/{path}")
    expect(page.get_by_role("heading", level=1)).to_contain_text(title)
    expect(page.get_by_test_id("stAlertContentError").filter(visible=True)).to_have_count(0)
    expect(page.get_by_text("For research use only. Not a medical device.")).to_be_visible()
    assert hosts == {urlsplit(app_url).netloc}


def test_a_link_to_a_missing_study_never_opens_that_case_of_another(page, app_url):
    visit(page, f"{app_url}/?study=gone&case=SIM0012")
    expect(page.get_by_text("This link is for the study gone, which is not here.")).to_be_visible()
    expect(page.get_by_role("heading", level=1)).not_to_contain_text("SIM0012")


def test_a_visit_begins_in_the_last_study_but_a_link_keeps_its_own(page, app_url):
    visit(page, f"{app_url}/register?study=simulated-cornea")
    visit(page, app_url)
    expect(page.get_by_role("combobox", name="Study", exact=True)).to_have_value("simulated-cornea")
    assert "study=simulated-cornea" in page.url
    visit(page, f"{app_url}/?case=SIM0012")
    expect(page.get_by_role("heading", level=1)).to_contain_text("SIM0012")
