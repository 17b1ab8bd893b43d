"""One path from files to a bag: what it makes of them, and that training and scoring agree on it."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.ndimage import gaussian_filter
from scipy.special import expit

import milcore
from milcore.cohort.audit.inspection import inspect_files
from milcore.imaging import Preprocessing, Source, read
from milcore.imaging.bags import from_files, given_files, listed_files, read_bag
from milcore.imaging.fingerprints import fingerprint, same_pictures
from milcore.pipelines.inference.new_case import keeping, read_case, score_case
from milcore.pipelines.inference.scorer import Scorer
from milcore.study import ImageLibrary
from tests.imaging.builders import dicom, encoded, flat, item, speckle
from tests.tiny import write_cohort

SMALL = Preprocessing(size=32, crop="none")


def still(name, seed, format="PNG", **options):
    return Source.from_bytes(name, encoded(speckle(48, 64, seed), format, **options))


def cine(name, seed, frames=11):
    pixels = [flat(0, (48, 64)), *(speckle(48, 64, 100 * seed + frame) for frame in range(frames))]
    return dicom(pixels, name=name, FrameTime=40)


def radial(name, **attributes):
    """Two B-scans, at 0° and 90°."""
    places = [
        item(ReferenceCoordinates=line, OphthalmicImageOrientation="LINEAR")
        for line in ([5, 0, 5, 10], [10, 5, 0, 5])
    ]
    return dicom(
        [speckle(48, 64, len(name) + frame) for frame in range(2)],
        name=name,
        SOPClassUID="1.2.840.10008.5.1.4.1.1.77.1.5.4",
        Modality="OPT",
        PerFrameFunctionalGroupsSequence=[item(OphthalmicFrameLocationSequence=[at]) for at in places],
        **attributes,
    )


def bag_of(*sources, preprocessing=SMALL):
    return read_bag(given_files(sources), preprocessing)


def kinds(warnings):
    return {warning.kind: warning.instances for warning in warnings}


def test_a_clip_is_one_instance_without_its_blank_frame_and_was_eight_in_the_first_version():
    clip, picture = bag_of(cine("L1.dcm", 1), still("a.png", 2)).instances
    assert (clip.name, clip.is_clip, len(clip.prepared), picture.is_clip) == ("L1.dcm", True, 8, False)
    assert 0 not in clip.indices
    assert [frame.index for frame in clip.frames()] == list(clip.indices)
    earlier = bag_of(cine("L1.dcm", 1), preprocessing=SMALL.model_copy(update={"version": 1}))
    assert (len(earlier), earlier.names[0], kinds(earlier.warnings)["blank"]) == (8, "L1.dcm, frame 1", (0,))


def test_what_adds_nothing_is_left_out_and_a_lossy_copy_is_pointed_at():
    black = Source.from_bytes("black.png", encoded(flat(0)))
    copies = still("b.bmp", 1, "BMP"), still("c.jpg", 1, "JPEG", quality=90)
    bag = bag_of(still("a.png", 1), black, *copies, still("d.png", 2), Source.from_bytes("e.png", b"\x89PNG"))
    assert bag.names == ("a.png", "c.jpg", "d.png")
    assert kinds(bag.warnings) == {"look-alike": (1,), "blank-file": (), "duplicate": (), "unreadable": ()}
    assert "look-alike" not in kinds(bag.keeping([1, 2]).warnings)


def test_both_eyes_are_warned_of_until_one_is_left_out_but_both_breasts_are_not():
    bag = bag_of(radial("one.dcm", ImageLaterality="R"), radial("other.dcm", ImageLaterality="L"))
    assert "both-eyes" in kinds(bag.warnings)
    assert "both-eyes" not in kinds(bag.keeping([0, 1]).warnings)
    assert "both-eyes" in kinds(bag_of(still("7_OD.png", 1), still("7_OS.png", 2)).warnings)
    breasts = [dicom([speckle(48, 64, n)], name=f"{n}.dcm", Laterality=side) for n, side in enumerate("LR")]
    assert not bag_of(*breasts).warnings


def test_a_case_over_the_limit_is_refused_by_name(monkeypatch):
    monkeypatch.setattr(from_files, "MAX_BAG_PIXELS", 10 * 32**2)
    with pytest.raises(milcore.MilcoreError, match=r"With L2\.dcm, the case has over 10 frames"):
        bag_of(cine("L1.dcm", 1), cine("L2.dcm", 2))


@given(st.integers(0, 10**6), st.integers(60, 95), st.floats(0.7, 1.3))
def test_a_fingerprint_knows_a_lossy_resized_copy_from_a_scan_with_the_same_layout(seed, quality, zoom):
    def scan(seed):
        pixels = gaussian_filter(speckle(200, 260, seed), 1)
        pixels[:25], pixels[:, :30] = speckle(25, 260), 0
        return pixels

    copy = Image.fromarray(scan(seed)).resize((round(260 * zoom), round(200 * zoom)))
    (frame,) = read(Source.from_bytes("copy.jpg", encoded(copy, "JPEG", quality=quality))).frames
    assert same_pictures([fingerprint(scan(seed))], [fingerprint(frame.pixels)])
    assert not same_pictures([fingerprint(scan(seed))], [fingerprint(scan(seed + 1))])


@pytest.fixture(scope="module")
def mixed_cohort(tmp_path_factory):
    """P001 also has a clip, a radial file whose name states an angle, a blank picture and a copy."""
    table = write_cohort(tmp_path_factory.mktemp("mixed"), patients=12)
    rows = pd.read_csv(table)
    black = Source.from_bytes("P001_black.png", encoded(flat(0)))
    copy = Source.from_bytes("P001_copy.png", (table.parent / "images/P001_0.png").read_bytes())
    extras = [
        cine("P001_cine.dcm", 1),
        radial("P001_eye_030deg.dcm"),
        black,
        copy,
        cine("P003_cine.dcm", 2, 3),
    ]
    for source in extras:
        (table.parent / "images" / source.name).write_bytes(source.data)
        row = rows[rows["patient"] == source.name[:4]].head(1).assign(image=f"images/{source.name}")
        rows = pd.concat([rows, row])
    rows.to_csv(table, index=False)
    return table


@pytest.mark.parametrize("recipe", ["fast", "ovarian-ultrasound"])
def test_training_validation_and_a_new_case_make_the_same_bag(mixed_cohort, tiny_settings, tmp_path, recipe):
    settings = tiny_settings | {"methods": "instance-mean,gated", "validation": "kfold", "epochs": 1}
    if recipe != "fast":
        settings |= {"augmentation.drop_images": 1, "augmentation.shuffle": True, "folds": 2}
    study = milcore.train(mixed_cohort, tmp_path / "study", recipe=recipe, settings=settings)
    rows, scorer = study.images[study.rows("P001")], Scorer(study)
    bag = read_case(study, map(Source.from_path, sorted(mixed_cohort.parent.glob("images/P001*"))))
    assert list(rows["name"]) == list(bag.names)
    assert list(rows["digest"]) == [instance.digest for instance in bag.instances]
    np.testing.assert_array_equal(rows["angle"], [np.nan, np.nan, np.nan, 30, 120])
    np.testing.assert_array_equal(rows["angle"], bag.angles)
    assert len(study.manifest.left_out) == 2

    fold = study.predictions.query("id == 'P001'")["fold"].iloc[0]
    stored, afresh = study.scores("P001"), scorer.score(scorer.encode_bag(bag, folds=[fold]))
    np.testing.assert_allclose(stored.attention("gated"), afresh.attention("gated"), atol=1e-3)
    np.testing.assert_allclose(stored.frame_probabilities(2), afresh.frame_probabilities(2), atol=1e-3)
    assert [len(stored.frame_probabilities(image)) for image in range(5)] == [1, 1, 8, 1, 1]
    # The classifier is linear, so a clip's logit is the mean of its frames'.
    frames = stored.heads["instance"].frame_logits[0, 2]
    assert stored.image_probabilities()[2] == pytest.approx(expit(frames.mean()), abs=1e-4)
    assert [frame.index for frame in ImageLibrary(study).scored_frames(rows.index[2])] == list(
        bag.instances[2].indices
    )

    case, external = score_case(scorer, bag), milcore.validate(study, mixed_cohort, tmp_path / "external")
    assert external.scores("P001").probability("gated") == pytest.approx(
        case.scores.probability("gated"), abs=1e-4
    )
    without_clip = keeping(scorer, case, [0, 1, 3, 4])
    assert "sampled" in kinds(case.warnings).keys() - kinds(without_clip.warnings).keys()
    np.testing.assert_allclose(
        without_clip.scores.attention("gated"),
        case.scores.keeping([0, 1, 3, 4]).attention("gated"),
        atol=1e-5,
    )


def test_the_audit_sees_the_bag_that_training_will(mixed_cohort):
    paths = tuple(f"images/{path.name}" for path in sorted(mixed_cohort.parent.glob("images/P001*")))
    found = inspect_files(mixed_cohort.parent, [paths, ("images/P003_cine.dcm",)])
    trained = read_bag(listed_files(mixed_cohort.parent, [{"path": path} for path in paths]), Preprocessing())
    [copy] = [each for each in trained.warnings if each.kind == "duplicate"]
    assert found.warnings == {"images/P001_copy.png": (copy,)}
    # Both clips open on the same black frame, which makes them no copies.
    assert (found.blank, found.copies) == ({"images/P001_black.png"}, ())


def test_training_decodes_each_file_once(tiny_settings, tmp_path, monkeypatch):
    table, opened = write_cohort(tmp_path, patients=12, seed=5), []
    monkeypatch.setattr(
        from_files, "read", lambda source, **options: opened.append(source.name) or read(source, **options)
    )
    monkeypatch.setattr(from_files, "read_frames", None)
    milcore.train(table, tmp_path / "study", settings=tiny_settings | {"methods": "mil-mean"})
    assert sorted(opened) == sorted(pd.read_csv(table)["image"])
