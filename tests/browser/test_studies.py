import re

import pytest
from playwright.sync_api import expect

from milcore.study import open_study
from tests.browser.driving import choose, settle, visit
from tests.cohort.files import workbook, write_scans, zipped

pytestmark = pytest.mark.browser


def hospital_export(folder):
    """A zip with a folder for each patient, and a workbook in which Excel has dropped the leading zeros."""
    write_scans(folder, *(f"export/{n:03}/scan_{angle}deg.png" for n in range(1, 13) for angle in (30, 90)))
    members = {file.relative_to(folder).as_posix(): file.read_bytes() for file in folder.rglob("*.png")}
    rows = [[n, "Jane Doe", ["Borderline", "Benign"][n % 2]] for n in range(1, 14)]
    table = workbook({"Patients": [["Ovarian study"], [], ["Patient ID", "Name", "Outcome"], *rows]})
    return zipped(members | {"export/001/broken.png": b"cut short"}), table


def upload(page, position, name, data):
    file = {"name": name, "mimeType": "application/octet-stream", "buffer": data}
    page.locator('input[type="file"]').nth(position).set_input_files(file)
    expect(page.get_by_text(name).first).to_be_visible()
    settle(page)


def press(page, name):
    page.get_by_role("button", name=name).first.click()
    settle(page)


def test_from_a_zip_and_a_workbook_to_a_trained_study_and_its_case(
    app_url, new_page, tmp_path, tiny_settings
):
    scans, table = hospital_export(tmp_path)
    page = new_page()
    visit(page, f"{app_url}/studies")
    page.get_by_role("tab", name="New study").click()
    settle(page)
    upload(page, 0, "export.zip", scans)
    press(page, "Save the scans")
    upload(page, 1, "outcomes.xlsx", table)

    choose(page, page.get_by_role("combobox", name="Positive outcome"), "Borderline")
    page.keyboard.press("Escape")
    expect(page.get_by_text("12 of 13 rows found 25 files, by patient folder")).to_be_visible()
    page.get_by_text("Advanced settings").click()
    settings = page.get_by_role("textbox", name="Other settings")
    quick = tiny_settings | {"methods": "instance-mean,gated", "epochs": 2}
    settings.fill("\n".join(f"{key}={value}" for key, value in quick.items()))
    settings.blur()
    settle(page)

    press(page, "Check the cohort")
    expect(page.get_by_role("alert").filter(has_text="matches patient '13'")).to_be_visible()
    expect(page.get_by_role("alert").filter(has_text="broken.png' cannot be read")).to_be_visible()
    expect(page.get_by_text("known for 24 of 24 files")).to_be_visible()
    assert "Jane Doe" not in page.content()
    page.get_by_text("Fixed box").click()
    settle(page)
    page.get_by_role("textbox", name="Name of the study").fill("from export")
    expect(page.get_by_role("button", name="Train on 12 cases")).to_be_disabled()
    page.get_by_text("Train in spite of the 2 errors").click()
    page.get_by_role("button", name="Train on 12 cases").click()

    page.get_by_role("button", name="Cancel").click()
    page.get_by_role("button", name="Resume").click()
    expect(page.get_by_text("Training from-export")).to_be_visible()
    page.context.close()

    page = new_page()
    visit(page, f"{app_url}/studies")
    expect(page.get_by_text("from-export is ready")).to_be_visible()
    study = open_study("from-export")
    assert study.manifest.label_names == ("benign", "Borderline")
    assert study.manifest.recipe.preprocessing.crop == (0.05, 0.1, 0.95, 1)
    assert study.images["angle"].tolist() == [30, 90] * 12
    press(page, "Open cases")
    expect(page).to_have_url(re.compile("study=from-export"))
    expect(page.get_by_title("scan_30deg.png").first).to_be_visible()
