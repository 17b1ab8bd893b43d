"""The files of an open case, and what is kept beside them."""

import weakref

import pytest

from milcore.imaging import Source
from milcore.pipelines.inference.case_files import CaseFiles
from milcore.ui.case.upload import Upload
from tests.imaging.builders import dicom, encoded, speckle, zipped


def picture(name, seed):
    return Source.from_bytes(name, encoded(speckle(48, 64, seed)))


def test_a_file_is_added_once_and_a_name_stands_for_one_file():
    files = CaseFiles().adding([picture("IM1", 1), zipped({"a.png": b"x", "b.png": b"y"})])
    files = files.adding([picture("IM1", 1), picture("IM1", 2), picture("IM1", 2)])
    assert files.names == ["IM1", "export.zip!a.png", "export.zip!b.png", "2/IM1"]
    assert files.without("export.zip!a.png").without("IM1").names == ["export.zip!b.png", "2/IM1"]


def test_ticks_stay_with_their_images_as_files_come_and_go(tiny_study):
    def unticked():
        new, pixels = upload.scored(tiny_study)
        return [new.case.image_names[image] for image in pixels.left_out]

    upload = Upload()
    upload.add([picture("a.png", 1), picture("b.png", 2), picture("c.png", 3)])
    upload.scored(tiny_study)[1].leave_out([1])
    upload.add([picture("copy.png", 3), picture("d.png", 4)])
    assert unticked() == ["b.png"]
    assert upload.scored(tiny_study)[0].case.notes == (
        "copy.png is the same picture as c.png, and counts once.",
    )
    upload.remove("a.png")
    assert unticked() == ["b.png"]
    upload.remove("b.png")
    upload.add([picture("b.png", 5)])
    assert unticked() == []


def test_a_warning_goes_with_its_unticked_image(tiny_study):
    upload = Upload()
    upload.add([dicom([speckle(48, 64, n)], name=f"{n}.dcm", PatientID=str(n // 2)) for n in range(3)])
    new, _ = upload.scored(tiny_study)
    for left_out, warned in (([], True), ([0], True), ([2], False)):
        assert any("2 different patients" in text for text in new.without(left_out).warnings) == warned
    upload.remove("2.dcm")
    alone = upload.scored(tiny_study)[0].case
    for method in tiny_study.methods:
        assert new.without([2]).risk(method).value == pytest.approx(alone.risk(method).value, abs=1e-5)


def test_closing_frees_the_files_although_the_page_still_holds_the_case(tiny_study):
    upload = Upload()
    upload.add([dicom([speckle(48, 64, seed) for seed in range(3)], FrameTime=40)])
    pixels, case = upload.scored(tiny_study)[1], upload.scored(tiny_study)[0].without([])
    source = weakref.ref(pixels.clip(0).source)
    pixels.images.picture(0)
    upload.close()
    assert source() is None and case.size == 1
