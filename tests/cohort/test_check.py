import json
from collections import namedtuple

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps

import milcore
from milcore.cohort import read_cohort
from tests.cohort.files import speckle, write_dicom, write_scans, write_table
from tests.imaging.builders import dicom
from tests.running import milcore_command
from tests.tiny import write_cohort

Result = namedtuple("Result", "exit_code stdout stderr")


@pytest.fixture
def run(capsys):
    return lambda *arguments: Result(*milcore_command(capsys, "check", *arguments))


def messages(document, kind):
    return [problem["message"] for problem in document["problems"] if problem["kind"] == kind]


@pytest.fixture
def sound_rows(tmp_path):
    write_scans(tmp_path, *(f"P{n}.png" for n in range(20)))
    return ["patient,center,label,image", *(f"P{n},X,{n % 2},P{n}.png" for n in range(20))]


def test_a_sound_cohort_has_no_problems(run, tmp_path, sound_rows):
    result = run(write_table(tmp_path, *sound_rows), "--folds", 2)
    assert result.exit_code == 0
    assert "20 patients, 20 bags (10 positive), 20 images" in result.stdout
    assert "No problems found." in result.stdout


def test_saving_a_simulated_cohort_away_from_its_mark_is_a_warning(run, tmp_path, sound_rows):
    table = write_table(tmp_path, *sound_rows[:3])
    (tmp_path / "simulation.json").write_text('{"kind": "ovarian"}')
    assert "will not be marked" in run(table, "--save", tmp_path / "elsewhere/clean.csv").stderr
    assert "will not be marked" not in run(table, "--save", tmp_path / "clean.csv").stderr


def test_few_events_are_a_warning_not_an_error(run, tmp_path, sound_rows):
    result = run(write_table(tmp_path, *sound_rows[:-1]))
    assert result.exit_code == 0
    assert "warning: The cohort has only 9 positive patients" in result.stdout


def test_every_fault_is_listed_at_once_and_the_rest_can_be_saved(run, tmp_path, sound_rows):
    write_scans(tmp_path, "a.png", "b.png", "spare.png")
    (tmp_path / "more.zip").touch()
    (tmp_path / "cut.png").write_bytes((tmp_path / "a.png").read_bytes()[:200])
    Image.open(tmp_path / "P4.png").save(tmp_path / "copy.jpg", quality=90)
    Image.new("L", (32, 32)).save(tmp_path / "blank.png")
    faulty = ["P0,X,1,a.png", "P1,Y,1,b.png", "P2,X,0,gone.png", "Q,X,0,cut.png", "R,X,0,copy.jpg"]
    table = write_table(tmp_path, *sound_rows, *faulty, "P3,X,1,blank.png")

    result = run(table, "--json", "--folds", 10)
    document = json.loads(result.stdout)
    assert result.exit_code == 1
    assert {problem["kind"] for problem in document["problems"]} == {
        *("conflicting-labels", "patient-in-two-centres", "missing-file", "unreadable-file", "empty-bag"),
        *("duplicate-image", "blank-image", "too-few-events"),
    }
    assert "'P4' and 'R' share 1 image" in messages(document, "duplicate-image")[0]
    left_out = {file["path"]: file["reason"] for file in document["left_out"]}
    assert set(left_out) == {
        "P0.png",
        "a.png",
        "P1.png",
        "b.png",
        "cut.png",
        "spare.png",
        "more.zip",
        "blank.png",
        "copy.jpg",
    }
    assert "unpack it first" in left_out["more.zip"]
    assert "damaged" in left_out["cut.png"]

    run(table, "--leave-out", "R", "--save", tmp_path / "clean.csv")
    assert read_cohort(tmp_path / "clean.csv").bags["bag"].tolist() == [f"P{n}" for n in range(2, 20)]


def test_dicom_ids_that_disagree_with_the_table_are_reported_but_not_shown(run, tmp_path):
    for name, patient_id in {"A/1": "MRN111", "A/2": "MRN222", "B/1": "MRN222"}.items():
        write_dicom(tmp_path / name, patient_id)
    result = run(write_table(tmp_path, "patient,label", "A,0", "B,1"), "--json")
    document = json.loads(result.stdout)
    assert "'A' carry 2 different" in messages(document, "mixed-patients")[0]
    assert "'A' and 'B'" in messages(document, "shared-dicom-id")[0]
    assert "MRN" not in result.stdout


def test_blank_frames_are_counted_and_are_nobodys_duplicates(run, tmp_path):
    black = np.zeros((32, 32), np.uint8)
    for n in range(3):
        frames = np.stack([black, speckle(2 * n), speckle(2 * n + 1)])
        (tmp_path / f"P{n}.dcm").write_bytes(dicom(frames, FrameTime=40).data)
        Image.fromarray(black).save(tmp_path / f"P{n}_still.png")
    document = json.loads(
        run(write_table(tmp_path, "patient,label", "P0,0", "P1,1", "P2,1"), "--json").stdout
    )
    assert "3 blank frames in 3 files" in messages(document, "blank-frames")[0]
    assert len(messages(document, "blank-image")) == document["exclusions"][0]["files"] == 3
    assert not messages(document, "duplicate-image")


def test_a_format_that_cannot_be_read_is_a_warning_that_names_it(run, tmp_path):
    write_scans(tmp_path, "A/1.png")
    (tmp_path / "A/volume.E2E").write_bytes(b"CMDb" + bytes(500))
    (tmp_path / "B.nii.gz").write_bytes(bytes(500))
    document = json.loads(run(write_table(tmp_path, "patient,label", "A,0", "B,1"), "--json").stdout)
    named = [each for each in document["problems"] if each["kind"] == "unread-format"]
    assert [each["severity"] for each in named] == ["warning"] * 2
    assert "Heidelberg E2E" in named[0]["message"]
    assert "'B.nii.gz'. This is in NIfTI format" in named[1]["message"]
    assert not messages(document, "unreadable-file")
    assert all("cannot read" in file["reason"] for file in document["left_out"])


@pytest.mark.slow
def test_a_bag_of_both_eyes_is_a_warning_until_one_is_left_out(run, tmp_path):
    for name, modality in (("A/R", "OP"), ("A/L", "OP"), ("B/R", "US"), ("B/L", "US")):
        write_dicom(tmp_path / f"{name}1", name[0], Modality=modality, ImageLaterality=name[-1])
    table = write_table(tmp_path, "patient,label", "A,1", "B,0")
    (both,) = messages(json.loads(run(table, "--json").stdout), "both-eyes")
    assert "'A' holds both eyes under one outcome: 'A/L1' is of the left" in both
    assert "both eyes" not in run(table, "--leave-out-file", "A/L1").stdout
    swapped = write_table(tmp_path, "patient,eye,label,image", "A,OD,1,A/L1")
    assert "the table says right, but the DICOM header of 'A/L1' says left" in run(swapped).stdout


def test_training_and_validating_take_the_options_of_check(capsys, tmp_path, tiny_settings):
    grades = ["2", "3", "4a", "5"]

    def cohort(folder, patients):
        write_scans(folder, *(f"patient_{n}_{view}.png" for n in patients for view in ("L1", "R1")))
        (folder / "clips.csv").write_text(
            "video,grade\n" + "".join(f"patient_{n}_L1,{n % 4}\n" for n in patients)
        )
        return write_table(folder, "Nr,birads", *(f"{n},{grades[n % 4]}" for n in patients))

    options = ["--patient", "Nr", "--label", "birads", "--positive", "4a,5", "--negative", "2,3"]
    options += [
        "--pattern",
        "patient_{patient}_{view}",
        "--join",
        tmp_path / "a/clips.csv",
        "--leave-out",
        "12",
    ]
    options += ["--positive-name", "suspicious", "--out", tmp_path / "study"]
    settings = tiny_settings | {"methods": "instance-mean"}
    code, _, err = milcore_command(
        capsys, "train", cohort(tmp_path / "a", range(13)), *options, settings=settings
    )
    assert code == 0, err
    assert "patient 'Nr'; outcome 'birads'" in err
    study = milcore.open_study(tmp_path / "study")
    assert study.manifest.label_names == ("negative", "suspicious")
    assert study.bags["birads"].tolist() == grades * 3
    assert study.images[["view", "grade"]].values.tolist()[2:4] == [["L1", "1"], ["R1", ""]]
    elsewhere = cohort(tmp_path / "b", range(20, 23))
    result = milcore.validate(
        study, elsewhere, tmp_path / "external", choices={"patient": "Nr", "label": "birads"}
    )
    assert result.bags["label"].tolist() == [0, 0, 1]


@pytest.mark.slow
def test_bus_uclm_imports_as_it_is_and_its_one_duplicate_patient_is_found(run, shared, tmp_path):
    table = shared / "data/breast-ultrasound/bus-uclm/INFO.csv"
    result = run(table, "--patient", "@name", "--any-positive", "--json", "--save", tmp_path / "clean.csv")
    document = json.loads(result.stdout)
    assert [document[key] for key in ("patients", "images", "positive_bags")] == [38, 683, 17]
    (duplicate,) = messages(document, "duplicate-image")
    assert "'CHCO' and 'CHVI' share 4 images" in duplicate
    saved = read_cohort(tmp_path / "clean.csv").bags
    assert (len(saved), saved["label"].sum(), "CHCO" in set(saved["patient"])) == (37, 16, False)


def painted(colour=255):
    mask = Image.new("RGB", (96, 64))
    ImageDraw.Draw(mask).ellipse((30, 15, 60, 40), colour)
    return mask


SPOILERS = {
    "a copy": (lambda own: own, "Patients 'P000' and 'P001' share 1 image"),
    "a mirrored copy": (ImageOps.mirror, "Patients 'P000' and 'P001' share 1 image"),
    "a mask": (lambda _: painted(), "1 mask in the place of scans: 'images/P001_1.png'"),
}


@pytest.mark.parametrize("spoiler", SPOILERS)
def test_what_check_calls_an_error_stops_every_door_and_the_saved_table_passes(
    run, tmp_path, tiny_study, tiny_settings, spoiler
):
    table, out = write_cohort(tmp_path, patients=12, seed=3), tmp_path / "out"
    spoil, words = SPOILERS[spoiler]
    spoil(Image.open(tmp_path / "images/P000_0.png")).save(tmp_path / "images/P001_1.png")
    checked = run(table, "--folds", 2, "--json", "--save", tmp_path / "clean.csv")
    [error] = [p["message"] for p in json.loads(checked.stdout)["problems"] if p["severity"] == "error"]
    assert checked.exit_code == 1
    assert words in error

    settings = tiny_settings | {"methods": "instance-mean", "validation": "kfold", "folds": 2}
    for door in (
        lambda: milcore.train(table, out, settings=settings),
        lambda: milcore.sweep(table, out, settings=settings, grid={"seed": [0]}),
        lambda: milcore.validate(tiny_study, table, out),
    ):
        with pytest.raises(milcore.MilcoreError) as refusal:
            door()
        assert str(refusal.value).startswith(error)
        assert not list(out.rglob("study.json"))
    validation = milcore.validate(tiny_study, tmp_path / "clean.csv", tmp_path / "validation")
    assert len(validation.images) == 29


def test_a_title_screen_costs_the_saved_table_its_files_and_no_patient(run, tmp_path, sound_rows):
    for number in range(3):
        Image.fromarray(speckle(1)).save(tmp_path / f"title{number}.png")
    table = write_table(tmp_path, *sound_rows, *(f"P{n},X,{n % 2},title{n}.png" for n in range(3)))
    assert "title screen" in run(table, "--save", tmp_path / "clean.csv").stdout
    assert read_cohort(tmp_path / "clean.csv").images["path"].tolist() == [f"P{n}.png" for n in range(20)]
