import os
import re
import shutil
from itertools import product
from zipfile import ZipFile

import cv2
import psutil
import pytest
from playwright.sync_api import expect

from milcore import open_study, predict
from milcore.analysis.percent import format_risk
from milcore.mil.encoders import supplied_weights
from milcore.pipelines.jobs.job import Job
from milcore.study.recalibrations import find_recalibration
from tests.browser.driving import await_job, choose, running_app, settle, visit
from tests.browser.studies import card, enter, give_files, more, open_tab, pick, press, upload
from tests.browser.viewing import play_clip, risk_of
from tests.cohort.files import speckle, write_scans, zipped
from tests.imaging.builders import video
from tests.tiny import write_cohort, write_encoder

pytestmark = pytest.mark.browser

ENCODER = "resnet18.a1_in1k"
DICTIONARY = "name,label,unit\nage,Age at the scan,years\nhba1c,Glycated haemoglobin,%"


@pytest.fixture(scope="module")
def colleague(tmp_path_factory):
    """Another hospital's app, shared, so that it reads no folder of its server. Gives it and its home."""
    home = tmp_path_factory.mktemp("colleague")
    with running_app(home, env={"MILCORE_TOKEN": "a-token-for-this-test"}) as app:
        yield app, home


@pytest.fixture
def colleagues_page(colleague, page):
    tab = page.context.new_page()
    tab.set_extra_http_headers({"Authorization": "Bearer a-token-for-this-test"})
    visit(tab, f"{colleague[0].url}/studies")
    return tab


def in_a_zip(folder):
    return zipped({file.relative_to(folder).as_posix(): file.read_bytes() for file in folder.rglob("*.png")})


def eye_clinic():
    """Files named by eye, and a table with a row for each. Diseased eyes were scanned once more."""
    files, rows = {}, ["patient,image,diagnosis,age"]
    for patient, eye in product(range(1221, 1233), ("OD", "OI")):
        diseased = (patient % 3, eye) in ((0, "OD"), (1, "OI"))
        # One eye has a clip in the place of stills.
        for name in ["1.mp4"] if (patient, eye) == (1223, "OD") else ["1.png", "2.png"][: 1 + diseased]:
            name, seed = f"{patient}_{eye}_o_{name}", 100 * len(files)
            if name.endswith("mp4"):
                files[name] = video([speckle(seed + frame // 5, 64) for frame in range(50)])
            else:
                files[name] = cv2.imencode(".png", speckle(seed, 64))[1].tobytes()
            rows.append(f"{patient},{name},{['healthy', 'diseased'][diseased]},{40 + 7 * patient % 31}")
    return files, "\n".join(rows)


@pytest.fixture(scope="module")
def training(app_url, spare_tab, home, tiny_settings):
    """Starts the study with no typed pattern or setting, and closes its tab while it trains."""
    # With a file here, nothing is downloaded before the job is cancelled.
    (home / "encoders").mkdir(exist_ok=True)
    weights = write_encoder(home / "encoders", "resnet18").rename(supplied_weights(ENCODER))
    with spare_tab.context.new_page() as page:
        train_on_eyes(page, app_url)
        page.get_by_role("button", name="Cancel").click()
        expect(page.get_by_role("button", name="Resume")).to_be_visible()
        shrink(Job(home / "jobs/eye-clinic"), tiny_settings)
        page.get_by_role("button", name="Resume").click()
        expect(page.get_by_text("Training eye-clinic")).to_be_visible()
    weights.unlink()


def shrink(job, tiny_settings):
    """Give a stopped job a tiny encoder and two methods. The page's own choice would train for a minute."""
    plan, settings = job.plan(), tiny_settings | {"methods": "instance-mean,gated", "epochs": 2}
    recipes = {name: recipe.changed(settings) for name, recipe in plan.recipes.items()}
    (job.folder / "job.json").write_text(plan.model_copy(update={"recipes": recipes}).model_dump_json())


def train_on_eyes(page, url):
    files, table = eye_clinic()
    visit(page, f"{url}/studies")
    open_tab(page, "New study")
    # The table is replaced by a corrected one, which the study must then hold.
    mistaken = table.replace("healthy", "diseased", 1).encode()
    give_files(page, ("eyes.zip", zipped(files | {"clinical.csv": mistaken})), ("draft.csv", mistaken))
    upload(page, "Spreadsheet", "eyes.csv", table.encode())
    expect(page.get_by_text("eyes.csv has 32 rows")).to_be_visible()
    settle(page)
    page.get_by_text("Second table").first.click()
    for name, value in {"early.csv": 99, "blood.csv": 6}.items():
        rows = (f"{patient},{value + patient % 4}" for patient in range(1221, 1233))
        upload(page, "Second table", name, "\n".join(["patient,hba1c", *rows]).encode())
        expect(page.get_by_text(f"{name} has 12 rows")).to_be_visible()
        settle(page)
    page.get_by_text("Data dictionary").first.click()
    upload(page, "Data dictionary", "labels.csv", DICTIONARY.encode())
    expect(page.get_by_text("It describes 2 columns")).to_be_visible()
    expect(page.get_by_role("textbox", name="Pattern of the file names")).to_have_value("{patient}_{eye}_*")
    settle(page)
    page.get_by_role("combobox", name="Encoders").press("Backspace")
    settle(page)
    choose(page, page.get_by_role("combobox", name="Encoders"), "ResNet-18")
    page.keyboard.press("Escape")
    press(page, "Check the cohort")
    expect(page.get_by_role("alert").filter(has_text="guessed from the number of images")).to_be_visible()
    expect(page.locator(".st-key-shortcut-0")).to_contain_text("2 images")
    pick(page, "Clinical variables", "Age at the scan (years)")
    enter(page, "Name of the study", "eye clinic")

    page.get_by_role("link", name="Cohort").click()
    expect(page.get_by_role("heading", name="Cohort", exact=True)).to_be_visible()
    page.get_by_role("link", name="Studies").click()
    open_tab(page, "New study")
    expect(page.get_by_role("textbox", name="Name of the study")).to_have_value("eye clinic")
    page.get_by_role("button", name="Train on 24 cases").click()


@pytest.fixture
def study(app_url, page, home, training):
    await_job(page, home / "jobs/eye-clinic")
    visit(page, f"{app_url}/studies")
    expect(page.get_by_text("eye-clinic is ready")).to_be_visible()
    return open_study("eye-clinic")


def test_eyes_named_in_their_files_and_a_dictionary_become_a_manuscript(app_url, page, study):
    bags = study.bags.set_index("bag")
    assert bags.loc[["1221-OD", "1221-OI", "1222-OD", "1222-OI"], "label"].tolist() == [1, 0, 0, 1]
    assert (len(bags), bags["label"].sum(), set(bags["hba1c"])) == (24, 8, set("6789"))
    assert "combined" in set(study.predictions["method"])
    press(page, "Open cases", within=card(page, "eye-clinic"))
    expect(page).to_have_url(re.compile("study=eye-clinic"))
    visit(page, f"{app_url}/?study=eye-clinic&case=1223-OD")
    play_clip(page)

    visit(page, f"{app_url}/report?study=eye-clinic")
    page.get_by_role("button", name="Make the report").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download the manuscript").click()
    assert download.value.suggested_filename.endswith("manuscript.docx")
    with ZipFile(download.value.path()) as document:
        text = re.sub("<[^>]+>", "", document.read("word/document.xml").decode())
    assert "24 cases of 12 patients" in text
    assert "Age at the scan (years)" in text
    assert "Glycated haemoglobin" in text
    assert "1221" not in text


def test_a_model_goes_to_a_recalibrated_case_at_another_hospital(
    page, study, colleague, colleagues_page, tmp_path, monkeypatch
):
    dialog = more(page, "eye-clinic", "Export")
    expect(dialog.get_by_text("It holds no patient's id")).to_be_visible()
    with page.expect_download() as download:
        dialog.get_by_role("button", name="Download").click()

    page = colleagues_page
    press(page, "Import a study")
    upload(page, "A zip that milcore exported", "model.zip", download.value.path().read_bytes())
    expect(page.get_by_role("dialog").get_by_text("Aggregate results")).to_be_visible()
    page.get_by_role("dialog").get_by_role("button", name="Import", exact=True).click()
    expect(card(page, "eye-clinic").get_by_text("Trained on 12 patients")).to_be_visible()

    press(page, "Validate", within=card(page, "eye-clinic"))
    table = write_cohort(tmp_path / "south", prefix="S").read_text().replace("North", "South")
    give_files(page, ("south.zip", in_a_zip(tmp_path / "south")), ("south.csv", table.encode()))
    press(page, "Check the cohort")
    enter(page, "Name of the hospital", "South ")
    enter(page, "Name of the validation", "first")
    press(page, "Validate on 36 cases")
    expect(card(page, "eye-clinic")).to_be_visible()
    open_tab(page, "Another hospital")
    upload(page, "Spreadsheet", "west.csv", table.replace("South", "West").encode())
    expect(page.get_by_text("west.csv has")).to_be_visible()
    press(page, "Check the cohort")
    expect(page.get_by_role("textbox", name="Name of the hospital")).to_have_value("West")
    expect(page.get_by_role("textbox", name="Name of the validation")).to_have_value("")
    open_tab(page, "All studies")
    await_job(page, colleague[1] / "jobs/first")
    expect(page.get_by_text("first is ready")).to_be_visible()
    press(page, "See the result")
    expect(page.get_by_role("row", name=re.compile(r"^Cases 24 36$"))).to_be_visible()
    expect(page.get_by_role("row", name="Outcome: diseased 33% of 24 33% of 36")).to_be_visible()
    expect(page.get_by_text(re.compile(r"of the images \(\d+ of 90\) are unlike"))).to_be_visible()
    press(page, "Recalibrate for South")
    press(page, "Score a new case with it")

    write_scans(tmp_path, "new.png")
    expect(page.get_by_role("heading", name="New case")).to_be_visible()
    page.locator('input[type="file"]').set_input_files(tmp_path / "new.png")
    monkeypatch.setenv("MILCORE_HOME", str(colleague[1]))
    raw = predict(study, tmp_path / "new.png").probabilities["instance-mean"]
    (mended,) = find_recalibration(open_study("eye-clinic"), "South").methods["instance-mean"].apply([raw])
    assert format_risk(mended, 0.5) != format_risk(raw, 0.5)
    expect(risk_of(page, "instance-mean")).to_have_text(format_risk(mended, 0.5))


def test_uploads_leave_no_memory_behind_and_each_deletion_takes_only_what_it_names(
    colleague, colleagues_page, tiny_study, tiny_cohort, tmp_path
):
    page, (app, home) = colleagues_page, colleague
    shutil.copytree(tiny_study.folder, home / "studies/received")
    open_tab(page, "New study")
    server, size = psutil.Process(app.process.pid), 80 * 2**20
    start = server.memory_info().rss
    for number in range(3):
        (file := tmp_path / f"large{number}.zip").write_bytes(
            zipped({"a.dcm": os.urandom(size), "b.dcm": b""})
        )
        page.locator('input[type="file"]').first.set_input_files(file)
        expect(page.get_by_text(f"2 files in large{number}")).to_be_visible()
        settle(page)
    assert server.memory_info().rss - start < min(size, 0.2 * start)

    open_tab(page, "All studies")
    dialog = more(page, "received", "Images")
    upload(page, "Zip of scans", "theirs.zip", in_a_zip(tiny_cohort.parent))
    expect(dialog.get_by_role("button", name="Use these scans")).to_be_enabled()
    press(page, "Use these scans")
    expect(dialog.get_by_text("Found 90 of 90 image files")).to_be_visible()
    page.keyboard.press("Escape")

    open_tab(page, "Storage")
    press(page, "Delete")
    expect(dialog).to_contain_text("Delete the scans theirs-")
    expect(dialog).to_contain_text("The study 'received' keeps its results")
    dialog.get_by_role("button", name="Delete these scans").dblclick()
    expect(page.get_by_text("Deleted theirs-")).to_be_visible()
    expect(dialog).to_have_count(0)
    assert not list(home.glob("scans/theirs-*"))
    assert len(list(home.glob("scans/large*"))) == 3

    open_tab(page, "All studies")
    more(page, "received", "Rename").get_by_role("textbox").fill("ours now")
    press(page, "Rename", within=dialog)
    press(page, "Cancel", within=more(page, "ours-now", "Delete"))
    expect(dialog).to_have_count(0)
    press(page, "Delete the study", within=more(page, "ours-now", "Delete"))
    expect(card(page, "ours-now")).to_have_count(0)
    assert not list(home.glob("studies/*ours*"))
    shutil.rmtree(home / "scans")
