import json
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from milcore.cohort import ImportChoices, cohort_for, read_cohort
from milcore.cohort.audit.checks import audit
from milcore.cohort.audit.inspection import inspect_import
from milcore.cohort.importing import import_cohort, import_from
from milcore.cohort.matching.folder import ImageFolder
from milcore.cohort.saving import cohort_table, saved_choices
from milcore.errors import MilcoreError
from milcore.imaging import Preprocessing
from milcore.imaging.bags import listed_files, read_bag
from milcore.mil.recipe import load_recipe
from milcore.pipelines.training.inventory import Inventory
from milcore.progress import ignore_progress
from milcore.tables.table import read_table
from tests.cohort.files import speckle, write_scans, write_table


def write_masks(root, *names, side=32):
    mask = np.zeros((side, side), np.uint8)
    mask[8:20, 4:16] = 255
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(mask).save(root / name)


def two_patients(root, header, first, second):
    write_scans(root, "images/a.png", "images/b.png")
    rows = (f'A,benign,images/a.png,"{first}"', f'B,malignant,images/b.png,"{second}"')
    return write_table(root, f"patient,label,image,{header}", *rows)


def cells(cohort):
    return dict(zip(cohort.images["path"], cohort.images["region"], strict=True))


def audited(table, **choices):
    imported = import_from(table, ImportChoices(**choices))
    return audit(imported, inspect_import(imported), folds=1)


def errors(result):
    return [problem.message for problem in result.problems if problem.severity == "error"]


@pytest.mark.parametrize(
    ("header", "cell", "expected"),
    [
        ("region", "4 8 16 20", "4 8 16 20"),
        ("Region", "4,8,16,20; 1 1 3 3", "4 8 16 20; 1 1 3 3"),
        ("boxes", "[[4, 8, 16, 20], [1, 1, 3, 3]]", "4 8 16 20; 1 1 3 3"),
        ("Lesion box", "((4, 8), (16, 20))", "4 8 16 20"),
        ("box", "4;8;16;20", "4 8 16 20"),
        ("box", "4,2 8 15,6 20,0", "4 8 16 20"),
        ("BBOX", "[4,8,12,12]", "4 8 16 20"),
        ("bbox", "20 8 5 12", "20 8 25 20"),
        ("bbox", "4 8 16 20", "4 8 16 20"),
        ("mask", "drawn\\malignant\\x.png", "drawn/malignant/x.png"),
        ("Mask_tumor_filename", "x.png&C:\\old\\y.PNG", "drawn/malignant/x.png; drawn/y.png"),
    ],
)
def test_a_column_is_read_under_its_usual_headers_and_is_not_carried(header, cell, expected, tmp_path):
    write_masks(tmp_path, "drawn/malignant/x.png", "drawn/y.png")
    cohort = read_cohort(two_patients(tmp_path, header, "", cell))
    assert cells(cohort) == {"images/a.png": "", "images/b.png": expected}
    assert [*cohort.bags, *cohort.images][4:] == ["bag", "path", "angle", "region"]


@pytest.mark.parametrize(
    "regions", [("North", "South"), ("upper outer", "none"), ("1,2,3,4", "2"), ("7", "")]
)
def test_a_region_of_the_country_or_the_breast_stays_a_filter(regions, tmp_path):
    cohort = read_cohort(two_patients(tmp_path, "region", *regions))
    assert "region" not in cohort.images
    assert cohort.bags["region"].tolist() == list(regions)


def test_such_a_region_lives_beside_outlines_in_a_saved_table(tmp_path):
    write_masks(tmp_path, "masks/b.png")
    cohort = read_cohort(two_patients(tmp_path, "region", "North", "South"))
    for folder in (tmp_path, tmp_path / "images"):
        (folder / "clean.csv").write_bytes(cohort_table(cohort, folder))
        for again in (
            read_cohort(folder / "clean.csv"),
            read_cohort(folder / "clean.csv", saved_choices(cohort, folder)),
        ):
            assert again.bags["region"].tolist() == ["North", "South"]
            assert again.root / again.images["region"][1] == tmp_path / "masks/b.png"


@pytest.mark.parametrize(
    "pairs",
    [
        {"A.png": ["A_other1.png", "A_tumor.png"], "B.png": ["B_tumor.png"]},
        {"A/x (1).png": ["A/x (1)_mask.png", "A/x (1)_mask_1.png"], "B/x (1).png": []},
        {"images/A_0.jpg": ["masks/A_0.png"], "images/B_0.jpg": ["masks/B_0.png"]},
        {"images/A_0.jpg": ["masks/benign/A_0.png"], "images/B_0.jpg": ["masks/malignant/B_0_mask.png"]},
        {"images/A/1.png": ["Ground truth/A/1.png"], "images/B/1.png": []},
        {"A/1.png": ["A/masks/1.png"], "B/1.png": ["B/masks/1.png"]},
        {"A_1.png": ["A_1_mask_benign.png"], "B_lesion.png": ["B_lesion_mask.png"], "B_other.png": []},
    ],
)
def test_masks_are_paired_by_name_and_are_never_images(pairs, tmp_path):
    write_scans(tmp_path, *pairs)
    write_masks(tmp_path, *(mask for masks in pairs.values() for mask in masks))
    table = write_table(tmp_path, "patient,label", "A,benign", "B,malignant")
    result = audited(table)
    assert cells(result.cohort) == {image: "; ".join(masks) for image, masks in pairs.items()}
    assert not errors(result)
    assert result.left_out.empty
    assert any("masks that are named after them" in note for note in result.cohort.notes)
    without = read_cohort(table, region="").images
    assert (list(without), list(without["path"])) == (["bag", "path", "angle"], list(pairs))


def test_a_mask_of_someone_else_is_not_paired(tmp_path):
    write_scans(tmp_path, "images/A/7.png", "images/B/1.png", "images/C/7.png")
    write_masks(tmp_path, "masks/C/7.png", "images/C/7_mask.png")
    assert (
        "region" not in read_cohort(write_table(tmp_path, "patient,label", "A,benign", "B,malignant")).images
    )


def test_masks_may_lie_beside_the_chosen_folder_or_anywhere(tmp_path):
    write_masks(tmp_path, "masks/b.png", "by Anna/a.png")
    table = two_patients(tmp_path, "age", 1, 2)
    beside = read_cohort(table, images=tmp_path / "images")
    assert cells(beside) == {"a.png": "", "b.png": (tmp_path / "masks/b.png").as_posix()}
    chosen = read_cohort(table, regions_from=tmp_path / "by Anna")
    assert cells(chosen) == {"images/a.png": "by Anna/a.png", "images/b.png": ""}


def test_an_uploaded_table_reaches_no_mask_outside_its_folder(tmp_path):
    write_masks(tmp_path, "masks/a.png", "masks/b.png")
    for header in ("region", "other"):
        table = read_table(two_patients(tmp_path, header, "../masks/a.png", tmp_path / "masks/b.png"))
        imported = import_cohort(table, ImageFolder(tmp_path / "images", confined=True))
        assert (len(imported.cohort.images), imported.outlines.cells) == (2, {})


def test_a_row_of_several_files_shares_out_masks_but_no_box(tmp_path):
    write_scans(tmp_path, "A/1.png", "A/2.png", "B/1.png", "B/2.png")
    write_masks(tmp_path, "A/2_mask.png")
    rows = ("patient,label,image,region", "A,benign,A,A/2_mask.png", "B,malignant,B,1 1 20 20")
    result = audited(write_table(tmp_path, *rows))
    assert list(cells(result.cohort).values()) == ["", "A/2_mask.png", "", ""]
    assert ["row 3" in error and "does not say which" in error for error in errors(result)] == [True]


def test_outlines_come_from_a_joined_table_or_from_coco(tmp_path):
    table = two_patients(tmp_path, "age", 1, 2)
    (tmp_path / "boxes.csv").write_text("file,box\nb.png,4 8 16 20")
    document = {
        "images": [{"id": 1, "file_name": "b.jpg"}],
        "annotations": [{"image_id": 1, "bbox": [4, 8, 12, 12]}],
    }
    (tmp_path / "coco.json").write_text(json.dumps(document))
    for choices in ({"join": tmp_path / "boxes.csv"}, {"regions_from": tmp_path / "coco.json"}):
        assert cells(read_cohort(table, **choices)) == {"images/a.png": "", "images/b.png": "4 8 16 20"}


@pytest.mark.parametrize(
    ("cell", "fault"),
    [
        ("small.png", "small.png has 24 × 24 pixels"),
        ("lost.png", "'lost.png' was not found"),
        ("b.png", "'b.png' was not found"),
        ("4 8 33 20", "4 8 33 20 lies outside"),
        ("frame 2: 1 1 20 20", "no frame 2"),
    ],
)
def test_a_faulty_outline_stops_the_audit_and_training_alike(cell, fault, tmp_path):
    write_masks(tmp_path, "small.png", side=24)
    table = two_patients(tmp_path, "region", "1 1 20 20", cell)

    def read_for_training(**settings):
        cohort = cohort_for(table, load_recipe("fast", settings))
        return list(Inventory(cohort, Preprocessing()).read("", ignore_progress))

    result = audited(table)
    assert [all(part in error for part in ("row 3", "images/b.png", fault)) for error in errors(result)] == [
        True
    ]
    assert cells(result.cohort) == {"images/a.png": "1 1 20 20", "images/b.png": ""}
    with pytest.raises(MilcoreError, match=fault):
        read_for_training()
    assert len(read_for_training(outlines=False)) == 2


def test_an_outline_of_a_frame_that_is_not_scored_is_reported(tmp_path):
    first, *rest = (Image.fromarray(speckle(seed)) for seed in range(20))
    first.save(tmp_path / "clip.gif", save_all=True, append_images=rest)
    row = {"path": "clip.gif", "region": "frame 2: 1 1 9 9; frame 4: 2 2 8 8"}
    bag = read_bag(listed_files(tmp_path, [row]), Preprocessing())
    assert [outline and outline.box for outline in bag.instances[0].outlines] == [
        None,
        (2, 2, 8, 8),
        *[None] * 6,
    ]
    assert "frame 2 is outlined" in bag.notes[0].message


def test_an_outline_follows_the_crop_and_unequal_pixels(tmp_path):
    pixels = speckle(0, 120)[:60] // 4
    pixels[20:35, 50:90] = 255
    Image.fromarray(pixels).save(tmp_path / "a.png", dpi=(200, 100))
    preprocessing = Preprocessing(size=64, crop=(0.25, 0.1, 0.9, 0.8))
    (instance,) = read_bag(
        listed_files(tmp_path, [{"path": "a.png", "region": "50 20 90 35"}]), preprocessing
    ).instances
    outlined, bright = (
        instance.outlines[0].over(instance.crops[0], 64) > 0.5,
        instance.prepared[0, ..., 0] > 140,
    )
    assert (outlined != bright).sum() < 0.05 * bright.sum()


def test_published_tables_bring_their_outlines(shared, tmp_path):
    bus_bra = pd.read_csv(shared / "data/tables/bus-bra.csv").head(40)
    write_scans(tmp_path, *(bus_bra["ID"] + ".png"))
    bus_bra.to_csv(tmp_path / "bus.csv", index=False)
    assert read_cohort(tmp_path / "bus.csv").images["region"][0] == "91 24 194 103"

    (table,) = (shared / "data/breast-ultrasound/breast-usg").glob("*.xlsx")
    assert "region" not in import_from(table, ImportChoices(positive="malignant")).cohort.images
    shutil.copy(shared / "data/breast-outlines/masks/case001_tumor.png", tmp_path)
    write_scans(tmp_path, "case001.png")
    cohort = import_from(table, ImportChoices(images=tmp_path, positive="malignant")).cohort
    assert cells(cohort) == {"case001.png": "case001_tumor.png"}
    assert not [column for column in cohort.bags if "tumor_filename" in column]
