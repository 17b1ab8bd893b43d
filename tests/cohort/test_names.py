"""Eyes and visits that only the files' names tell, and rows that a filter leaves out."""

from dataclasses import replace

import pytest

from milcore.cohort import ImportChoices, cohort_for, read_cohort
from milcore.cohort.audit.checks import audit
from milcore.cohort.audit.inspection import inspect_files
from milcore.cohort.importing import import_from
from milcore.cohort.matching.name_parts import pattern_of, propose_parts, propose_pattern
from milcore.cohort.matching.patterns import Pattern
from milcore.errors import MilcoreError
from milcore.mil.recipe import Recipe
from tests.cohort.files import write_scans, write_table

OUTCOMES = {("1222", "OD"): 1, ("1222", "OI"): 0, ("1223", "OD"): 0, ("1223", "OI"): 0, ("1224", "OI"): 1}
FILES = {f"{patient}_{eye}_o_{n}.jpg": (patient, eye) for patient, eye in OUTCOMES for n in (1, 2)}
PER_FILE = [f"{patient},{name},{OUTCOMES[patient, eye]}" for name, (patient, eye) in FILES.items()]
PER_EYE = [f"{patient},{eye},{label}" for (patient, eye), label in OUTCOMES.items()]
PER_PATIENT = ["1222,1,0", "1223,0,0", "1224,,1"]
EYES = "{patient}_{eye}_*"


@pytest.fixture
def folder(tmp_path):
    write_scans(tmp_path, *FILES)
    return tmp_path


@pytest.mark.parametrize("pattern", [None, EYES])
@pytest.mark.parametrize(
    ("lines", "choices"),
    [
        (["patient,image,label", *PER_FILE], {}),
        (["patient,Name,DME", *PER_FILE], {"image": "Name", "label": "DME"}),
        (["image,label", *(line.partition(",")[2].replace(".jpg", "") for line in PER_FILE)], {}),
        (["patient,eye,label", *PER_EYE], {}),
        (["patient,Laterality,DME", *(line.replace("OI", "left") for line in PER_EYE)], {"label": "DME"}),
        (["patient,label_OD,label_OS", *PER_PATIENT], {}),
        (["patient,DME (right eye),DME (left eye)", *PER_PATIENT], {"label": "dme"}),
    ],
    ids=["per file", "other headers", "no patient", "per eye", "other words", "per patient", "in words"],
)
def test_each_eye_is_a_bag_however_the_table_is_laid_out(folder, lines, choices, pattern):
    cohort = read_cohort(write_table(folder, *lines), pattern=pattern, **choices)
    files = cohort.images.merge(cohort.bags[["bag", "patient", "label"]])
    assert len(cohort.bags) == cohort.flow.bags == 5
    assert files[["path", "patient", "side", "label"]].values.tolist() == [
        [name, patient, "right" if eye == "OD" else "left", OUTCOMES[patient, eye]]
        for name, (patient, eye) in FILES.items()
    ]


def test_a_patients_one_outcome_goes_to_each_eye_only_if_asked(folder):
    table = write_table(folder, "patient,label", "1222,1", "1223,0")
    assert read_cohort(table, pattern=EYES).bags["bag"].tolist() == ["1222", "1223"]
    bags = read_cohort(table, pattern=EYES, bag="Eye").bags
    assert bags["bag"].tolist() == ["1222-OD", "1222-OI", "1223-OD", "1223-OI"]


def test_a_conflict_within_an_eye_and_a_name_without_one_cost_only_themselves(folder):
    write_scans(folder, "1222_OS.jpg", "1223_scan.jpg")
    table = write_table(
        folder, "patient,image,label", *PER_FILE, "1222,1222_OS.jpg,1", "1223,1223_scan.jpg,0"
    )
    imported = import_from(table, ImportChoices(pattern="{patient}_{eye}_*"))
    assert [p.kind for p in imported.problems if p.severity == "error"] == [
        "missing-bag",
        "conflicting-labels",
    ]
    cohort = imported.cohort
    assert cohort.bags["bag"].tolist() == ["1222-OD", "1223-OD", "1223-OI", "1224-OI"]
    assert cohort.flow.bags - sum(step.bags for step in cohort.flow.exclusions) == 4


def test_a_fault_of_the_left_eye_is_reported_on_the_row_that_the_user_sees(folder):
    with pytest.raises(MilcoreError, match=r"cohort.csv, row 4, column 'patient': no file .* has 'right'"):
        read_cohort(write_table(folder, "patient,label_OD,label_OS", *PER_PATIENT[:2], "1224,0,"))
    with pytest.raises(MilcoreError, match=r"cohort.csv, row 3, column 'label': there is no"):
        read_cohort(write_table(folder, "patient,label_R,label_L,iop_R,iop_L", "1222,1,0,9,9", "1223,0,,9,9"))


def test_a_visit_is_matched_in_its_own_field(tmp_path):
    write_scans(
        tmp_path,
        *(f"A/V{visit}/{view}.png" for visit in (1, 2, 3) for view in (1, 2)),
        "B/V1/2.png",
        "B/V2/1.png",
    )
    table = write_table(tmp_path, "patient,visit,label", "A,1,0", "A,2,1", "B,2,0")
    paths = read_cohort(table, pattern="{patient}/{visit}/{view}").images["path"]
    assert paths.tolist() == ["A/V1/1.png", "A/V1/2.png", "A/V2/1.png", "A/V2/2.png", "B/V2/1.png"]


@pytest.mark.parametrize("knows_patients", [True, False])
@pytest.mark.parametrize(
    ("name", "patient", "pattern"),
    [
        ("{p}_{eye}_o_{n}.jpg", "{p}", "{patient}_{eye}_*"),
        ("export/OCT_P{p}{eye}{n}.png", "P{p}", "OCT_{patient}{eye}*"),
        ("({p}) {eye}_{n}.png", "{p}", "({patient}) {eye}_*"),
        ("scans/{p}/{eye}/IM{n}", "{p}", "{patient}/{eye}/*"),
        ("{p} visit{n} {eye}.tif", "{p}", "{patient} visit{visit} {eye}"),
        ("{p}-2021{p}{n}-{eye}-{view}.png", "{p}", "{patient}-*-{eye}-{view}"),
    ],
)
def test_the_parts_of_names_are_recognised(name, patient, pattern, knows_patients):
    named = [
        {"p": p, "eye": eye, "n": n, "view": view}
        for p in range(8, 14)
        for eye in ("OD", "OS")
        for n, view in enumerate(["disc", "macula"])
    ]
    files = {name.format(**parts): patient.format(**parts) for parts in named}
    assert propose_pattern(files if knows_patients else dict.fromkeys(files, "")) == pattern
    read = [Pattern.parse(pattern).read(path) for path in files]
    assert [(fields["patient"], fields["eye"]) for fields in read] == [
        (patient.format(**parts), parts["eye"]) for parts in named
    ]


def test_pointing_at_parts_writes_the_pattern():
    parts = propose_parts({f"site{n % 2}/{n}_a/x{n}_scan (2).png": "" for n in range(4)})
    assert [part.text for part in parts] == ["site", "0", "0", "a", "x", "0", "scan", "2"]

    def pointed(**roles):
        places = {place: role for role, listed in roles.items() for place in listed}
        return pattern_of([replace(part, role=places.get(place, "")) for place, part in enumerate(parts)])

    assert pointed() == ""
    assert pointed(patient=[2], view=[7]) == "{patient}_*/x*_scan ({view})"
    assert pointed(visit=[1], patient=[4, 5]) == "site{visit}/*/{patient}_*"


def test_rows_that_a_filter_leaves_out_raise_no_errors(folder):
    (folder / "cut.png").write_bytes(b"cut short")
    faulty = ["A,gone.png,1", "B,,1", ",cut.png,0", "C,cut.png,", "D,cut.png,unclear", "E,cut.png,1", "E,x,0"]
    lines = [*(f"{line},in" for line in PER_FILE), *(f"{line},out" for line in faulty)]
    table = write_table(folder, "patient,image,label,arm", *lines)
    imported = import_from(table, ImportChoices(pattern=EYES, where={"Arm": "in"}))
    result = audit(imported, inspect_files(folder, imported.paths_by_bag), folds=2)
    assert [problem.message for problem in result.problems if problem.severity == "error"] == []
    assert [(step.reason, step.rows) for step in result.cohort.flow.exclusions] == [("'arm' is not in", 7)]
    assert len(cohort_for(table, Recipe(where={"arm": "in"}), ImportChoices(pattern=EYES)).bags) == 5
    with pytest.raises(MilcoreError, match="no column 'image' with one value per bag"):
        read_cohort(table, pattern=EYES, where={"image": "1222_OD_o_1.jpg"})


def test_a_filter_may_be_on_a_field_of_the_name(folder):
    table = write_table(folder, "patient,image,label", *PER_FILE, "1225,1225_OI_o_1.jpg,")
    cohort = read_cohort(table, pattern=EYES, where={"eye": "OD"})
    assert cohort.bags["bag"].tolist() == ["1222-OD", "1223-OD"]
    assert cohort.flow.bags - sum(step.bags for step in cohort.flow.exclusions) == 2
