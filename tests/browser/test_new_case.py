"""The main job: a patient's files go in, and their probabilities, attention and risk come out."""

import json
import re
import shutil
import zipfile
from datetime import date
from pathlib import Path

import numpy as np
import pytest
from markupsafe import escape
from playwright.sync_api import expect

import milcore
from milcore.analysis.percent import format_risk
from milcore.imaging import Source, read
from milcore.pipelines.inference.saved import RECORD
from milcore.stats.recalibration import fit_recalibration
from milcore.stats.sample import Sample
from milcore.study.recalibrations import SavedRecalibration, forget_recalibration, save_recalibration
from tests.browser.driving import await_reconnection, settle, visit
from tests.browser.viewing import LOADED, column, expect_pixels, risk_of
from tests.cases.clips import clip_study
from tests.imaging.builders import encoded, flat

pytestmark = pytest.mark.browser


def drop(page, files):
    page.locator('input[type="file"]').set_input_files(files)


@pytest.mark.network
def test_real_breast_images_get_probabilities_attention_and_a_risk(page, app_url, shared):
    files = [shared / f"data/breast-ultrasound/bus-uclm/images/HUBL_00{number}.jpg" for number in (2, 3, 4)]
    visit(page, f"{app_url}/new_case?study=breast-ultrasound")
    drop(page, files)
    expected = milcore.predict("breast-ultrasound", files)
    page.wait_for_selector(LOADED)
    expect(column(page, "probability")).to_have_text(
        [format_risk(image.probability) for image in expected.images]
    )
    weights = [image.attention["gated-uncertainty"] for image in expected.images]
    expect(column(page, "attention")).to_have_text([format_risk(weight) for weight in weights])
    expect(page.locator(".risk")).to_have_text(format_risk(expected.probabilities["instance-mean"]))
    for method, risk in expected.probabilities.items():
        expect(risk_of(page, method)).to_have_text(format_risk(risk))
    folds = expected.fold_probabilities["instance-mean"]
    expect(page.locator(".spread")).to_contain_text(f"{format_risk(min(folds))} to {format_risk(max(folds))}")
    expect(page.get_by_text("The model has seen")).to_be_visible()
    expect(page.locator(".similar b")).to_have_count(4)
    assert "HUBL" not in page.locator(".similar b").all_inner_texts()

    page.get_by_role("button", name="Show image 1").click()
    expect_pixels(page, np.atleast_3d(read(Source.from_path(files[0])).frames[0].pixels)[..., 0])
    with page.expect_download() as download:
        page.locator(".st-key-case-report button:visible").click()
    assert "breast-ultrasound" in Path(download.value.path()).read_text(encoding="utf-8")

    someone_else = page.context.new_page()
    visit(someone_else, page.url)
    expect(someone_else.get_by_role("button", name="Try a sample case")).to_be_visible()


def test_a_zip_then_a_folder_make_one_recalibrated_case_that_can_be_saved(
    page, app_url, tiny_study, tiny_cohort, tmp_path
):
    files = sorted((tiny_cohort.parent / "images").glob("P002_*.png"))
    (tmp_path / "more").mkdir()
    shutil.copy(files[2], tmp_path / "more" / "IM0001")
    with zipfile.ZipFile(tmp_path / "scans.zip", "w") as archive:
        archive.writestr("broken.png", b"cut short")
        for file in files[:2]:
            archive.write(file, file.name)
    mend = fit_recalibration(Sample.of([0, 1, 1, 1] * 5, [0.2, 0.1, 0.3, 0.2] * 5), "intercept")
    saved = SavedRecalibration(
        "",
        "intercept",
        20,
        15,
        date(2026, 1, 1),
        {"instance-mean": mend},
        tiny_study.manifest.build,
        "a test",
    )
    save_recalibration(tiny_study, saved)
    try:
        visit(page, f"{app_url}/new_case?study=tiny")
        drop(page, {"name": "notes.txt", "mimeType": "text/plain", "buffer": b"no scan"})
        expect(page.get_by_role("alert").get_by_role("listitem")).to_contain_text("notes.txt was left out")
        page.get_by_role("button", name="Start another case").click()
        expect(page.get_by_text("No scans at hand?")).to_be_visible()
        settle(page)
        drop(page, tmp_path / "scans.zip")
        expect(page.get_by_text("broken.png was left out")).to_be_visible()
        page.wait_for_selector(LOADED)
        settle(page)
        page.get_by_role("button", name="Add or remove").click()
        page.get_by_test_id("stPopoverBody").get_by_text("A folder").click()
        page.wait_for_selector("input[webkitdirectory]", state="attached")
        settle(page)
        page.locator("input[webkitdirectory]").set_input_files(tmp_path / "more")
        expect(column(page, "probability")).to_have_count(3)
        page.keyboard.press("Escape")

        page.get_by_label("Count image 3").uncheck()
        smaller = milcore.predict(tiny_study, files[:2], recalibration="none")
        mended = mend.apply(smaller.fold_probabilities["instance-mean"]).mean()
        expect(page.locator(".risk-card")).to_contain_text("With 2 of 3 images")
        expect(page.locator(".risk-card")).to_contain_text("Recalibrated for all centres.")
        expect(page.locator(".risk")).to_have_text(format_risk(mended))
        expect(risk_of(page, "mil-max")).to_have_text(format_risk(smaller.probabilities["mil-max"]))

        settle(page)
        with page.expect_download() as download:
            page.get_by_role("button", name="Save the case").click()
        download.value.save_as(tmp_path / "saved.zip")
        page.get_by_role("button", name="Start another case").click()
        expect(page.get_by_text("No scans at hand?")).to_be_visible()
        settle(page)
        page.get_by_role("radio", name="Files or a zip").click()
        page.wait_for_selector("input[webkitdirectory]", state="detached")
        settle(page)
        drop(page, tmp_path / "saved.zip")
        expect(column(page, "probability")).to_have_count(2)
        expect(page.locator(".risk")).to_have_text(format_risk(mended))
        expect(page.get_by_text("was left out")).to_have_count(0)
        expect(page.get_by_text("Saved from the study 'tiny'")).to_be_visible()
        reopened = milcore.predict(tiny_study, tmp_path / "saved.zip")
        assert reopened.probabilities["instance-mean"] == pytest.approx(mended, abs=1e-4)

        raw = format_risk(smaller.probabilities["instance-mean"])
        expect(page.locator(".risk-card")).to_contain_text(f"The raw risk is {raw}.")
        settle(page)
        page.get_by_role("combobox", name="Recalibration").click()
        page.get_by_role("option", name="Not recalibrated").click()
        expect(page.locator(".risk")).to_have_text(raw)
    finally:
        forget_recalibration(tiny_study, saved)


def test_ticks_and_files_outlive_more_files_another_page_and_a_lost_connection(
    page, app_url, tiny_study, tiny_cohort
):
    files = sorted((tiny_cohort.parent / "images").glob("P003_*.png"))
    sockets = []
    page.route_web_socket("**/stream", lambda socket: sockets.append((socket, socket.connect_to_server())))

    def expect_risk_of(kept, size):
        expect(page.locator(".risk-card")).to_contain_text(f"With {len(kept)} of {size} images")
        expect(page.locator(".risk")).to_have_text(
            format_risk(milcore.predict(tiny_study, kept).probabilities["instance-mean"], 0.5)
        )
        expect(page.get_by_text("The model has seen")).not_to_contain_text(files[0].name)
        settle(page)

    visit(page, f"{app_url}/new_case?study=tiny")
    drop(page, files[:3])
    expect(page.get_by_text("The model has seen")).to_contain_text(files[0].name)
    page.get_by_label("Count image 1").uncheck()
    expect_risk_of(files[1:3], 3)
    page.get_by_role("button", name="Add or remove").click()
    more = {
        "more.png": files[3].read_bytes(),
        "copy.png": files[1].read_bytes(),
        "blank.png": encoded(flat(0)),
    }
    drop(page, [{"name": name, "mimeType": "image/png", "buffer": data} for name, data in more.items()])
    expect_risk_of(files[1:], 4)
    expect(page.locator(".st-key-case-notices")).to_contain_text("copy.png is the same picture")
    page.locator('[class*="st-key-remove-P003_2"] button').click()
    expect_risk_of([files[1], files[3]], 3)
    page.keyboard.press("Escape")

    page.get_by_role("link", name=re.compile("Cases$")).click()
    expect(page.locator("h1")).to_contain_text("Case P")
    page.get_by_role("link", name="New case").click()
    expect_risk_of([files[1], files[3]], 3)
    expect(page.get_by_label("Count image 1")).not_to_be_checked()
    for end in sockets[0]:
        end.close(code=4000)
    await_reconnection(page)
    risk_of(page, "gated").click()
    expect(page.locator(".lead-method")).to_have_text("MIL+GA")
    expect(page.locator(".risk-card")).to_contain_text("With 2 of 3 images")
    assert len(sockets) == 2


def test_a_real_upload_s_risk_changes_with_its_age(page, app_url, home, tiny_settings, shared):
    study, file = (
        clip_study(home, tiny_settings),
        shared / "data/breast-ultrasound/bus-uclm/images/HUBL_002.jpg",
    )
    visit(page, f"{app_url}/new_case?study=clips")
    drop(page, file)
    expect(page.locator(".lead-method")).to_have_text("Instance+Mean")
    remarks, shown = page.locator(".st-key-new-case-values"), set()
    expect(remarks).to_contain_text("the missing Age")
    for age in ("32", "64", "120"):
        page.get_by_role("textbox", name="Age").fill(age)
        page.keyboard.press("Enter")
        if not shown:
            settle(page)
            expect(page.locator(".lead-method")).to_have_text("Instance+Mean")
            risk_of(page, "combined").click()
        risks = milcore.predict(study, [file], values={"age": age}).probabilities
        for method in ("clinical", "combined"):
            expect(risk_of(page, method)).to_have_text(format_risk(risks[method], 0.5))
        expect(page.locator(".risk")).to_have_text(format_risk(risks["combined"], 0.5))
        shown.add(page.locator(".risk").inner_text())
    assert len(shown) > 1
    expect(remarks).to_contain_text(study.clinical.variables[0].read("120").note)
    expect(page.locator(".risk-card")).to_contain_text("out of range: Age")

    def download_after_typing(age, button):
        settle(page)
        page.get_by_role("textbox", name="Age").fill(age)
        with page.expect_download() as download:
            page.locator(f".st-key-{button} button:visible").click()
        return download.value.path(), milcore.predict(study, [file], values={"age": age}).probabilities

    path, risks = download_after_typing("35", "new-case-save")
    with zipfile.ZipFile(path) as archive:
        record = json.loads(archive.read(RECORD))
    assert record["values"] == {"age": "35"}
    assert record["risks"]["combined"] == pytest.approx(risks["combined"], abs=1e-4)
    path, risks = download_after_typing("61", "case-report")
    report = path.read_text(encoding="utf-8")
    assert "Age: 61" in report
    assert f'"risk">{escape(format_risk(risks["combined"], 0.5))}<' in report

    risk_of(page, "gated").click()
    expect(page.locator(".lead-method")).to_have_text("MIL+GA")
    page.get_by_role("button", name="Start another case").click()
    expect(page.get_by_text("No scans at hand?")).to_be_visible()
    settle(page)
    drop(page, file)
    expect(page.locator(".lead-method")).to_have_text("Instance+Mean")


def test_the_scale_bar_follows_the_spacing_in_the_file(page, app_url, tiny_study, shared):
    file = shared / "reference/images/files/ct_signed_window_j2k.dcm"
    frame = read(Source.from_path(file)).frames[0]
    visit(page, f"{app_url}/new_case?study=tiny")
    drop(page, file)
    bar = page.locator(".scale-bar")
    expect(bar).to_contain_text("mm")
    page.keyboard.press("+")
    columns = (
        frame.pixels.shape[1] * bar.bounding_box()["width"] / page.locator(".sheet").bounding_box()["width"]
    )
    assert columns * frame.spacing_mm[1] == pytest.approx(float(bar.inner_text().split()[0]), rel=0.01)


@pytest.mark.network
def test_the_sample_case_says_that_the_model_is_simulated(page, app_url):
    visit(page, f"{app_url}/new_case")
    expect(page.get_by_text("gives no valid risk for a real scan")).to_be_visible()
    page.get_by_role("button", name="Try a sample case").click()
    page.wait_for_selector(LOADED)
    settle(page)
    expect(page.get_by_text("gives no valid risk for a real scan")).to_be_visible()
    expect(page.locator(".risk-card:not(.doubtful) .with-values")).to_contain_text("Combined gives")
    page.set_viewport_size({"width": 1366, "height": 800})
    for last in (".viewer .legend", ".other-methods"):
        expect(page.locator(last)).to_be_in_viewport(ratio=0.99)
    page.locator(".similar button >> nth=0").click()
    expect(page.locator("h1")).to_contain_text("Case SIM")
