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
    """Unfolds the other methods first."""
    if page.locator(".other-methods").get_attribute("open") is None:
        page.locator(".other-methods summary").click()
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


def on_screen(page, x, y):
    """Where a point in the file's pixels lies in the window."""
    to_screen = "(overlay, [x, y]) => new DOMPoint(x, y).matrixTransform(overlay.getScreenCTM()).toJSON()"
    point = page.locator(".sheet .overlay").evaluate(to_screen, [x, y])
    return point["x"], point["y"]


def draw_box(page, left, top, right, bottom):
    """Drag between two points in the file's pixels. From a box or its edge, that moves or resizes it."""
    expect(page.locator(f'{LOADED}[data-drawing="true"] .sheet')).to_be_visible()
    page.locator(".stage").scroll_into_view_if_needed()
    page.mouse.move(*on_screen(page, left, top))
    page.mouse.down()
    page.mouse.move(*on_screen(page, right, bottom), steps=2)
    page.mouse.up()


def expect_boxes(page, *boxes, kind="boxes"):
    """Check the frame's boxes, or with `kind="proposed"` the one on offer."""
    path = "".join(f"M{left} {top}H{right}V{bottom}H{left}Z" for left, top, right, bottom in boxes)
    expect(page.locator(f".sheet .{kind}")).to_have_attribute("d", path)


def expect_pixels(page, grey, *, within=0):
    for _ in range(PATIENCE_MS // 500):
        shown = np.array(page.locator(".pixels").evaluate(_RED_CHANNEL).split(","), dtype=float)
        if shown.size == grey.size and np.abs(shown - grey.ravel()).max() <= within:
            return
        page.wait_for_timeout(100)
    raise AssertionError("the viewer shows other pixels")
