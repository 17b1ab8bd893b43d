import shutil
from zipfile import ZipFile

import docx
import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.analysis.studies import made_up_study
from tests.browser.driving import choose, settle, visit

pytestmark = pytest.mark.browser


@pytest.fixture
def sweep(home):
    """Two encoders on the same data, and a study of other data."""
    other = {"patients": 60, "manifest": {"data_sha256": "other"}}
    cells = {"strong": {"signal": 2}, "weak": {"signal": 0.5}, "apart": other}
    studies = [made_up_study(home / "studies" / name, name, **options) for name, options in cells.items()]
    yield
    shutil.rmtree(home / "manuscripts", ignore_errors=True)
    for study in studies:
        shutil.rmtree(study.folder)


def download(page, button):
    with page.expect_download() as started:
        page.get_by_role("button", name=button).last.click()
    return started.value.path()


def test_the_report_follows_the_selection_and_prints_offline(app_url, page, new_page, sweep, tmp_path):
    visit(page, f"{app_url}/report?study=strong&methods=gated&fold=1&recalibration=logistic&studies=")
    expect(page.get_by_text("The analysis was restricted to Fold 1.").first).to_be_visible()
    page.get_by_text("What only the authors know").click()
    # Still in focus when the button is pressed.
    page.get_by_role("textbox", name="Ethics").fill("Approved as S12345.")
    page.get_by_role("button", name="Make the report").click()
    manuscript = docx.Document(download(page, "Download the manuscript"))
    assert "Approved as S12345." in [paragraph.text for paragraph in manuscript.paragraphs]
    shutil.copy(download(page, "Download the report"), tmp_path / "report.html")
    with ZipFile(download(page, "Download everything")) as archive:
        cases = pd.read_csv(archive.open("tables/case-predictions.csv"))
    assert (len(cases), set(cases["method"]), set(cases["fold"])) == (100, {"gated"}, {1})

    page.get_by_role("slider").first.press("ArrowRight")
    expect(page.get_by_role("button", name="Make the report")).to_be_visible()
    expect(page.get_by_role("button", name="Download the report")).to_have_count(0)

    sheet, requests = new_page(), []
    sheet.on("request", lambda request: requests.append(request.url))
    sheet.goto((tmp_path / "report.html").as_uri())
    expect(sheet.get_by_text("All risks are recalibrated (logistic).")).to_be_visible()
    assert requests == [sheet.url]
    # A4 less its margins is 680 pixels wide.
    sheet.emulate_media(media="print")
    sheet.set_viewport_size({"width": 680, "height": 1000})
    assert sheet.evaluate("document.documentElement.scrollWidth") == 680


def test_studies_of_the_same_data_are_compared(app_url, page, sweep):
    visit(page, f"{app_url}/compare?study=strong")
    expect(page.get_by_text("The encoder matters more than the pooling.")).to_be_visible()
    table = pd.read_csv(download(page, "CSV")).query("measure == 'auroc'")
    assert set(table["encoder"]) == {"strong", "weak"}
    for estimate in table["estimate"]:
        expect(page.locator(".results").last).to_contain_text(f"{estimate:.3f}")

    visit(page, f"{app_url}/compare?study=apart")
    expect(page.get_by_test_id("stCode")).to_contain_text("milcore sweep")
    studies = page.get_by_test_id("stMultiSelect").get_by_role("combobox")
    studies.fill("weak")  # A long list holds only the options that are in view.
    choose(page, studies, "weak")
    settle(page)
    expect(page.get_by_text("These studies scored different cases.")).to_be_visible()
    page.reload()
    expect(page.get_by_text("These studies scored different cases.")).to_be_visible()
