"""Redraw the manual's pictures, from simulated scans only: `python -m docs.screenshots` in a checkout.

Needs the dev extra and Chromium, and the default encoder for the heat map. The walk-throughs quote numbers
from the pictures, so read first-case.md and first-study.md against them afterwards.
"""

import io
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image
from playwright.sync_api import Locator, Page, expect, sync_playwright

from milcore.analysis.selection import Selection
from tests.browser.driving import PATIENCE_MS, find_chromium, running_app, settle, visit
from tests.browser.studies import give_files, open_tab, press
from tests.browser.viewing import LOADED

PICTURES = Path(__file__).parent / "screenshots"
STUDY = "simulated-ovarian"
WIDTH, HEIGHT = 1366, 860
TALL = 4200
"""Streamlit scrolls inside the window, so a part of a long page is cut from a window that holds all of it."""
MARGIN = 12


def save(
    page: Page, name: str, *, top: Locator | None = None, bottom: Locator | None = None, narrow: bool = False
) -> None:
    """The whole window, or the page without its sidebar from the start of `top` to the end of `bottom`.

    `narrow` keeps only `top`'s own width, with no margin.
    """
    page.mouse.move(0, 0)
    settle(page)
    picture: Image.Image = Image.open(io.BytesIO(page.screenshot(animations="disabled")))
    if top and bottom:
        left, _, right, _ = edges(top if narrow else page.get_by_test_id("stMain"))
        margin = 0 if narrow else MARGIN
        picture = picture.crop((left, edges(top)[1] - margin, right, edges(bottom)[3] + margin))
    picture.convert("RGB").save(PICTURES / f"{name}.webp", quality=82, method=6)
    print(PICTURES / f"{name}.webp")


def edges(part: Locator) -> tuple[float, float, float, float]:
    """Left, top, right and bottom."""
    box = part.bounding_box()
    assert box, f"{part} is not on the page"
    return box["x"], box["y"], box["x"] + box["width"], box["y"] + box["height"]


def heading(page: Page, text: str) -> Locator:
    return page.get_by_role("heading", name=text)


def first_case(page: Page, url: str) -> None:
    page.set_viewport_size({"width": WIDTH, "height": HEIGHT})
    visit(page, f"{url}/?study={STUDY}")
    page.wait_for_selector(LOADED)
    save(page, "case")

    page.get_by_role("button", name="Heat map").click()
    expect(page.locator("canvas.heat")).to_be_visible()
    save(page, "heat-map", top=page.locator(".viewer"), bottom=page.locator(".viewer .stage"), narrow=True)

    page.locator(".row-end.attention").click()
    expect(heading(page, "under MIL+GA+Uncertainty?")).to_be_visible()
    page.set_viewport_size({"width": WIDTH, "height": TALL})
    why = heading(page, "Why ")
    save(page, "why", top=why, bottom=page.get_by_test_id("stHorizontalBlock").filter(has=why).last)


def new_study(page: Page, url: str, folder: Path) -> None:
    command = ["simulate", "ovarian", "--out", str(folder), "--patients", "40"]
    subprocess.run([sys.executable, "-m", "milcore", *command], check=True)
    scans = Path(shutil.make_archive(str(folder), "zip", folder))
    page.set_viewport_size({"width": WIDTH, "height": TALL})
    visit(page, f"{url}/studies?study={STUDY}")
    open_tab(page, "New study")
    give_files(page, (scans.name, scans.read_bytes()), ("outcomes.csv", (folder / "cohort.csv").read_bytes()))
    press(page, "Check the cohort")
    expect(heading(page, "7. Train")).to_be_visible()
    save(page, "new-study", top=heading(page, "1. Scans"), bottom=page.get_by_text("rows found"))
    save(page, "crop", top=heading(page, "6. What the model"), bottom=page.get_by_text("Above, each file"))


def results(page: Page, url: str) -> None:
    page.set_viewport_size({"width": WIDTH, "height": TALL})
    selection = Selection(STUDY, validations=("kfold",), methods=("instance-mean", "instance-max"))
    visit(page, f"{url}/{selection.address('calibration')}")
    expect(page.locator(".js-plotly-plot .scatterlayer").first).to_be_visible()
    save(page, "calibration", top=heading(page, "Calibration"), bottom=page.get_by_role("table").first)

    visit(page, f"{url}/report?study={STUDY}")
    press(page, "Make the report")
    download = page.get_by_role("button", name="Download the manuscript")
    expect(download).to_be_visible()
    save(page, "report", top=heading(page, "Report"), bottom=page.get_by_text("TRIPOD+AI 6a").first)


def main() -> None:
    chromium = find_chromium()
    if chromium is None:
        sys.exit("Put Chromium on PATH, or its path in the CHROMIUM variable.")
    patience = 5 * PATIENCE_MS
    expect.set_options(timeout=patience)
    # An empty home folder keeps the user's own studies and reviews out of the pictures.
    with (
        TemporaryDirectory() as folder,
        running_app(Path(folder, "home")) as app,
        sync_playwright() as driver,
    ):
        page = driver.chromium.launch(executable_path=chromium).new_page(color_scheme="light")
        page.set_default_timeout(patience)
        first_case(page, app.url)
        new_study(page, app.url, Path(folder, "simulated-scans"))
        results(page, app.url)


if __name__ == "__main__":
    main()
