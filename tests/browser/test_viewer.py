"""The viewer's player, its proportions and its tablet layout."""

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import milcore
from milcore.analysis.percent import format_risk
from milcore.cases.readers import organising
from milcore.imaging import read_frame
from milcore.study import ImageLibrary
from tests.browser.driving import settle, visit
from tests.browser.readers import Visitor, link_of
from tests.browser.viewing import LOADED, draw_box, expect_boxes, expect_pixels, on_screen, play_clip
from tests.cases.review.readings import bags_of, start
from tests.imaging.builders import dicom, speckle, ultrasound_region, video

pytestmark = pytest.mark.browser

# Plays to the end under a clock that gains 10 ms at each tick, and counts the ticks.
TICKS_TO_THE_END = """async player => {
  const real = requestAnimationFrame;
  let [ticks, start] = [0, performance.now()];
  window.requestAnimationFrame = (then) => setTimeout(() => then(start + 10 * ++ticks));
  await player.closest(".viewer").viewer.player.play();
  window.requestAnimationFrame = real;
  return ticks;
}"""
FRAMES_HELD = "viewer => viewer.viewer.player.frames.held.size"


def sweep(count, seed):
    return np.stack(
        [np.roll(speckle(48, 64, seed), frame, axis=1) // 2 + frame // 64 for frame in range(count)]
    )


@pytest.fixture(scope="module")
def study(tmp_path_factory, tiny_settings, home):
    """Each case has a video of 40 frames. The first also has a long cine and a still of oblong pixels."""
    folder = tmp_path_factory.mktemp("clips")
    files = {f"C{number:02}.mp4": video(sweep(40, number)) for number in range(12)}
    files["C00_cine.dcm"] = dicom(sweep(3000, 20), CineRate=200).data
    region = ultrasound_region((0, 0, 64, 48), centimetres=0.03)
    region.PhysicalDeltaY = 0.01
    files["C00_still.dcm"] = dicom([speckle(48, 64, 21)], SequenceOfUltrasoundRegions=[region]).data
    for name, data in files.items():
        (folder / name).write_bytes(data)
    rows = [{"patient": name[:3], "label": int(name[1:3]) % 2, "image": name} for name in files]
    pd.DataFrame(rows).assign(region="10 10 40 30").to_csv(folder / "cohort.csv", index=False)
    settings = tiny_settings | {"methods": "instance-mean,gated", "folds": 2, "epochs": 2}
    return milcore.train(folder / "cohort.csv", home / "studies" / "cines", settings=settings)


def show(page, study, name):
    """Open one of the first case's files, and return its place in the bag."""
    place = study.images["path"].tolist().index(name)
    page.locator(".tile .open").nth(place).click()
    return place


def expect_frame(page, study, row, index):
    expect(page.locator(".player")).to_have_attribute("data-frame", str(index))
    expect_pixels(page, np.atleast_3d(read_frame(ImageLibrary(study).source(row), index).pixels)[..., 0])


def test_clips_play_at_their_own_rate_under_their_scored_frames_and_take_boxes(page, app_url, study):
    player, row = page.locator(".player"), study.images["path"].tolist().index("C00.mp4")
    visit(page, f"{app_url}/?study=cines&case=C00&image={row + 1}&frame=7")
    page.wait_for_selector(LOADED)
    expect_frame(page, study, row, 6)
    expect_frame(page, study, row, play_clip(page))

    scored = ImageLibrary(study).instance(row).indices
    expect(player.locator(".mark")).to_have_text(
        list(map(format_risk, study.scores("C00").frame_probabilities(row)))
    )
    player.locator(".mark").nth(2).click()
    expect_frame(page, study, row, scored[2])
    page.get_by_label("Frame", exact=True).fill("39")
    page.keyboard.press(".")
    expect_frame(page, study, row, 0)
    page.get_by_role("button", name="Loop").click()
    player.evaluate(TICKS_TO_THE_END)  # Until every frame has come, the clock waits for them.
    assert player.evaluate(TICKS_TO_THE_END) == pytest.approx(100 * 40 / 25, abs=2)
    page.get_by_role("button", name="Previous frame").click()
    expect_frame(page, study, row, 38)

    row = show(page, study, "C00_cine.dcm")
    expect(player).to_contain_text("200 frames/s")
    page.get_by_label("Frame", exact=True).fill("2500")
    page.keyboard.press(" ")
    expect_frame(page, study, row, 2999)
    assert page.locator(".viewer").evaluate(FRAMES_HELD) == 256

    row = show(page, study, "C00_still.dcm")
    expect(player).to_be_hidden()
    expect(page.locator(".scale-bar")).to_contain_text("mm")
    sheet, bar = (page.locator(part).bounding_box() for part in (".sheet", ".scale-bar"))
    for box in (sheet, page.locator(".tile img").nth(row).bounding_box()):
        assert box["width"] / box["height"] == pytest.approx((64 * 0.3) / (48 * 0.1), rel=0.02)
    millimetres = float(page.locator(".scale-bar").inner_text().split()[0])
    assert bar["width"] / sheet["width"] * 64 * 0.3 == pytest.approx(millimetres, rel=0.01)

    outline = page.locator(".sheet .outline")
    assert outline.bounding_box()["x"] == pytest.approx(sheet["x"] + sheet["width"] * 10 / 64, abs=6)
    page.get_by_role("button", name="Hide outlines").click()
    expect(outline).to_be_hidden()
    correct_boxes(page, app_url, study)


def correct_boxes(page, app_url, study):
    """On the still of oblong pixels, zoomed in, and then on a clip."""
    paths = [ImageLibrary(study).locate(name) for name in ("C00_still.dcm", "C01.mp4")]
    visit(page, f"{app_url}/new_case?study=cines")
    page.locator('input[type="file"]').set_input_files(paths)
    page.wait_for_selector(LOADED)
    page.locator(".tile .open").first.click()
    page.get_by_role("button", name="Correct the box").click()
    page.keyboard.press("+")
    draw_box(page, 52, 46, 46, 38)
    draw_box(page, 49, 42, 19, 12)
    draw_box(page, 22, 16, 30, 40)
    expect_boxes(page, (16, 8, 30, 40))
    page.keyboard.press("Delete")
    expect_boxes(page)
    page.keyboard.press("Control+z")
    expected = milcore.predict(study, paths, regions={"C00_still.dcm": (16, 8, 30, 40)})
    expect(page.locator(".corrected")).to_be_visible()
    expect(page.locator(".risk")).to_have_text(format_risk(expected.probabilities[expected.lead], 0.5))
    settle(page)
    expect_boxes(page, (16, 8, 30, 40))

    page.keyboard.press("0")
    page.keyboard.press("ArrowRight")
    page.get_by_role("button", name="Next frame").click()
    expect(page.locator(".finding")).to_contain_text("does not see this frame")
    page.locator(".stage").click()
    expect(page.locator(".finding")).not_to_contain_text("does not see this frame")
    touch = page.context.new_cdp_session(page)
    for kind, points in (("touchStart", [(60, 45)]), ("touchMove", [(50, 37)]), ("touchEnd", [])):
        fingers = [dict(zip("xy", on_screen(page, *point), strict=True)) for point in points]
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
    settle(page)
    expect_boxes(page, (50, 37, 60, 45))
    page.get_by_role("button", name="Go back to the model's box").click()
    expect(page.locator(".corrected")).to_be_hidden()
    expect_boxes(page)


def test_a_reader_plays_a_clip_unmarked_and_no_one_else_can_fetch_it(page, app_url, study):
    made, (ada, bo) = start(ImageLibrary(study), size=2, scheme="random", where={"bag": ("C01", "C02")})
    asked, row = [], study.rows(bags_of(ada)[0]).start
    page.on("request", lambda request: "clip-frames" in request.url and asked.append(request.url))
    reader = Visitor(page, link_of(app_url, ada))
    reader.press("Start")
    reader.reach(1)
    expect_frame(page, study, row, 20)
    expect_frame(page, study, row, play_clip(page))
    expect(page.locator(".mark")).to_have_count(0)
    assert not [frame for frame in reader.frames if b'"scores"' in frame or b".mp4" in frame]
    sent = b"".join(reader.frames)
    assert study.manifest.finds_lesions and b'"regions": {}' in sent and b'"regions": {"' not in sent
    assert b'"outlines": {}' in sent and b'"outlines": {"' not in sent and b'"outlined": false' in sent
    expect(page.locator(".regions")).to_be_hidden()

    reader.lock(study.manifest.label_names[0].capitalize(), "Sure")
    expect(page.locator(".mark")).to_have_count(len(ImageLibrary(study).instance(row).indices))
    assert page.request.get(asked[0]).headers["cache-control"] == "private, no-store"
    for stranger in (link_of(app_url, bo), f"{app_url}/"):
        assert page.request.get(asked[0].replace(link_of(app_url, ada), stranger)).status == 404
    organising.close(made.id)
    page.get_by_role("button", name="Next frame").click()
    expect(page.get_by_text("Could not load")).to_be_visible()


def test_on_a_tablet_the_scan_gets_half_the_width_and_every_meridian_shows(page, app_url):
    page.set_viewport_size({"width": 1024, "height": 768})
    eyes = milcore.open_study("simulated-cornea").images["bag"].value_counts()
    visit(page, f"{app_url}/?study=simulated-cornea&case={eyes[eyes == 6].index.min()}")
    page.wait_for_selector(LOADED)
    assert page.locator(".sheet").bounding_box()["width"] >= 512
    assert page.locator(".viewer .toolbar").bounding_box()["height"] < 50
    expect(page.locator(".tile")).to_have_count(6)
    for part in [*page.locator(".tile").all(), *page.locator(".row-end").all(), page.locator(".dial svg")]:
        expect(part).to_be_in_viewport(ratio=0.99)
