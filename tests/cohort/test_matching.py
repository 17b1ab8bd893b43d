from unittest import mock

import pytest

from milcore.cohort.matching import match as matching
from milcore.cohort.matching.folder import ImageFolder, Request
from milcore.cohort.matching.match import match_files
from tests.cohort.files import write_dicom, write_scans


def match(root, *rows, confined=False):
    """The paths that each (image, patient) row finds, or why it finds none."""
    matches = match_files(ImageFolder(root, confined=confined), [Request(*row) for row in rows])
    return [found.failure or list(found.paths) for found in matches]


@pytest.mark.parametrize(
    ("cell", "file"),
    [
        ("P1\\左é.png", "P1/左é.png"),
        ("./P1/a.png", "P1/a.png"),
        ("p1/A.PNG", "P1/a.png"),
        ("a", "export/images/a.png"),
        ("a.dcm", "a.jpg"),
        ("D:\\scans\\P1\\a.png", "export/P1/a.png"),
        ("/gone/P1/P1_a.png", "P1_a.png"),
        ("7/a.png", "007/a.png"),
        ("é.png", "e\u0301.png"),
        ("P1", "P1/visit/a.png"),
        ("7", "export/007/a.png"),
    ],
)
def test_a_cell_finds_its_file(tmp_path, cell, file):
    write_scans(tmp_path, file, "other/z.png")
    assert match(tmp_path, (cell, "P1")) == [[file]]


@pytest.mark.parametrize(
    ("cell", "files"),
    [
        ("P1/a.png", ["P2/a.png"]),
        ("a.png", ["P1/b.png", "P2/a.png"]),
        ("images/a.png", ["images/b.png", "masks/a.png"]),
        ("P1/V1/OD/a.png", ["P1/V2/OD/a.png"]),
        ("x" * 5000, ["a.png"]),
    ],
    ids=["other patient", "other patient's folder", "mask", "other visit", "overlong"],
)
def test_a_missing_file_is_not_replaced_by_a_namesake(tmp_path, cell, files):
    write_scans(tmp_path, *files)
    found = match(tmp_path, (cell, "P1"), ("P2/c.png", "P2"), ("P1/V2/OD/a.png", "P1"))
    assert found[0].endswith("was not found")


def test_namesakes_are_told_apart_by_the_patients_folder_or_not_at_all(tmp_path):
    write_scans(tmp_path, "P1/1.png", "P2/1.png")
    assert match(tmp_path, ("1.png", "P1"), ("1.png", "P2"), ("1.png", "P3")) == [
        ["P1/1.png"],
        ["P2/1.png"],
        "'1.png' could be any of 'P1/1.png' and 'P2/1.png'",
    ]


def test_a_name_that_every_patient_has_follows_a_moved_export(tmp_path):
    patients = [f"P{n}" for n in range(15)]
    files = [f"export/{patient}/{eye}/IM1.png" for patient in patients for eye in ("OD", "OS")]
    write_scans(tmp_path, *files[1:])
    found = match(tmp_path, *((file.replace("export", "D:/old"), file.split("/")[1]) for file in files))
    assert found == ["'D:/old/P0/OD/IM1.png' was not found", *([file] for file in files[1:])]


@pytest.mark.parametrize(
    ("cell", "patient", "first"),
    [
        ("D:/old/P{}/OD", "P{}", ["P0/OD/IM1.png"]),
        ("IM1", "Q{}", "'IM1' could be any of 'P0/OD/IM1.png', 'P1/OD/IM1.png', 'P2/OD/IM1.png' and 97 more"),
        ("P{}/OS/IM1.png", "P{}", "'P0/OS/IM1.png' was not found"),
    ],
    ids=["moved folder", "ambiguous", "missing"],
)
def test_a_row_is_not_weighed_against_every_patients_namesake(tmp_path, cell, patient, first):
    for n in range(100):
        (tmp_path / f"P{n}/OD").mkdir(parents=True)
        (tmp_path / f"P{n}/OD/IM1.png").touch()
    with mock.patch.object(matching, "folder_names", wraps=matching.folder_names) as weighed:
        found = match(tmp_path, *((cell.format(n), patient.format(n)) for n in range(100)))
    assert found[0] == first
    assert weighed.call_count < 15 * 100


def test_a_folder_gives_its_scans_in_order_and_nothing_else(tmp_path):
    write_scans(tmp_path, "P1/IM10.png", "P1/IM2.png", "P1/._IM2.png")
    write_dicom(tmp_path / "P1/IM3", "x")
    (tmp_path / "P1/notes.txt").write_text("text")
    assert match(tmp_path, ("P1", "P1")) == [["P1/IM2.png", "P1/IM3", "P1/IM10.png"]]


def test_an_id_that_lost_its_zeros_matches_only_where_that_is_unambiguous(tmp_path):
    write_scans(tmp_path, "007/a.png", "007/8/b.png", "008/c.png", "09/d.png", "009/e.png")
    assert match(tmp_path, ("", "7"), ("", "8"), ("", "9"), ("", "009")) == [
        ["007/8/b.png", "007/a.png"],
        ["008/c.png"],
        "'9' could be any of '009' and '09'",
        ["009/e.png"],
    ]


def test_files_are_matched_by_the_patient_that_starts_their_name(tmp_path):
    write_scans(tmp_path, "P1_a.png", "P1_2_a.png", "P10_a.png")
    assert match(tmp_path, ("", "P1"), ("", "P1_2")) == [["P1_a.png"], ["P1_2_a.png"]]


def test_a_patients_files_are_split_by_eye(tmp_path):
    write_scans(tmp_path, "P1/OD/a.png", "P1/cornea_os_1.png", "P1/close.png")
    found = match(tmp_path, ("", "P1", ("OD",)), ("", "P1", ("OS",)))
    assert found == [["P1/OD/a.png"], ["P1/cornea_os_1.png"]]


def test_the_dicom_patient_id_beats_the_scanners_own_numbering(tmp_path):
    write_dicom(tmp_path / "DICOM/1.dcm", "002")
    write_dicom(tmp_path / "DICOM/2.dcm", "001")
    write_dicom(tmp_path / "DICOM/3/IM1", "001")
    one, two, three = match(tmp_path, ("", "1"), ("", "2"), ("", "3"))
    assert (one, two) == (["DICOM/2.dcm", "DICOM/3/IM1"], ["DICOM/1.dcm"])
    assert three.startswith("no folder, file name or DICOM patient id")


def test_an_uploaded_table_cannot_leave_its_folder(tmp_path):
    write_scans(tmp_path, "upload/a.png", "private/b.png")
    (tmp_path / "upload/link").symlink_to(tmp_path / "private")
    (tmp_path / "upload/c.png").symlink_to(tmp_path / "private/b.png")
    cells = [
        "../private/b.png",
        "..\\private",
        str(tmp_path / "private/b.png"),
        "link/b.png",
        "link",
        "c.png",
    ]
    rows = [(cell, "P1") for cell in cells]
    assert all("outside the folder" in found for found in match(tmp_path / "upload", *rows, confined=True))
    assert match(tmp_path / "upload", (".", "P1"), confined=True) == [["a.png"]]
    assert match(tmp_path / "upload", rows[0]) == [[str(tmp_path / "private/b.png")]]
