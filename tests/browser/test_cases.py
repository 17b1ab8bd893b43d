"""The Cases page and its viewer, by mouse and keys."""

import re
import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect

from milcore.analysis.percent import format_risk
from milcore.cases.case import cohort_case
from milcore.cases.context import first_case, similar_cases
from milcore.cases.explanation import which_counted
from milcore.cases.markup import case_report
from milcore.cases.thumbnails import cohort_thumbnail
from milcore.cases.worklist import Worklist
from milcore.imaging import prepare
from milcore.mil.methods import method_title
from milcore.mil.scores import BagScores
from milcore.study import ImageLibrary, Study, open_study
from milcore.study.images import use_folder
from tests.browser.driving import settle, visit
from tests.browser.viewing import LOADED, column, expect_pixels, risk_of
from tests.cases.clips import VIEWS, clip_study
from tests.tiny import bag_frames

pytestmark = pytest.mark.browser


def drag(page, right, down, *, button="left"):
    box = page.locator(".stage").bounding_box()
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.mouse.move(x, y)
    page.mouse.down(button=button)
    page.mouse.move(x + right, y + down)
    page.mouse.up(button=button)


def print_case(page):
    """Leaves the report in the page's place."""
    with page.expect_download() as download:
        page.locator(".st-key-case-report button:visible").click()
    page.goto("about:blank")
    page.set_content(Path(download.value.path()).read_text(encoding="utf-8"))


def test_the_first_screen_shows_a_whole_case_without_scrolling(page, app_url):
    study = open_study("simulated-ovarian")
    case = cohort_case(study, first_case(Worklist(study, "kfold", "instance-mean")))
    visit(page, app_url)
    page.wait_for_selector(LOADED)
    expect(page).to_have_url(re.compile(f"case={case.name}"))
    expect(column(page, "probability")).to_have_text(
        [format_risk(p) for p in case.scores.image_probabilities()]
    )
    expect(column(page, "attention")).to_have_text(
        [format_risk(w) for w in case.scores.attention("gated-uncertainty")]
    )
    expect(page.locator(".risk")).to_have_text(case.risk().text)
    for part in (".stage", ".tile >> nth=-1", ".risk-card", ".other-methods", "text=What next"):
        expect(page.locator(part)).to_be_in_viewport(ratio=0.99)
    expect(page.locator(".methods")).to_be_hidden()
    expect(page.locator(".call")).to_have_text("Called malignant: at or above the threshold of 50%.")
    for width, height in ((768, 1024), (820, 1180), (1024, 768), (1366, 800)):
        page.set_viewport_size({"width": width, "height": height})
        for part in (".risk-card", ".tile .probability >> nth=0", ".tile .attention >> nth=0"):
            expect(page.locator(part)).to_be_in_viewport(ratio=0.99)

    risk_of(page, "abmil").click()
    expect(page.locator(".lead-method")).to_have_text("MIL+Attention")
    expect(page.locator(".methods")).to_be_visible()
    expect(column(page, "attention")).to_have_text([format_risk(w) for w in case.scores.attention("abmil")])
    weights = case.scores.attention("abmil")
    full = max(min(1, 4 / case.size), weights.max())
    drawn = page.locator(".tile .attention .track").evaluate_all(
        "all => all.map(({children: [bar, line]}) => [bar.style.width, line.style.left].map(parseFloat))"
    )
    assert np.array(drawn) == pytest.approx(
        np.array([[weight, 1 / case.size] for weight in weights]) * 100 / full, abs=0.01
    )


def test_the_viewer_works_by_mouse_and_keys_without_the_server(page, app_url, tiny_study):
    frames, sent = bag_frames(ImageLibrary(tiny_study), "P003"), []
    page.on("websocket", lambda socket: socket.on("framesent", sent.append))
    visit(page, f"{app_url}/?study=tiny&case=P003")
    page.wait_for_selector(LOADED)
    sent.clear()

    page.get_by_role("button", name="Show image 2").click()
    expect_pixels(page, frames[1].pixels)
    page.keyboard.press("ArrowRight")
    expect(page.locator(".position")).to_have_text("Image 3 of 4")
    pixels = frames[2].pixels
    expect_pixels(page, pixels)
    expect(page.locator(".scale-bar")).to_be_hidden()

    sheet = page.locator(".sheet")
    fitted = sheet.bounding_box()
    page.locator(".stage").hover()
    page.mouse.wheel(0, -120)
    page.keyboard.press("+")
    expect(sheet).not_to_have_css("width", f"{fitted['width']}px")
    zoomed = sheet.bounding_box()
    drag(page, 60, -30)
    moved = sheet.bounding_box()
    assert zoomed["width"] > 1.39 * fitted["width"]
    assert (moved["x"] - zoomed["x"], moved["y"] - zoomed["y"]) == pytest.approx((60, -30), abs=1)

    drag(page, -170, -115, button="right")
    expect(page.locator(".readout")).to_contain_text("W 85 · L 70")
    windowed = np.clip(((pixels - 70.0) / 85 + 0.5) * 255, 0, 255)
    expect_pixels(page, windowed, within=0.51)
    page.keyboard.press("i")
    expect_pixels(page, 255 - windowed, within=0.51)
    page.get_by_role("button", name="Reset").click()
    expect_pixels(page, pixels)
    assert sheet.bounding_box() == pytest.approx(fitted)

    page.get_by_role("button", name="Model's view").click()
    expect_pixels(page, prepare(frames[2], tiny_study.manifest.recipe.preprocessing)[..., 0])
    page.keyboard.press("g")
    expect(page.locator(".stage")).to_be_hidden()
    page.keyboard.press("f")
    expect(page.locator(".viewer:fullscreen")).to_be_visible()
    assert not [frame for frame in sent if b"case-viewer" in frame]

    page.wait_for_function("[...milcoreReceived.values()].some(({ after }) => after)")
    for key in "gm":
        page.keyboard.press(key)
    page.evaluate("window.send = WebSocket.prototype.send; WebSocket.prototype.send = () => {}; 0")
    page.keyboard.press("n")
    expect_pixels(page, bag_frames(ImageLibrary(tiny_study), "P004")[0].pixels)
    expect(page.locator(".st-key-case-side")).to_have_css("opacity", "0.15")  # It is still P003's.
    page.keyboard.press("p")
    expect_pixels(page, pixels)
    expect(page.locator(".st-key-case-side")).to_have_css("opacity", "1")
    page.evaluate("WebSocket.prototype.send = send; 0")

    page.keyboard.press("n")
    expect(page).to_have_url(re.compile("case=P004"))
    expect(page.locator(".viewer:fullscreen")).to_contain_text("A single image has no attention to show")
    expect(column(page, "attention")).to_have_count(0)


def test_a_click_on_any_method_makes_it_lead(page, app_url, tiny_study):
    def expect_lead(method):
        case, title = cohort_case(tiny_study, "P007", method=method), method_title(method)
        risk = case.risk()
        expect(page.locator(".lead-method")).to_have_text(title)
        expect(page.locator(".risk")).to_have_text(risk.text)
        expect(page.locator(".truth")).to_contain_text("right" if risk.positive == case.label else "wrong")
        expect(page.get_by_role("heading", name=f"Why {risk.text} under {title}?")).to_be_visible()
        expect(page.locator(".reasons .total").last).to_contain_text(risk.text)
        expect(page.locator(".viewer")).to_contain_text(which_counted(case))
        for row, its in (("probability", case.probability_method), ("attention", case.attention_method)):
            end = page.locator(f".row-end.{row}")
            expect(end.locator(".number")).to_have_text(case.risk(its).text)
            expect(end).to_have_attribute("aria-pressed", str(its == method).lower())

    visit(page, f"{app_url}/?study=tiny&case=P007")
    expect_lead("instance-mean")
    page.locator(".row-end.attention").click()
    expect_lead("gated-uncertainty")
    risk_of(page, "instance-max").click()
    expect_lead("instance-max")
    page.locator(".methods").get_by_role("button", name="MIL+Max").press("Enter")
    expect_lead("mil-max")
    page.go_back()
    expect_lead("instance-max")
    page.reload()
    expect_lead("instance-max")
    expect(page).to_have_url(re.compile("method=instance-max"))
    page.get_by_role("radio", name="Disagree").click()
    expect(page.get_by_role("radio", name="Disagree")).to_be_checked()
    settle(page)
    risk_of(page, "instance-mean").click()
    expect_lead("instance-mean")
    expect(page.get_by_role("radio", name="Disagree")).not_to_be_checked()
    judged = cohort_case(tiny_study, "P007", method="instance-max").risk().text
    expect(page.locator(".st-key-case-verdict")).to_contain_text(judged)
    print_case(page)
    review = page.locator("p", has_text="Review.")
    expect(review).to_contain_text(judged)
    expect(review).to_contain_text("Instance+Max")
    expect(page.locator(".lead-method")).to_have_text("Instance+Mean")


def test_unticking_an_image_updates_every_method(page, app_url, tiny_study):
    case = cohort_case(tiny_study, "P003").without([0])
    visit(page, f"{app_url}/?study=tiny&case=P003&method=gated-uncertainty")
    page.get_by_label("Count image 1").uncheck()
    expect(page.locator(".risk-card")).to_contain_text("With 3 of 4 images")
    for method in case.scores.methods:
        expect(risk_of(page, method)).to_have_text(case.risk(method).text)
    expect(column(page, "attention")).to_have_text(
        ["–", *map(format_risk, case.scores.attention("gated-uncertainty"))]
    )
    expect(page.locator(".waterfall .step")).to_have_count(3)

    expect(risk_of(page, "mil-max")).to_have_text("–")
    page.get_by_role("button", name="Update MIL+Max").click()
    expect(risk_of(page, "mil-max")).to_contain_text("%")
    page.get_by_role("button", name="Heat map").click()
    page.get_by_label("Heat map opacity").fill("0.25")
    expect(page.locator("canvas.heat")).to_have_css("opacity", "0.25")
    page.get_by_role("button", name="Tick all").click()
    expect(page.locator(".waterfall .step")).to_have_count(4)


def test_a_study_without_its_images_shows_numbers_until_it_is_pointed_at_them(
    page, app_url, shared, home, tmp_path
):
    (folder := tmp_path / "bus-uclm/images").mkdir(parents=True)
    for scan in shared.glob("data/breast-ultrasound/bus-uclm/images/FUHI_*"):
        shutil.copy(scan, folder)
    visit(page, f"{app_url}/?study=breast-ultrasound&case=FUHI")
    expect(column(page, "attention").first).to_contain_text("%")
    expect(page.locator(".risk")).to_contain_text("%")
    page.get_by_role("button", name="Choose the folder of scans").click()
    dialog = page.get_by_role("dialog")
    dialog.get_by_label("Folder on this computer", exact=True).fill(str(tmp_path))
    try:
        page.keyboard.press("Enter")
        dialog.get_by_role("button", name="Use these scans").click()
        expect(dialog).to_contain_text("Found 10 of")
        dialog.get_by_role("button", name="Close").click()
        expect(page.locator(".pixels")).to_be_visible()
    finally:
        shutil.rmtree(home / "links" / "images", ignore_errors=True)


def test_swapped_pictures_are_withheld_everywhere_until_the_folder_is_reset(
    page, app_url, tiny_study, tiny_cohort, home, tmp_path
):
    nearest = similar_cases(cohort_case(tiny_study, "P003"), Worklist(tiny_study, "kfold", "instance-mean"))
    folder = shutil.copytree(tiny_cohort.parent, tmp_path / "scans")
    one, other = (
        folder / tiny_study.images["path"][row]
        for row in (tiny_study.rows("P003").start, nearest["row"].iloc[0])
    )
    first, second = one.read_bytes(), other.read_bytes()
    one.write_bytes(second)
    other.write_bytes(first)
    use_folder(tiny_study, folder)
    try:
        address = f"{app_url}/?study=tiny&case=P003"
        visit(page, address)
        expect(page.locator(".tile").first).to_contain_text(re.compile("not the image that was scored", re.I))
        expect(page.locator(".tile img:visible")).to_have_count(3)
        expect(page.locator(".similar button").first).to_contain_text("not the image that was scored")
        expect(page.locator(".similar img")).to_have_count(3)
        print_case(page)
        expect(page.locator("figure").first).to_contain_text("not the image that was scored")
        expect(page.locator("figure img")).to_have_count(3)

        visit(page, address)
        page.get_by_role("button", name="Reset the folder").click()
        page.get_by_role("dialog").get_by_role("button", name="Reset it").click()
        expect(page.locator(".tile img:visible")).to_have_count(4)
        expect(page.locator(".similar img")).to_have_count(4)
    finally:
        shutil.rmtree(home / "links" / "images", ignore_errors=True)


def test_a_clip_is_one_named_tile_that_plays_and_the_combined_risk_is_explained(
    page, app_url, home, tiny_settings
):
    case = cohort_case(clip_study(home, tiny_settings), "C5", method="combined")
    visit(page, f"{app_url}/?study=clips&case=C5")
    expect(page.locator(".tile .number")).to_have_text(list(VIEWS))
    expect(page.locator(".strip .first-detail")).to_have_text(["Grade", "0", "1", "2"])
    expect(column(page, "probability")).to_have_text(
        [format_risk(p) for p in case.scores.image_probabilities()]
    )
    with page.expect_response(re.compile("clip-frames/.*/run/")) as response:
        page.locator("[data-action=play]").click()
    assert response.value.ok

    risk_of(page, "combined").click()
    expect(page.locator(".lead-method")).to_have_text("Combined")
    expect(page.locator(".risk")).to_have_text(case.risk().text)
    totals = [f"Clinical risk: {case.risk('clinical').text}", f"Combined risk: {case.risk().text}"]
    expect(page.locator(".waterfall th")).to_contain_text(["Age: 50", totals[0], "images", totals[1]])
    page.get_by_role("button", name="All 2 columns").click()
    expect(page.locator(".columns")).to_contain_text("East")

    page.keyboard.press("Escape")
    page.locator(".tile .tick").first.uncheck()
    page.get_by_role("button", name="Update MIL+Max").click()
    expect(risk_of(page, "mil-max")).to_contain_text("%")


def test_a_radial_case_has_a_dial(page, app_url, tiny_study, home):
    folder = shutil.copytree(tiny_study.folder, home / "studies" / "radial")
    images = tiny_study.images
    images.assign(angle=30.0 * images.groupby("bag").cumcount()).to_csv(folder / "images.csv", index=False)
    scores = cohort_case(Study(folder), "P003").scores
    visit(page, f"{app_url}/?study=radial&case=P003")
    shown = [format_risk(value) for value in scores.image_probabilities()]
    expect(page.locator(".dial svg .of-probability")).to_have_text(shown)
    expect(page.locator(".dial svg .of-attention")).to_have_count(4)
    page.locator(".dial .of-angle", has_text="90°").click()
    expect(page.locator(".position")).to_have_text("Image 4 of 4 · 90°")
    shutil.rmtree(folder)


@pytest.mark.parametrize("paper", ["A4", "Letter"])
def test_a_crowded_report_prints_on_one_page(page, tiny_study, paper):
    case, repeated = cohort_case(tiny_study, "P003"), np.arange(60) % 4
    heads = {name: output.select(repeated) for name, output in case.scores.heads.items()}
    case = replace(
        case,
        image_names=("scan.png",) * 60,
        all_scores=BagScores(tiny_study.methods, heads),
        warnings=("A warning of the usual length. " * 6,) * 9,
    )
    page.set_content(
        case_report(
            case, partial(cohort_thumbnail, ImageLibrary(tiny_study), size=560), None, review=["Word " * 900]
        )
    )
    assert len(re.findall(rb"/Type /Page\b", page.pdf(format=paper))) == 1
