import os
import re
import shutil
from functools import partial

import psutil
import pytest
from playwright.sync_api import expect

from milcore import open_study, predict
from milcore.analysis.percent import format_risk
from milcore.study.recalibrations import find_recalibration
from tests.browser.driving import PATIENCE_MS, running_app, settle, visit
from tests.browser.studies import card, enter, give_files, more, open_tab, pick, press, train_quickly, upload
from tests.browser.viewing import play_clip, risk_of
from tests.cohort.files import speckle, workbook, write_scans, zipped
from tests.imaging.builders import video
from tests.tiny import write_cohort

pytestmark = pytest.mark.browser

PATIENTS = [3, 7, 37, *range(40, 49)]
CLIPS = [f"patient_{patient}_{view}" for patient in PATIENTS for view in ("L1", "R1")]
STAGES = ["mild", "severe", "none", "critical"]


@pytest.fixture(scope="module")
def colleague(tmp_path_factory):
    """Another hospital's app, shared, so that it reads no folder of its server. Gives it and its home."""
    home = tmp_path_factory.mktemp("colleague")
    with running_app(home, env={"MILCORE_TOKEN": "a-token-for-this-test"}) as app:
        yield app, home


@pytest.fixture
def colleagues_page(colleague, new_page):
    page = new_page(extra_http_headers={"Authorization": "Bearer a-token-for-this-test"})
    visit(page, f"{colleague[0].url}/studies")
    return page


def in_a_zip(folder):
    return zipped({file.relative_to(folder).as_posix(): file.read_bytes() for file in folder.rglob("*.png")})


def hospital_export(folder):
    """A zip with a folder for each patient, and a workbook in which Excel has dropped the leading zeros."""
    write_scans(folder, *(f"export/{n:03}/scan_{angle}deg.png" for n in range(1, 17) for angle in (30, 90)))
    (folder / "export/001/broken.png").write_bytes(b"cut short")
    rows = [
        [n, "Jane Doe", ["Borderline", "Benign"][n % 2], "East" if n in (15, 16) else "North"]
        for n in range(1, 18)
    ]
    table = workbook(
        {"Patients": [["Ovarian study"], [], ["Patient ID", "Name", "Outcome", "Centre"], *rows]}
    )
    return ("export.zip", in_a_zip(folder)), ("outcomes.xlsx", table)


def train_on_one_centre(page, url, tiny_settings, folder):
    """With the positive outcome wrong at first, and a visit to another page before training."""
    visit(page, f"{url}/studies")
    open_tab(page, "New study")
    give_files(page, *hospital_export(folder))
    pick(page, "Positive outcome", "Benign")
    expect(page.get_by_text("16 of 17 rows found 33 files, by patient folder")).to_be_visible()
    train_quickly(page, tiny_settings)
    press(page, "Check the cohort")
    expect(page.get_by_role("alert").filter(has_text="matches patient '17'")).to_be_visible()
    expect(page.get_by_role("alert").filter(has_text="broken.png' cannot be read")).to_be_visible()
    assert "Jane Doe" not in page.content()
    pick(page, "Leave out these patients", "14")
    pick(page, "Only some cases", "Centre")
    pick(page, "Keep", "North")
    page.get_by_text("Fixed box").click()
    settle(page)
    enter(page, "Name of the study", "from export")

    page.get_by_role("combobox", name="Positive outcome").press("Backspace")
    expect(page.get_by_text("Choose which outcome counts as positive")).to_be_visible()
    pick(page, "Positive outcome", "Borderline")
    page.get_by_role("link", name="Cohort").click()
    expect(page.get_by_role("heading", name="Cohort", exact=True)).to_be_visible()
    page.get_by_role("link", name="Studies").click()
    open_tab(page, "New study")
    expect(page.get_by_role("textbox", name="Name of the study")).to_have_value("from export")
    expect(page.get_by_text("known for 26 of 26 files")).to_be_visible()
    expect(page.get_by_role("button", name="Train on 13 cases")).to_be_disabled()
    page.get_by_text("Go on in spite of the 2 errors").click()
    page.get_by_role("button", name="Train on 13 cases").click()
    page.get_by_role("button", name="Cancel").click()
    page.get_by_role("button", name="Resume").click()
    expect(page.get_by_text("Training from-export")).to_be_visible()


def train_on_clips_and_two_tables(page, url, tiny_settings):
    clips = {
        f"{name}.mp4": video([speckle(100 * number + frame // 5, 64) for frame in range(50)])
        for number, name in enumerate(CLIPS)
    }
    rows = [
        f"{patient},{STAGES[n % 4]},{50 + 3 * n},{-99 if n == 1 else 88 + n}"
        for n, patient in enumerate(PATIENTS)
    ]
    table = "\n".join(["patient_id,outcome,age,saturation", *rows])
    grades = "\n".join(["video,grade", *(f"{name},{number % 4}" for number, name in enumerate(CLIPS))])

    visit(page, f"{url}/studies")
    open_tab(page, "New study")
    # Each table is replaced by a corrected one, which the study must then hold.
    mistaken = table.replace("mild", "severe").encode()
    give_files(page, ("clips.zip", zipped(clips | {"clinical.csv": mistaken})), ("draft.csv", mistaken))
    upload(page, "Spreadsheet", "patients.csv", table.encode())
    expect(page.get_by_text("patients.csv has 12 rows")).to_be_visible()
    settle(page)
    page.get_by_text("Second table").first.click()
    for name, text in {"early.csv": grades.replace(",1", ",9"), "grades.csv": grades}.items():
        upload(page, "Second table", name, text.encode())
        expect(page.get_by_text(f"{name} has 24 rows")).to_be_visible()
        settle(page)
    pattern = "Pattern of the file names"
    expect(page.get_by_role("textbox", name=pattern)).to_have_value("patient_{patient}_{view}")
    enter(page, pattern, "patient_{patient}_L{view}")
    expect(page.get_by_text("12 of 24 files fit")).to_be_visible()
    enter(page, pattern, "patient_{patient}_{view}")
    expect(page.get_by_text("24 of 24 files fit")).to_be_visible()
    expect(page.get_by_text("'outcome' holds 4 outcomes")).to_be_visible()
    pick(page, "Positive outcome", "severe")
    pick(page, "Positive outcome", "critical")
    enter(page, "Call the positive outcome", "admitted")
    enter(page, "Call the negative outcome", "sent home")
    train_quickly(page, tiny_settings)
    press(page, "Check the cohort")
    pick(page, "Leave out these files", "patient_40_R1.mp4")
    pick(page, "Clinical variables", "Saturation")
    expect(page.get_by_role("row", name=re.compile("Saturation Number: .* 1 of 12"))).to_be_visible()
    enter(page, "Name of the study", "lungs")
    press(page, "Train on 12 cases")
    expect(page.get_by_text("Training lungs")).to_be_visible()


@pytest.fixture(scope="module")
def training(app_url, browser, tmp_path_factory, tiny_settings):
    """Starts both studies and closes their browsers, so that each trains while other steps are taken."""
    north = partial(train_on_one_centre, folder=tmp_path_factory.mktemp("north"))
    for start in (north, train_on_clips_and_two_tables):
        with browser.new_context(viewport={"width": 1366, "height": 800}) as context:
            context.set_default_timeout(PATIENCE_MS)
            start(context.new_page(), app_url, tiny_settings)


def test_a_model_goes_from_one_hospitals_export_to_a_recalibrated_case_at_another(
    app_url, page, training, colleague, colleagues_page, tmp_path, monkeypatch
):
    visit(page, f"{app_url}/studies")
    expect(page.get_by_text("from-export is ready")).to_be_visible()
    study = open_study("from-export")
    assert study.manifest.label_names == ("benign", "Borderline")
    assert study.manifest.recipe.encoder == "test_vit"
    assert study.manifest.recipe.preprocessing.crop == (0.05, 0.1, 0.95, 1)
    assert study.bags["patient"].tolist() == [str(n) for n in range(1, 14)]
    assert study.images["angle"].tolist() == [30, 90] * 13

    dialog = more(page, "from-export", "Export")
    expect(dialog.get_by_text("It holds no patient's id")).to_be_visible()
    with page.expect_download() as download:
        dialog.get_by_role("button", name="Download").click()

    page = colleagues_page
    press(page, "Import a study")
    upload(page, "A zip that milcore exported", "model.zip", download.value.path().read_bytes())
    expect(page.get_by_role("dialog").get_by_text("Aggregate results")).to_be_visible()
    page.get_by_role("dialog").get_by_role("button", name="Import", exact=True).click()
    expect(card(page, "from-export").get_by_text("Trained on 13 patients")).to_be_visible()

    press(page, "Validate", within=card(page, "from-export"))
    table = write_cohort(tmp_path / "south", prefix="S").read_text().replace("North", "South")
    give_files(page, ("south.zip", in_a_zip(tmp_path / "south")), ("south.csv", table.encode()))
    press(page, "Check the cohort")
    enter(page, "Name of the hospital", "South ")
    enter(page, "Name of the validation", "first")
    press(page, "Validate on 36 cases")
    expect(card(page, "from-export")).to_be_visible()
    open_tab(page, "Another hospital")
    upload(page, "Spreadsheet", "west.csv", table.replace("South", "West").encode())
    expect(page.get_by_text("west.csv has")).to_be_visible()
    press(page, "Check the cohort")
    expect(page.get_by_role("textbox", name="Name of the hospital")).to_have_value("West")
    expect(page.get_by_role("textbox", name="Name of the validation")).to_have_value("")
    open_tab(page, "All studies")
    expect(page.get_by_text("first is ready")).to_be_visible()
    press(page, "See the result")
    expect(page.get_by_role("row", name=re.compile(r"^Cases 13 36$"))).to_be_visible()
    expect(page.get_by_role("row", name="Outcome: Borderline 46% of 13 33% of 36")).to_be_visible()
    expect(page.get_by_text(re.compile(r"of the images \(\d+ of 90\) are unlike"))).to_be_visible()
    press(page, "Recalibrate for South")
    press(page, "Score a new case with it")

    write_scans(tmp_path, "new.png")
    expect(page.get_by_role("heading", name="New case")).to_be_visible()
    page.locator('input[type="file"]').set_input_files(tmp_path / "new.png")
    monkeypatch.setenv("MILCORE_HOME", str(colleague[1]))
    raw = predict(study, tmp_path / "new.png").probabilities["instance-mean"]
    (mended,) = find_recalibration(open_study("from-export"), "South").apply("instance-mean", [raw])
    assert format_risk(mended, 0.5) != format_risk(raw, 0.5)
    expect(risk_of(page, "instance-mean")).to_have_text(format_risk(mended, 0.5))


def test_clips_and_two_tables_become_a_study_whose_top_clip_plays(app_url, page, training):
    visit(page, f"{app_url}/studies")
    expect(page.get_by_text("lungs is ready")).to_be_visible()

    study = open_study("lungs")
    assert study.manifest.label_names == ("sent home", "admitted")
    assert "combined" in set(study.predictions["method"])
    assert study.bags["outcome"].tolist() == STAGES * 3
    assert study.bags["saturation"][1] == ""
    assert study.images["path"].tolist() == [f"{name}.mp4" for name in CLIPS if name != "patient_40_R1"]
    assert study.images[study.images["bag"] == "37"][["view", "grade"]].values.tolist() == [
        ["L1", "0"],
        ["R1", "1"],
    ]
    press(page, "Open cases", within=card(page, "lungs"))
    expect(page).to_have_url(re.compile("study=lungs"))
    play_clip(page)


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
