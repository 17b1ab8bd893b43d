"""Saving a new case, and opening it again."""

import io
import json
from dataclasses import replace
from datetime import date
from functools import partial
from zipfile import ZipFile

import numpy as np
import pydicom
import pytest
from PIL import Image

from milcore import predict
from milcore.cases.new import NewCase
from milcore.cases.new import zipped as saved_zip
from milcore.cases.worklist import Worklist
from milcore.errors import MilcoreError
from milcore.imaging import Preprocessing, Source
from milcore.pipelines.inference.case_files import CaseFiles
from milcore.pipelines.inference.new_case import read_case, score_case
from milcore.pipelines.inference.saved import MIXTURES, RECORD, REPORT
from milcore.pipelines.inference.scorer import Scorer
from milcore.stats.recalibration import Recalibration, fit_recalibration
from milcore.stats.sample import Sample
from milcore.study import Study
from milcore.study.recalibrations import SavedRecalibration, forget_recalibration, save_recalibration
from tests.imaging.builders import NAME, dicom, encoded, oct_scan, saved, speckle, ultrasound_region, zipped

REGION = ultrasound_region((8, 12, 59, 47))
CLIP = dicom(
    [speckle(48, 64, seed) for seed in range(2)],
    name="Nemo_L1.dcm",
    FrameTime=40,
    SequenceOfUltrasoundRegions=[REGION],
)
COLOUR = Source.from_bytes("Nemo_22.5deg.png", encoded(np.dstack([speckle(48, 64, s) for s in range(3)])))
JUNK = Source.from_bytes("Nemo.txt", b"a letter")


@pytest.fixture(scope="module")
def scorer(tiny_study):
    return Scorer(tiny_study)


def opened(scorer, *sources):
    return NewCase(scorer, score_case(scorer, read_case(scorer.study, sources)))


def files_of(new, shown=None):
    archive = ZipFile(
        io.BytesIO(saved_zip(new, shown or new.case, Worklist(new.case.study, "kfold", "instance-mean")))
    )
    return {name: archive.read(name) for name in archive.namelist()}


def radial():
    dataset = pydicom.dcmread(oct_scan([(0, 0, 10, 17), (5, 0, 5, 17)]).open())
    dataset.PixelData = np.array([speckle(16, 24, seed) for seed in range(2)]).tobytes()
    return saved(dataset)


def geometry(bag):
    return [[(frame.spacing_mm, frame.aspect) for frame in each.frames()] for each in bag.instances]


def messages(study, *sources):
    return [note.message for note in read_case(study, sources).notes]


def risks_of(case):
    return {method: case.risk(method).value for method in case.scores.methods}


@pytest.mark.parametrize("crop", ["auto", "none", (0.1, 0.2, 0.9, 1)])
def test_a_saved_case_opens_with_the_same_pixels_angles_and_risks(tiny_study, crop):
    study = Study(tiny_study.folder)
    recipe = study.manifest.recipe.model_copy(update={"preprocessing": Preprocessing(size=64, crop=crop)})
    study.manifest = study.manifest.model_copy(update={"recipe": recipe})
    scorer = Scorer(study)
    first = opened(scorer, CLIP, COLOUR, radial())
    files = files_of(first)
    again, record = opened(scorer, zipped(files)), json.loads(files[RECORD])
    before, after = first.scored.bag, again.scored.bag
    assert [each.digest for each in after.instances] == [each.digest for each in before.instances]
    np.testing.assert_array_equal(after.angles, before.angles)
    assert np.isfinite(after.angles).sum() == 3
    assert geometry(after) == geometry(before) and geometry(after)[-1][0][1] == pytest.approx(1 / 3)
    assert (again.case.labels, list(again.case.clips)) == ({0: "L1"}, [0])
    assert after.instances[0].scan.frame_rate == 25
    assert risks_of(again.case) == risks_of(first.case) == record["risks"]
    assert after.notes == ()
    assert [text.replace("export.zip!", "") for text in again.case.warnings] == record["warnings"]


def test_a_saved_case_holds_no_name_header_or_banner(scorer):
    new = opened(scorer, CLIP, COLOUR, JUNK)
    assert any("Nemo" in warning for warning in (*new.case.warnings, *new.case.notes))
    files = files_of(new)
    assert list(files) == ["image-1_L1.tif", "image-2_22.5deg.png", RECORD, REPORT]
    assert not any(NAME[:4].encode() in data for data in files.values())
    picture = Image.open(io.BytesIO(files["image-1_L1.tif"]))
    expected = np.zeros((48, 64), np.uint8)
    expected[12:48, 8:60] = speckle(48, 64)[12:48, 8:60]
    np.testing.assert_array_equal(picture, expected)
    assert Image.open(io.BytesIO(files["image-2_22.5deg.png"])).info == {}


def test_what_is_saved_follows_the_ticks_and_the_recalibration(scorer):
    mend = fit_recalibration(Sample.of([0, 1, 1, 1] * 5, [0.2, 0.1, 0.3, 0.2] * 5), "intercept")
    recalibration = SavedRecalibration(
        "", "intercept", 20, 15, date(2026, 1, 1), {"gated": mend}, "build", "a test"
    )
    new = opened(scorer, COLOUR, CLIP)
    record = json.loads(files_of(new, replace(new.case, recalibration=recalibration).without([0]))[RECORD])
    smaller = replace(opened(scorer, CLIP).case, recalibration=recalibration)
    assert record["risks"] == pytest.approx(risks_of(smaller), abs=1e-5)
    assert (len(record["images"]), record["recalibration"]) == (1, recalibration.description)


def test_a_saved_case_opens_with_the_recalibration_that_it_was_saved_with(scorer, tmp_path, request):
    study, new = scorer.study, opened(scorer, COLOUR)
    for centre, shift in (("", 1.0), ("Leuven", -1.0)):
        maps = {"instance-mean": Recalibration("intercept", shift)}
        fit = SavedRecalibration(
            centre, "intercept", 20, 9, date.today(), maps, study.manifest.build, "a test"
        )
        save_recalibration(study, fit)
        request.addfinalizer(partial(forget_recalibration, study, fit))
    for recalibration in (fit, None):
        shown = replace(new.case, recalibration=recalibration)
        (tmp_path / "case.zip").write_bytes(saved_zip(new, shown, None))
        assert predict(study, tmp_path / "case.zip").probabilities == pytest.approx(risks_of(shown), abs=1e-5)


def test_saving_does_not_hide_that_patients_may_be_mixed(scorer):
    mixed = files_of(opened(scorer, CLIP, dicom([speckle(48, 64, 5)], PatientID="008")))
    assert messages(scorer.study, zipped(mixed)) == [MIXTURES["several-patients"]]
    eyes = [
        Source.from_bytes(f"{eye}.png", encoded(speckle(48, 64, n))) for n, eye in enumerate(["OD", "OS"])
    ]
    assert messages(scorer.study, zipped(files_of(opened(scorer, *eyes)))) == [MIXTURES["both-eyes"]]
    two = [zipped(files_of(opened(scorer, source))) for source in (CLIP, COLOUR)]
    assert "2 saved cases" in messages(scorer.study, *two)[0]


@pytest.mark.parametrize("record", [b"", b"\xff[", b'{"format": 3}', b'{"format": 1}', b"[]"])
def test_an_unreadable_record_is_named_and_the_images_are_kept(scorer, record):
    images = read_case(scorer.study, [zipped({RECORD: record, "image-1.png": COLOUR.data})])
    assert len(images) == 1
    assert f"{RECORD} was left out. It is damaged, or from a newer milcore" in images.notes[0].message


@pytest.mark.parametrize("region", [[0, 0, 0, 0], [-5, 0, 9, 9], [70, 0, 90, 9]])
def test_a_region_that_is_not_in_its_image_is_ignored(scorer, region):
    files = files_of(opened(scorer, COLOUR))
    record = json.loads(files[RECORD])
    record["images"][0]["frames"][0]["region"] = region
    assert (
        read_case(scorer.study, [zipped(files | {RECORD: json.dumps(record)})])
        .instances[0]
        .frames()[0]
        .region
        is None
    )


def test_an_image_that_saving_makes_blank_counts_as_it_did(tiny_study):
    study = Study(tiny_study.folder)
    recipe = study.manifest.recipe.changed({"preprocessing.crop": (0, 0.5, 1, 1)})
    study.manifest = study.manifest.model_copy(update={"recipe": recipe})
    scorer, banner_only = Scorer(study), speckle(48, 64, 1)
    banner_only[24:] = 0
    new = opened(scorer, COLOUR, Source.from_bytes("banner.png", encoded(banner_only)))
    archive = zipped(files_of(new))
    assert new.case.size == 2
    for sources in ([archive], [COLOUR, archive]):
        assert risks_of(opened(scorer, *sources).case) == pytest.approx(risks_of(new.case), abs=1e-5)


def test_a_saved_case_is_told_apart_under_other_weights(scorer):
    new = opened(scorer, COLOUR)
    archive = zipped(files_of(new, replace(new.case, method="gated", columns={"age": "57"})))
    assert messages(scorer.study, archive) == []
    other = Study(scorer.study.folder, "other")
    other.manifest = other.manifest.model_copy(update={"build": "0123"})
    (warning,) = messages(other, archive)
    assert warning.startswith("Saved from the study 'tiny', where MIL+GA gave") and "another study" in warning
    twice = CaseFiles.of([archive, replace(archive, name="copy.zip")])
    assert (len(twice.records), twice.values) == (1, {"age": "57"})
    assert len(read_case(scorer.study, [archive, replace(archive, name="copy.zip")])) == 1
    assert (
        twice.without(twice.names[0]).records
        and not twice.without(twice.names[0]).without(twice.names[1]).records
    )


def test_files_without_an_image_are_listed_by_reason(tiny_study):
    names = [*(f"{number}.txt" for number in range(5)), "scan.png"]
    with pytest.raises(MilcoreError) as error:
        read_case(tiny_study, [Source.from_bytes(name, b"no scan") for name in names])
    _, texts, picture = str(error.value).splitlines()
    assert texts.startswith("- 0.txt, 1.txt, 2.txt and 2 more were left out. Not an image")
    assert picture.startswith("- scan.png was left out. The file is not what its name says")
