from urllib.parse import parse_qs, urlsplit

import pandas as pd
import pytest
from playwright.sync_api import expect

from milcore.analysis.recalibration import forget_recalibration, saved_recalibrations
from milcore.study import open_study
from tests.browser.driving import settle, visit

pytestmark = pytest.mark.browser
STUDY = "simulated-ovarian"


def go_to(page, title):
    page.get_by_test_id("stSidebarNav").get_by_role("link", name=title).click()
    expect(page.get_by_role("heading", name=title, level=1)).to_be_visible()
    settle(page)


def row(page, name):
    return page.locator(".results tr").filter(has=page.get_by_role("rowheader", name=name, exact=True))


def test_an_uploaded_table_shows_rs_numbers_to_its_owner_only(app_url, page, new_page, shared):
    visit(page, f"{app_url}/performance")
    page.get_by_role("button", name="Your own table").click()
    page.locator("input[type=file]").set_input_files(shared / "reference/statistics/adnex.csv")
    expect(page.get_by_text("Showing your table")).to_be_visible()
    page.keyboard.press("Escape")
    for title in ("Performance", "Calibration"):
        go_to(page, title)
        for name, value in {"AUROC": "0.911", "Slope": "0.934", "Intercept in the large": "0.810"}.items():
            expect(row(page, name).locator(".estimate")).to_have_text(value)
    expect(page.get_by_text("Risks are too low on average.")).to_be_visible()

    stranger = new_page()
    visit(stranger, f"{app_url}/centres")
    expect(stranger.get_by_text("adnex")).to_have_count(0)

    page.get_by_role("button", name="Back to the study").click()
    expect(page.locator(".card-title").first).to_have_text("Instance+Mean")


def test_a_selection_carries_across_pages_and_a_bin_leads_to_its_cases(app_url, page):
    study = open_study(STUDY)
    rows = study.predictions.query("method == 'gated' and validation == 'loco' and center == 'Centre A'")
    visit(
        page,
        f"{app_url}/performance?study={STUDY}&methods=MIL%2BGA&validations=Leave+one+centre+out&centres=Centre+A",
    )
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").click()
    brier = pd.read_csv(download.value.path()).set_index("measure").loc["brier"]
    assert (brier["n"], brier["estimate"]) == pytest.approx(
        (len(rows), ((rows["probability"] - rows["label"]) ** 2).mean())
    )

    for title in ("Cohort", "Calibration"):
        go_to(page, title)
    expect(page.locator(".card-title")).to_have_text(["MIL+GA"])
    query = parse_qs(urlsplit(page.url).query)
    assert (query["methods"], query["centres"]) == (["MIL+GA"], ["Centre A"])

    page.locator(".scatterlayer .point").first.click(force=True)
    bins = pd.cut(rows["probability"], [k / 10 for k in range(11)], include_lowest=True, labels=False)
    lowest = rows[bins == bins.min()]
    expect(page.get_by_text("Risks from").locator("..")).to_contain_text(f"· {len(lowest)} case")
    settle(page)
    cases = page.get_by_test_id("stDataFrame")
    expect(cases).to_be_in_viewport(ratio=0.99)
    with page.context.expect_page() as opened:
        cases.hover(position={"x": 20, "y": 52})
        cases.click(position={"x": 24, "y": 52})
    opened.value.wait_for_url("**/?*case=*")
    assert parse_qs(urlsplit(opened.value.url).query)["case"][0] in set(lowest["id"])


def test_a_recalibration_is_saved_for_the_study(app_url, page):
    study_id = open_study(STUDY).manifest.id
    visit(page, f"{app_url}/calibration?study={STUDY}&calibration=Recalibration&mend=Intercept+update")
    page.get_by_role("button", name="Save for all centres").click()
    try:
        expect(page.get_by_text("Saved, and used by New case")).to_be_visible()
        assert saved_recalibrations(study_id)[""].kind == "intercept"
        page.get_by_role("button", name="Remove").click()
        expect(page.get_by_text("Saved, and used by New case")).to_have_count(0)
        assert saved_recalibrations(study_id) == {}
    finally:
        forget_recalibration(study_id, "")
