"""No input is lost to the redraw that another one causes."""

from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.browser.driving import await_reconnection, running_app, settle, visit

pytestmark = pytest.mark.browser

SLOW_APP = Path(__file__).with_name("slow_app.py")


def test_no_input_is_lost_to_the_next_one_or_to_a_restart(new_page, home):
    page = new_page(has_touch=True)

    def press(name, **options):
        page.get_by_role("button", name=name).click(**options)

    with running_app(home, script=SLOW_APP) as app:
        visit(page, app.url)
        page.get_by_label("Note").fill("shadow")
        press("Next", delay=100)
        expect(page.get_by_text("Done: shadow next.")).to_be_visible()
        settle(page)

        for box in [page.get_by_text(name, exact=True).bounding_box() for name in ("Save", "Other")]:
            page.mouse.click(box["x"] + 5, box["y"] + 5, delay=30)
        expect(page.get_by_text("Done: shadow next save. Other: True")).to_be_visible()
        settle(page)

        page.get_by_label("Name").fill("taken")
        press("Train", delay=600)
        expect(page.get_by_text("Done: shadow next save train.")).to_be_visible()
        settle(page)

        button = page.get_by_role("button", name="Download")
        for age, act in (("31", button.click), ("72", button.tap)):
            page.get_by_label("Age", exact=True).fill(age)
            with page.expect_download() as download:
                act()
            assert download.value.path().read_text() == age
            settle(page)

        removals = page.get_by_role("button", name="Remove")
        removals.first.click()
        expect(removals).to_have_count(2)
        settle(page)
        page.mouse.down(click_count=2)
        page.mouse.up(click_count=2)
        settle(page)
        expect(removals).to_have_count(2)

    with running_app(home, script=SLOW_APP, port=urlsplit(app.url).port):
        await_reconnection(page)
        press("Next")
        expect(page.get_by_text("Done: next.")).to_be_visible()
