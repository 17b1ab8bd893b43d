"""Driving the Studies page."""

from playwright.sync_api import expect

from tests.browser.driving import settle


def open_tab(page, title):
    page.get_by_role("tab", name=title).click()
    settle(page)


def upload(page, label, name, data):
    file = {"name": name, "mimeType": "application/octet-stream", "buffer": data}
    zone = page.get_by_test_id("stFileUploader").filter(has_text=label)
    zone.locator('input[type="file"]').set_input_files(file)


def give_files(page, scans, table):
    """Each is a name with its bytes."""
    upload(page, "Zip of scans", *scans)
    expect(page.get_by_text(f"files in {scans[0].removesuffix('.zip')}")).to_be_visible()
    settle(page)
    upload(page, "Spreadsheet", *table)
    expect(page.get_by_text(f"{table[0]} has")).to_be_visible()
    settle(page)


def press(page, name, *, within=None):
    (within or page).get_by_role("button", name=name).first.click()
    settle(page)


def pick(page, name, option):
    """By typing, since a long list draws only the options in sight."""
    box = page.get_by_role("combobox", name=name)
    box.click()
    box.fill(option)
    page.get_by_role("option", name=option, exact=True).click()
    page.keyboard.press("Escape")
    settle(page)


def enter(page, name, text):
    box = page.get_by_role("textbox", name=name)
    box.fill(text)
    box.blur()
    settle(page)


def card(page, study):
    return page.locator(f".st-key-study-card-{study}")


def more(page, study, action):
    """Returns the dialog that opens."""
    card(page, study).get_by_role("button", name="More").click()
    page.get_by_role("menuitem", name=action, exact=True).click()
    expect(page.get_by_role("dialog")).to_be_visible()
    settle(page)
    return page.get_by_role("dialog")
