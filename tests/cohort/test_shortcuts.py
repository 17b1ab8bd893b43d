"""Shortcuts, from the files to the audit's problem and to the section after training."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from benchmarks.shortcuts import Design, simulated, warned
from milcore.analysis.prediction_set import PredictionSet
from milcore.analysis.sections.shortcuts import shortcuts
from milcore.cohort import ImportChoices
from milcore.cohort.audit.checks import audit
from milcore.cohort.audit.inspection import inspect_import
from milcore.cohort.audit.shortcuts import check_shortcuts
from milcore.cohort.audit.traits import _folders, bag_traits
from milcore.cohort.importing import import_from
from milcore.home.exporting import prepare_export
from milcore.study import layout
from tests.analysis.studies import made_up_study
from tests.analysis.tables import answer_of, selected_of, table_in
from tests.cohort.files import speckle, write_dicom, write_table

PATIENTS = 24


def picture(path, n, *, side=32, tint=(1, 1, 1), **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray((speckle(n, side)[..., None] * tint).astype(np.uint8)).save(path, **options)


def camera(model):
    tags = Image.Exif()
    tags[0x110] = model
    return tags


# Each writes patient n's files under the root, and may return the patient's id.
PLANTED = {
    "": lambda root, n, ill: picture(root / f"P{n}/a.png", n),
    "the order of patient ids": lambda root, n, ill: (
        picture(root / f"P{n + 100 * ill}/a.png", n) or n + 100 * ill
    ),
    "the order of file names": lambda root, n, ill: picture(root / f"P{n}/{n + 100 * ill}.png", n),
    "the folder": lambda root, n, ill: picture(root / f"{'ab'[ill]}/P{n}/a.png", n),
    "the file type": lambda root, n, ill: picture(root / f"P{n}/a.{['png', 'JPG'][ill]}", n),
    "the image size": lambda root, n, ill: picture(root / f"P{n}/a.png", n, side=32 + n + 30 * ill),
    "the use of colour": lambda root, n, ill: picture(root / f"P{n}/a.jpg", n, tint=(1, 1 - ill / 4, 1)),
    "the number of images": lambda root, n, ill: picture(
        root / f"P{n}/a.tif", n, save_all=True, append_images=[Image.fromarray(speckle(99 + n))] * ill
    ),
    "the date of the scan": lambda root, n, ill: write_dicom(
        root / f"P{n}/a", str(n), StudyDate=f"202{ill}03{n + 1:02}"
    ),
    "the scanner model": lambda root, n, ill: write_dicom(
        root / f"P{n}/a", str(n), ManufacturerModelName="XY"[ill]
    ),
    "the scanner model,": lambda root, n, ill: picture(root / f"P{n}/a.jpg", n, exif=camera("XY"[ill])),
}


@pytest.mark.parametrize("planted", PLANTED)
def test_the_audit_names_the_one_shortcut_that_the_files_hold(tmp_path, planted):
    rows = [f"P{PLANTED[planted](tmp_path, n, n % 2) or n},{n % 2}" for n in range(PATIENTS)]
    imported = import_from(write_table(tmp_path, "patient,label", *rows), ImportChoices())
    inspection = inspect_import(imported)
    found = [problem for problem in audit(imported, inspection).problems if problem.kind == "shortcut"]
    assert [problem.severity for problem in found] == ["warning"] * bool(planted)
    assert all(
        f"from {planted}" in problem.message and "AUROC of 1.00" in problem.message for problem in found
    )
    kept = bag_traits(imported.cohort.bags, imported.cohort.images, inspection.scans).to_csv()
    assert "202" not in kept + "".join(problem.message for problem in found)


def test_a_tables_own_dates_and_scanners_are_read():
    bags = pd.DataFrame({"bag": [*"ABCD"], "patient": [*"ABCD"], "Device": [*"XY", "", "X"]})
    images = bags[["bag"]].assign(path="a.png", scan_date=["02/01/2021", "13.12.2020 09:30", "", "1/2/2021"])
    traits = bag_traits(bags, images, {})
    assert traits["date_order"].fillna(-1).tolist() == [67, 33, -1, 100]
    assert traits["scanner"].tolist() == bags["Device"].tolist()


def test_a_run_of_positives_in_the_middle_of_the_ids_is_found():
    bags, traits = simulated(Design(200), np.random.default_rng(0))
    found = check_shortcuts(bags.assign(label=traits["id_order"].between(70, 130)), traits)
    assert [shortcut.title for shortcut in found if shortcut.warns] == ["the order of patient ids"]


@pytest.mark.parametrize(("prevalences", "severity"), [((0.25, 0.55), "note"), ((0.05, 0.95), "warning")])
def test_what_only_follows_the_centre_is_put_down_to_the_centre(prevalences, severity):
    found = check_shortcuts(*simulated(Design(400, prevalences), np.random.default_rng(0)))
    clear = [(shortcut.title, shortcut.problem("ill").severity) for shortcut in found if shortcut.link.clear]
    assert clear == [("the centre", severity)]


@pytest.mark.slow
def test_false_alarms_are_rare_and_a_strong_shortcut_is_found():
    design = Design(40, (0.3, 0.4), most_bags=3)
    # At a true rate of 5%, 40 cohorts give over 5 alarms once in 70 runs.
    assert warned(design, 40) <= 5 / 40
    assert warned(design, 5, auroc=0.95) == 1


def test_bag_size_is_a_shortcut_in_bus_uclm(shared):
    images = pd.read_csv(shared / "data/breast-ultrasound/cohort.csv", dtype=str).rename(
        columns={"image": "path"}
    )
    images = images.assign(bag=images["patient"], label=images["label"] == "malignant")[
        ["bag", "patient", "center", "label", "path"]
    ]
    bags = images.drop_duplicates("bag")
    traits = bag_traits(bags, images, {})
    (found,) = [shortcut for shortcut in check_shortcuts(bags, traits) if shortcut.link.clear]
    uclm = (bags["center"] == "BUS-UCLM").to_numpy()
    assert found.title == "the number of images at BUS-UCLM"
    assert found.link.auroc.estimate == pytest.approx(
        roc_auc_score(bags["label"][uclm], -traits["images"][uclm])
    )


@pytest.mark.parametrize("sees_anatomy", [True, False])
def test_the_section_says_whether_the_model_adds_to_a_shortcut(tmp_path, sees_anatomy):
    study, random = made_up_study(tmp_path / "study", "test_vit"), np.random.default_rng(0)
    labels = study.bags["label"].to_numpy()
    apart = (random.random(150).repeat(2) < 0.15) != labels
    folders = np.where(apart, "Doe 2021-03-04", "archive")
    study.traits.assign(folder=folders).to_csv(study.folder / layout.TRAITS, index=False)
    del study.traits
    risks = expit(3 * apart + 2 * labels * sees_anatomy + random.normal(size=300) - 2)
    study.predictions["probability"] = study.predictions["id"].map(
        dict(zip(study.bags["bag"], risks, strict=True))
    )
    section = shortcuts(selected_of(PredictionSet.from_study(study)))
    row = table_in(section, "shortcuts").frame.set_index("Guessing from").loc["Folder"]
    assert row["Model's AUROC"].estimate.estimate == pytest.approx(roc_auc_score(labels, risks))
    assert row["Model adds"] == ("Yes" if sees_anatomy else "Not clearly")
    assert ("did not clearly add to the folder" in answer_of(section)) != sees_anatomy
    assert "Doe" not in section.blocks[1].plot.to_json()


def test_a_study_keeps_its_traits_and_a_model_only_file_does_not(tiny_study):
    assert tiny_study.traits["images"].tolist() == tiny_study.bag_sizes.tolist()
    assert tiny_study.traits[["width", "height", "colour"]].drop_duplicates().values.tolist() == [[64, 48, 0]]
    for model_only in (True, False):
        names = [member.name for member in prepare_export(tiny_study, model_only=model_only).members]
        assert (f"study/{layout.TRAITS}" in names) != model_only


def test_a_stored_folder_says_nothing_of_this_machine():
    paths = [[f"/home/me/scans/{site}/{number}.png"] for number, site in enumerate("aabb")]
    assert _folders(paths, list("1234")) == list("aabb")
