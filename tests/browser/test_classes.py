import io
import re
from zipfile import ZipFile

import docx
import pytest
from playwright.sync_api import expect

from milcore import open_study
from milcore.outcome import Outcome
from milcore.pipelines.inference.saved import REPORT
from tests.browser.driving import await_job, settle, visit
from tests.browser.studies import enter, give_files, open_tab, pick, press
from tests.cohort.files import zipped
from tests.tiny import write_cohort

pytestmark = pytest.mark.browser


def test_a_spreadsheet_of_three_classes_leads_to_a_new_case_and_a_manuscript(
    app_url, page, home, tiny_settings, tmp_path
):
    table = write_cohort(tmp_path, patients=18, classes=3).read_text()
    table = re.sub(r"(P000_\d.png),malignant", r"\1,metastasis", table)
    scans = {f"images/{file.name}": file.read_bytes() for file in tmp_path.glob("images/*")}
    visit(page, f"{app_url}/studies")
    open_tab(page, "New study")
    give_files(page, ("kinds.zip", zipped(scans)), ("kinds.csv", table.encode()))
    pick(page, "Tell apart", "several classes")
    enter(page, "metastasis (1 row)", "malignant")
    expect(page.get_by_text("Rows by class: benign (15) · borderline (13) · malignant (15)")).to_be_visible()
    page.get_by_text("Advanced settings").click()
    settings = tiny_settings | {"methods": "instance-mean", "validation": "kfold"}
    enter(page, "Other settings", "\n".join(f"{key}={value}" for key, value in settings.items()))
    press(page, "Check the cohort")
    enter(page, "Name of the study", "kinds")
    page.reload()
    expect(page.get_by_role("textbox", name="Name of the study")).to_have_value("kinds")
    with page.context.new_page() as other_tab:
        visit(other_tab, page.url)
        expect(other_tab.get_by_text("Give the scans and a spreadsheet")).to_be_visible()
        expect(other_tab.get_by_role("button", name="Start again")).to_have_count(0)
    press(page, "Train on 18 cases")
    await_job(page, home / "jobs/kinds")
    expect(page.get_by_text("kinds is ready")).to_be_visible()
    outcome = open_study("kinds").manifest.outcome
    assert outcome == Outcome.of(["benign", "borderline", "malignant"])

    visit(page, f"{app_url}/new_case?study=kinds")
    page.locator('input[type="file"]').set_input_files(tmp_path / "images/P003_0.png")
    for name in outcome.classes:
        expect(page.locator(".case").first).to_contain_text(name)
    pick(page, "Explain", "benign")
    expect(page.locator(".values")).to_contain_text("Probability of benign")
    settle(page)
    with page.expect_download() as download:
        page.get_by_role("button", name="Save the case").click()
    assert b"its probability of benign" in ZipFile(download.value.path()).read(REPORT)

    visit(page, f"{app_url}/?study=kinds&case=P003&explain=benign&explain=borderline")
    expect(page.locator(".values")).to_contain_text("Probability of benign")
    pick(page, "Explain", "borderline")
    expect(page).to_have_url(re.compile("explain=borderline&explain=benign"))
    page.get_by_role("button", name="Heat map").click()
    expect(page.locator('.heat-key[data-ready="true"] .lowers')).to_have_text("Favours benign")
    page.keyboard.press("n")
    expect(page).to_have_url(re.compile("case=P004$"))

    visit(page, f"{app_url}/report?study=kinds")
    press(page, "Make the report")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download the manuscript").click()
    manuscript = docx.Document(io.BytesIO(download.value.path().read_bytes()))
    assert "borderline or malignant" in " ".join(paragraph.text for paragraph in manuscript.paragraphs)
