"""Reading the case view."""

import numpy as np
from playwright.sync_api import expect

from milcore.mil.methods import method_title
from tests.browser.driving import PATIENCE_MS

LOADED = '.viewer[data-loaded="true"]'
_RED_CHANNEL = """canvas => canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height)
    .data.filter((_, at) => at % 4 === 0).join()"""


def column(page, name):
    """Each image's `probability` or `attention`."""
    return page.locator(f".tile .{name}:not([hidden]) .value")


def risk_of(page, method):
    return page.locator(".methods tr", has=page.get_by_text(method_title(method), exact=True)).locator(
        ".number"
    )


def play_clip(page):
    """Play the open clip until it has moved, pause it, and return the frame on show."""
    player = page.locator(".player")
    expect(player).to_be_visible()
    first = player.get_attribute("data-frame")
    player.get_by_role("button", name="Play the clip").click()
    expect(player).not_to_have_attribute("data-frame", first)
    player.get_by_role("button", name="Pause the clip").click()
    expect(player).to_have_attribute("data-exact", "true")
    return int(player.get_attribute("data-frame"))


def expect_pixels(page, grey, *, within=0):
    for _ in range(PATIENCE_MS // 500):
        shown = np.array(page.locator(".pixels").evaluate(_RED_CHANNEL).split(","), dtype=float)
        if shown.size == grey.size and np.abs(shown - grey.ravel()).max() <= within:
            return
        page.wait_for_timeout(100)
    raise AssertionError("the viewer shows other pixels")
