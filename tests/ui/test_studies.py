import json
import shutil

import pandas as pd
import pytest
from streamlit.testing.v1 import AppTest

from milcore import doors, locations
from milcore.cases.outlining import pictures_of
from milcore.cases.review.outlines import save_outline
from milcore.cohort import archives, read_cohort
from milcore.imaging import Box
from milcore.imaging.outlines import Outline
from milcore.pipelines.jobs.job import Job
from milcore.study import ImageLibrary, open_study
from tests.cohort.files import published, speckle, workbook, write_scans, write_table
from tests.imaging.builders import video
from tests.tiny import write_cohort


@pytest.fixture
def install(tiny_study, tmp_path, monkeypatch):
    """Copies the tiny study, without its images, among the shipped studies of an empty installation."""
    monkeypatch.setenv("MILCORE_HOME", str(tmp_path / "home"))
    monkeypatch.setattr(locations, "shipped_studies", lambda: tmp_path / "shipped/to/here")
    return lambda name: shutil.copytree(tiny_study.folder, locations.shipped_studies() / name)


def open_page(tab="All studies"):
    page = AppTest.from_file(str(locations.bundle() / "pages/studies.py"), default_timeout=60)
    page.session_state["tab"] = tab
    page.run()
    assert not page.exception
    return page


def labelled(widgets, label):
    return next(widget for widget in widgets if widget.label.startswith(label))


def said(elements):
    return " ".join(element.value for element in elements).replace("\\", "")


def test_a_damaged_or_newer_study_leaves_the_others_usable(install):
    install("sound")
    (install("damaged") / "bags.csv").unlink()
    (install("newer") / "study.json").write_text(json.dumps({"format": 99}))
    page = open_page()
    assert "bags.csv is damaged" in said(page.error)
    assert "newer milcore" in said(page.error)
    assert [button.key for button in page.button if button.label == "Open cases"] == ["open-study-sound"]


def test_a_model_card_cannot_load_an_image(install):
    (install("received") / "README.md").write_text("Fine print ![](pixel.png)")
    page = open_page().menu_button("more-received").click("Model card").run()
    assert "Fine print" in said(page.markdown)
    assert "![" not in said(page.markdown)


def test_one_button_fetches_the_public_images(install, tiny_study, tmp_path, monkeypatch):
    install("breast-ultrasound")
    file = ImageLibrary(tiny_study).locate(tiny_study.images["path"][0])
    with published(tmp_path, {f"BrEaST/{file.name}": file.read_bytes()}) as archive:
        monkeypatch.setattr(archives, "BREAST_USG", archive)
        page = labelled(open_page().button, "Fetch the public BrEaST images").click().run()
    assert "Found 1 of" in said(page.success)
    assert "89 files: not there" in said(page.warning)
    assert ImageLibrary(open_study("breast-ultrasound")).frame(0) is not None


def test_a_case_without_images_fetches_them_in_one_click(install, tiny_study, tmp_path, monkeypatch):
    install("breast-ultrasound")
    page = AppTest.from_file(str(locations.bundle() / "pages/cases.py"), default_timeout=60)
    page.session_state["study"], page.query_params["case"] = "breast-ultrasound", "P000"
    file = ImageLibrary(tiny_study).locate("images/P000_0.png")
    with published(tmp_path, {f"BrEaST/{file.name}": file.read_bytes()}) as archive:
        monkeypatch.setattr(archives, "BREAST_USG", archive)
        labelled(page.run().button, "Fetch the public BrEaST images").click().run()
    assert not page.exception
    assert page.session_state["case-pixels"].present


def open_folder(folder):
    page = open_page("New study")
    page.segmented_control[0].set_value("Folder")
    return labelled(run(page).text_input, "Folder on").set_value(str(folder))


def run(widget_or_page):
    """AppTest sends no state for tabs, so the one that is open has to be said again."""
    page = getattr(widget_or_page, "root", widget_or_page)
    page.session_state["tab"] = "New study"
    page = page.run()
    assert not page.exception
    return page


def checked(page):
    return run(labelled(page.button, "Check the cohort").click())


@pytest.fixture
def jobs(monkeypatch):
    """Those that the page started, which are not run."""
    started = []
    monkeypatch.setattr(Job, "start", lambda job: started.append(job))
    return started


def train(page, name):
    page = run(labelled(page.text_input, "Name of the study").set_value(name))
    return run(labelled(page.button, "Train").click())


def test_a_folder_with_its_table_needs_no_further_choice(install, tiny_cohort):
    page = checked(run(open_folder(tiny_cohort.parent)))
    assert labelled(page.metric, "Patients").value == "36"
    assert not page.error
    assert not labelled(page.button, "Train on").disabled
    page = run(labelled(page.number_input, "Folds").set_value(20))
    assert "12 patients, too few for 20 folds" in said(page.error)


def test_masks_beside_the_scans_are_proposed_and_reach_the_job(install, tmp_path, jobs):
    table = write_cohort(tmp_path / "scans", patients=15, outlines="masks")
    pd.read_csv(table).drop(columns="region").to_csv(table, index=False)
    page = run(open_folder(table.parent))
    assert "36 of 36 files have an outline, from masks" in said(page.caption)
    train(checked(page), "outlined")
    assert read_cohort(jobs[0].table, jobs[0].plan().choices).images["region"][0] == "masks/P000_0.png"
    train(checked(run(labelled(run(page).selectbox, "Outlines").select("(none)"))), "whole")
    assert "region" not in read_cohort(jobs[1].table, jobs[1].plan().choices).images


def test_the_tick_for_drawn_outlines_and_the_choice_of_imported_ones_are_apart(
    install, tiny_cohort, tiny_study, jobs
):
    for frames in list(pictures_of(tiny_study).values())[::3]:
        save_outline(frames[0], Outline((Box(8, 6, 30, 28),), size=(64, 48)), replaces=None)
    page = checked(choose(run(open_folder(tiny_cohort.parent)), "selectbox", "Outlines", "(none)"))
    assert labelled(page.checkbox, "Use the outlines drawn on 30").value is True
    train(page, "drawn")
    assert planned(jobs[0])[0].regions.ne("").sum() == 30
    page = choose(checked(run(page)), "checkbox", "Use the outlines drawn", False)
    assert labelled(page.selectbox, "Outlines").value == "(none)"
    train(page, "whole")
    assert planned(jobs[1])[0].regions.eq("").all()


def test_several_encoders_become_one_job_whose_recipes_differ_in_nothing_else(install, tiny_cohort, jobs):
    page = checked(run(open_folder(tiny_cohort.parent)))
    encoders = labelled(page.multiselect, "Encoders")
    page = run(encoders.select(next(title for title in encoders.options if "ResNet-18" in title)))
    assert "optimistic" in said(page.caption)
    train(run(labelled(page.multiselect, "Existing scores").select("Age")), "trial")
    recipes = jobs[0].plan().recipes
    assert list(recipes) == ["trial-dinov2-small", "trial-resnet18-a1_in1k"]
    first, second = recipes.values()
    assert first.changed({"encoder": "resnet18.a1_in1k"}) == second
    assert (first.comparators, first.positive) == (("age",), "malignant")


def test_lower_is_worse_turns_a_score_round_and_keeps_a_typed_cut_off(install, tiny_cohort, jobs):
    page = checked(run(open_folder(tiny_cohort.parent)))
    page = run(labelled(page.multiselect, "Existing scores").select("Age"))
    page = run(labelled(page.multiselect, "Scores in which lower").select("Age"))
    train(page, "median")
    page = run(labelled(checked(run(page)).text_area, "Other settings").set_value("cutoffs.Age=50"))
    assert "50" in said(caption for caption in page.caption if "cut-off that was given" in said([caption]))
    train(page, "typed")
    assert jobs[0].plan().recipes["median"].cutoffs == {"age": "lower"}
    assert jobs[1].plan().recipes["typed"].cutoffs == {"Age": "<=50"}


def test_training_again_under_the_same_name_takes_the_files_as_they_are_now(install, tmp_path, jobs):
    write_scans(folder := tmp_path / "scans", *(f"P{n}/a.png" for n in range(12)))
    write_table(folder, "patient,label", *(f"P{n},{n % 2}" for n in range(12)))
    train(page := checked(run(open_folder(folder))), "trial")
    shutil.rmtree(jobs[0].folder)
    assert labelled(run(page).button, "Check the cohort")
    (folder / "P0/a.png").rename(folder / "P0/b.png")
    write_scans(folder, "P1/c.png")
    train(checked(run(page)), "trial")
    assert pd.read_csv(jobs[1].table)["image"].tolist()[:3] == ["P0/b.png", "P1/a.png", "P1/c.png"]


def choose(page, kind, label, value):
    return run(labelled(getattr(page, kind), label).set_value(value))


def planned(job):
    plan = job.plan()
    return read_cohort(job.table, plan.choices), *plan.recipes.values()


def test_a_hospitals_export_is_trained_on_without_what_is_faulty_or_filtered_out(install, tmp_path, jobs):
    folder = tmp_path / "scans"
    write_scans(folder, *(f"export/{n:03}/scan_{angle}deg.png" for n in range(1, 17) for angle in (30, 90)))
    for patient in ("001", "016"):
        (folder / f"export/{patient}/broken.png").write_bytes(b"cut short")
    # Excel has dropped the leading zeros.
    rows = [
        [n, "Jane Doe", ["Borderline", "Benign"][n % 2], "East" if n in (15, 16) else "North"]
        for n in range(1, 18)
    ]
    sheets = {"Patients": [["Ovarian study"], [], ["Patient ID", "Name", "Outcome", "Centre"], *rows]}
    (folder / "outcomes.xlsx").write_bytes(workbook(sheets))
    page = choose(run(open_folder(folder)), "multiselect", "Positive outcome", ["Benign"])
    assert "16 of 17 rows found 34 files, by patient folder" in said(page.caption)
    page = checked(page)
    assert "matches patient '17'" in said(page.error)
    assert "broken.png' cannot be read" in said(page.error)
    assert not any("Jane Doe" in frame.value.to_csv() for frame in page.dataframe)
    assert not any(field.label == "Frames per clip" for field in page.number_input)
    labelled(page.multiselect, "Leave out these patients").set_value(["14"])
    labelled(page.segmented_control, "Crop").set_value("Fixed box")
    page = choose(choose(page, "selectbox", "Only some cases", "Centre"), "multiselect", "Keep", ["North"])
    page = choose(page, "multiselect", "Positive outcome", [])
    assert "Choose which outcome counts as positive" in said(page.info)
    page = choose(page, "multiselect", "Positive outcome", ["Borderline"])
    assert labelled(page.button, "Train on 13 cases").disabled
    labelled(page.checkbox, "Go on in spite of the 2 errors").check()
    train(page, "from export")
    cohort, recipe = planned(jobs[0])
    assert cohort.label_names == ("benign", "Borderline")
    assert recipe.preprocessing.crop == (0.05, 0.1, 0.95, 1)
    assert cohort.bags["patient"].tolist() == [str(n) for n in range(1, 14)]
    assert cohort.images["angle"].tolist() == [30, 90] * 13


def test_clips_and_two_tables_are_read_by_pointing_at_a_names_parts(install, tmp_path, jobs):
    (folder := tmp_path / "scans").mkdir()
    patients, stages = [3, 7, 37, *range(40, 49)], ["mild", "severe", "none", "critical"] * 3
    clips = [f"patient_{patient}_{view}" for patient in patients for view in ("L1", "R1")]
    for number, name in enumerate(clips):
        (folder / f"{name}.mp4").write_bytes(video([speckle(10 * number + frame, 64) for frame in range(3)]))
    rows = (f"{patient},{stages[n]},{-99 if n == 1 else 88 + n}" for n, patient in enumerate(patients))
    write_table(folder, "patient_id,outcome,saturation", *rows)
    page = run(open_folder(folder))
    (folder / "grades.csv").write_text(
        "\n".join(["video,grade", *(f"{name},{n % 4}" for n, name in enumerate(clips))])
    )
    page = choose(run(page), "selectbox", "Spreadsheet", "cohort.csv")
    page = choose(page, "selectbox", "Second table", "grades.csv")
    assert labelled(page.text_input, "Pattern").value == "patient_{patient}_{view}"
    page = choose(page, "text_input", "Pattern", "patient_{patient}_L{view}")
    assert "12 of 24 files fit" in said(page.caption)
    next(box for box in page.selectbox if box.label == "L").set_value("Side")
    page = run(page)
    assert labelled(page.text_input, "Pattern").value == "patient_{patient}_{side}{view}"
    assert "'outcome' holds 4 outcomes" in said(page.caption)
    page = choose(page, "multiselect", "Positive outcome", ["severe", "critical"])
    labelled(page.text_input, "Call the positive").set_value("admitted")
    labelled(page.text_input, "Call the negative").set_value("sent home")
    page = checked(page)
    labelled(page.multiselect, "Leave out these files").set_value(["patient_40_R1.mp4"])
    labelled(page.multiselect, "Clinical variables").set_value(["Saturation"])
    labelled(page.number_input, "Frames per clip").set_value(2)
    train(page, "lungs")
    cohort, recipe = planned(jobs[0])
    assert (recipe.preprocessing.max_frames, recipe.covariates) == (2, ("saturation",))
    assert cohort.label_names == ("sent home", "admitted")
    assert cohort.bags["outcome"].tolist() == stages
    assert cohort.bags["saturation"][1] == ""
    assert cohort.images["path"].tolist() == [f"{name}.mp4" for name in clips if name != "patient_40_R1"]
    own = cohort.images[cohort.images["bag"] == "37"]
    assert own[["side", "view", "grade"]].values.tolist() == [["left", "1", "0"], ["right", "1", "1"]]


def test_the_classes_to_worry_about_are_asked_for_and_outlast_a_change_of_mind(install, tmp_path):
    kinds = ["dermoid", "endometrioma", "sarcoma", "carcinoma"]
    write_scans(tmp_path, *(f"{kind}.png" for kind in kinds))
    write_table(tmp_path, "Study code,Histology", *(f"{kind},{kind}" for kind in kinds))
    page = run(labelled(run(open_folder(tmp_path)).selectbox, "Tell apart").set_value("several classes"))
    assert "Choose some of the classes to worry about" in said(page.info)
    labelled(page.multiselect, "Classes to worry").set_value(["sarcoma"])
    page = run(labelled(page.multiselect, "Order,").unselect("carcinoma"))
    page = run(labelled(page.text_input, "carcinoma").set_value("sarcoma"))
    assert "dermoid (1) · endometrioma (1) · sarcoma (2). Left out: 0" in said(page.caption)
    assert labelled(page.multiselect, "Classes to worry").value == ["sarcoma"]


def test_an_outcome_with_a_column_for_each_eye_makes_two_cases(install, tmp_path):
    write_scans(
        folder := tmp_path / "scans", *(f"{n}_{eye}_o_1.jpg" for n in range(8) for eye in ("OD", "OI"))
    )
    write_table(folder, "patient,DME_OD,DME_OS", *(f"{n},{n % 2},0" for n in range(8)))
    page = checked(choose(run(open_folder(folder)), "selectbox", "Outcome", "DME"))
    assert [metric.value for metric in page.metric[:3]] == ["8", "16", "4"]


def test_messages_name_the_pages_own_fields_and_no_flag(install, tmp_path):
    doors.enter("app")
    write_scans(folder := tmp_path / "scans", *(f"P{n}.png" for n in range(12)))
    rows = [f"P{n},{n % 2},Malmö" for n in range(13)]
    (folder / "cohort.csv").write_bytes(
        "\n".join(["patient,label,town", *rows, "P1,0,Malmö"]).encode("cp1252")
    )
    page = checked(run(open_folder(folder)))
    findings = " ".join(frame.value.to_csv() for frame in page.dataframe)
    shown = f"{said([*page.error, *page.warning, *page.info, *page.caption])} {findings}"
    for field in ("Encoding", "Eye, side or visit", "The outcome is given for", "Pattern of the file names"):
        assert f"the field “{field}”" in shown
    assert "--" not in shown


def test_competing_outcomes_and_an_encoding_are_the_users_to_choose(install, tmp_path):
    write_scans(folder := tmp_path / "scans", *(f"P{n}.png" for n in range(12)))
    rows = [f"P{n},{n % 2},{n // 6},Łódź" for n in range(12)]
    (folder / "t.csv").write_bytes("\n".join(["patient,target,Label,centre", *rows]).encode("cp1250"))
    page = run(open_folder(folder))
    assert "could each be the outcome" in said(page.warning)
    assert labelled(page.selectbox, "Outcome").value is None
    page = run(labelled(page.selectbox, "Encoding").set_value("Central European"))
    assert set(page.dataframe[0].value["centre"]) == {"Łódź"}
    page = run(labelled(page.selectbox, "Outcome").set_value("target"))
    assert "12 of 12 rows found 12 files" in said(page.caption)


def test_a_shared_app_reads_nothing_outside_its_roots(install, tiny_cohort, tmp_path, monkeypatch):
    monkeypatch.setenv("MILCORE_TOKEN", "a-token-for-this-test")
    monkeypatch.setenv("MILCORE_ROOTS", str(tiny_cohort.parent))
    page = run(open_folder(tmp_path))
    assert "outside the folders that this shared app may read" in said(page.error)
    assert not page.dataframe
    page = run(labelled(page.text_input, "Folder on").set_value(str(tiny_cohort.parent)))
    for key, refusal in [("encoder", "by its name"), ("encoder_weights", "outside the folders")]:
        page = run(labelled(page.text_area, "Other settings").set_value(f"{key}={tmp_path}"))
        assert refusal in said(page.error)
