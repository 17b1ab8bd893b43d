import pandas as pd
import pytest

from milcore.cohort import read_cohort
from milcore.cohort.saving import TEMPLATE, cohort_table
from milcore.errors import MilcoreError
from tests.cohort.files import write_scans, write_table

EYES = [
    "patient,bag,label,image,group,image_label,quality",
    "A,OD,perforated,a_030deg.png,infected,hole,good",
    "B,OD,intact,c.png,infected,none,good",
    "A,OD,perforated,b_120deg.png,infected,hole,poor",
    "A,OS,intact,d.png,fellow,none,good",
]


@pytest.fixture
def root(tmp_path):
    write_scans(tmp_path, "a_030deg.png", "b_120deg.png", "c.png", "d.png")
    return tmp_path


def test_eyes_become_bags_and_columns_go_to_their_level(root):
    cohort = read_cohort(write_table(root, *EYES))
    assert cohort.bags.to_dict("list") == {
        "bag": ["A-OD", "B-OD", "A-OS"],
        "patient": ["A", "B", "A"],
        "center": ["", "", ""],
        "label": [1, 0, 0],
        "group": ["infected", "infected", "fellow"],
    }
    assert cohort.images.fillna(-1).to_dict("list") == {
        "bag": ["A-OD", "A-OD", "B-OD", "A-OS"],
        "path": ["a_030deg.png", "b_120deg.png", "c.png", "d.png"],
        "angle": [30, 120, -1, -1],
        "image_label": ["hole", "hole", "none", "none"],
        "side": ["right", "right", "right", "left"],
        "quality": ["good", "poor", "good", "good"],
    }
    assert cohort.label_names == ("intact", "perforated")


def test_a_filter_keeps_whole_bags(root):
    cohort = read_cohort(write_table(root, *EYES))
    infected = cohort.where("Group", ["Infected"])
    assert infected.bags["bag"].tolist() == ["A-OD", "B-OD"]
    assert infected.images["bag"].tolist() == ["A-OD", "A-OD", "B-OD"]
    with pytest.raises(MilcoreError, match="no column 'quality' with one value per bag"):
        cohort.where("quality", ["good"])
    with pytest.raises(MilcoreError, match="It holds 'infected' and 'fellow'"):
        cohort.where("group", ["healthy"])


def test_eye_and_visit_together_make_a_bag_and_the_tables_angle_wins(root):
    rows = ["patient,eye,visit,label,image,angle", "A,OD,1,0,a_030deg.png,45°", "A,OD,2,1,c.png,"]
    cohort = read_cohort(write_table(root, *rows), bag=("eye", "visit"))
    assert cohort.bags[["patient", "visit", "label"]].values.tolist() == [["A", "1", 0], ["A", "2", 1]]
    assert cohort.images["angle"][0] == 45


def test_outcomes_in_other_words_need_the_positive_one_named(root):
    table = write_table(root, "patient,label,image", "A,Stage I,c.png", "B,Stage II,d.png")
    with pytest.raises(MilcoreError, match="'positive': 'NAME'"):
        read_cohort(table)
    cohort = read_cohort(table, positive="stage ii")
    assert (cohort.bags["label"].tolist(), cohort.label_names) == ([0, 1], ("Stage I", "Stage II"))


def test_a_third_outcome_is_never_silently_negative(root):
    rows = ["patient,label,image", "A,benign,c.png", "B,malignant,d.png", "C,borderline,a_030deg.png"]
    table = write_table(root, *rows)
    with pytest.raises(MilcoreError, match="'benign' and 'borderline'"):
        read_cohort(table, positive="malignant")
    assert read_cohort(table, positive="malignant,borderline").bags["label"].tolist() == [0, 1, 1]


@pytest.mark.parametrize(
    ("second_row", "message"),
    [
        ("A,X,1,d.png,", "rows 2 and 3: 'A' has conflicting labels"),
        ("A,Y,0,d.png,", "'A' is in two centres, 'X' and 'Y'"),
        ("a,X,0,d.png,", "'A' and 'a' differ only"),
        ("B,X,1,c.png,", "'c.png', is listed under 'A' and 'B'"),
        ("B,X,1,gone.png,", "row 3, column 'image': 'gone.png' was not found"),
        ("B,X,NA,d.png,", "row 3, column 'label'"),
        (",X,1,d.png,", "row 3, column 'patient'"),
        ("B,,1,d.png,", "row 3, column 'center'"),
        ("B,X,1,,", "row 3, column 'image'"),
        ("B,X,1,d.png,up", "row 3, column 'angle'"),
    ],
)
def test_a_faulty_row_is_refused_by_its_number(root, second_row, message):
    with pytest.raises(MilcoreError, match=message):
        read_cohort(write_table(root, "patient,center,label,image,angle", "A,X,0,c.png,", second_row))


def test_a_table_in_which_no_row_is_whole_is_refused(root):
    with pytest.raises(MilcoreError, match="row 2, column 'image'"):
        read_cohort(write_table(root, "patient,bag,label,image,age", "A,OD,0,,54"))


def test_a_saved_cohort_reads_back_the_same_and_holds_no_formula(root):
    write_scans(root, "e.png")
    cohort = read_cohort(write_table(root, *EYES, "=1+1,OD,intact,e.png,@x,,-5"))
    (root / "clean.csv").write_bytes(cohort_table(cohort, root))
    again = read_cohort(root / "clean.csv")
    pd.testing.assert_frame_equal(again.bags, cohort.bags)
    pd.testing.assert_frame_equal(again.images, cohort.images)
    assert not pd.read_csv(root / "clean.csv", dtype=str).stack().str.match("[=@]").any()


def test_a_saved_cohort_keeps_an_unusual_choice_of_positive(root):
    cohort = read_cohort(write_table(root, *EYES), positive="intact")
    (root / "clean.csv").write_bytes(cohort_table(cohort, root))
    assert read_cohort(root / "clean.csv").bags["label"].tolist() == [0, 1, 1]


def test_the_template_is_a_valid_table(tmp_path):
    write_scans(tmp_path, "P001/scan1.png", "P001/scan2.png", "P002/scan1.png", "P003/a.png")
    assert read_cohort(write_table(tmp_path, TEMPLATE)).bags["label"].tolist() == [0, 1, 0]


def test_the_joined_public_cohort(shared):
    cohort = read_cohort(shared / "data/breast-ultrasound/cohort.csv")
    assert (len(cohort.bags), cohort.bags["label"].sum(), len(cohort.images)) == (293, 114, 935)


@pytest.mark.slow
def test_the_breast_workbook_imports_as_it_is(shared):
    cohort = read_cohort(next(shared.glob("data/breast-ultrasound/breast-usg/*.xlsx")))
    assert (len(cohort.bags), cohort.bags["label"].sum()) == (256, 98)
    assert cohort.images["path"][0] == "images/case001.jpg"


@pytest.mark.slow
def test_the_bus_bra_table_imports_as_it_is(shared, tmp_path):
    table = shared / "data/tables/bus-bra.csv"
    for name in pd.read_csv(table)["ID"]:
        (tmp_path / f"{name}.png").touch()
    cohort = read_cohort(table, images=tmp_path, center="device")
    assert (len(cohort.bags), len(cohort.images), cohort.bags["center"].nunique()) == (1064, 1875, 4)
