"""Where the model looked: shown, explained, corrected and measured."""

import base64
import json
import re
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

import milcore
from milcore.analysis.card import model_card
from milcore.analysis.image_outputs import misses
from milcore.analysis.prediction_set import PredictionSet
from milcore.analysis.report.model_text import model_sections
from milcore.analysis.sections.localisation import finding_the_lesion, lesion_measures
from milcore.analysis.selected import Selected
from milcore.analysis.selection import Selection
from milcore.cases.case import cohort_case
from milcore.cases.explanation import lesion_in_words, lesion_waterfall
from milcore.cases.regions import HeatMap
from milcore.errors import MilcoreError
from milcore.imaging import Box, Frame, Region, Source
from milcore.mil.methods import METHODS
from milcore.pipelines.inference.heatmap import lesion_maps
from milcore.pipelines.inference.saved import RECORD, REPORT
from milcore.pipelines.inference.scorer import Scorer
from milcore.study import ImageLibrary, open_study
from tests.cases.test_new import CLIP, files_of, opened, risks_of
from tests.imaging.builders import speckle, zipped
from tests.running import milcore_json

BOX = Box(44, 30, 58, 44)


@pytest.fixture(scope="module")
def scorer(outlined_study):
    return Scorer(outlined_study)


@pytest.fixture(scope="module")
def files(outlined_study):
    library, rows = ImageLibrary(outlined_study), outlined_study.rows("P003")
    return [library.source(row).path for row in range(rows.start, rows.stop)]


def test_a_region_s_path_follows_its_edge():
    mask = np.zeros((48, 64), bool)
    BOX.cut(mask)[:] = True
    for region in (Region.of_mask(mask), Region.of_boxes([BOX])):
        points = np.array(re.findall(r"[\d.]+", region.path), float).reshape(-1, 2)
        assert [*points.min(0), *points.max(0)] == pytest.approx(BOX, abs=0.5)
    assert Region.of_boxes([]).path == ""


def test_heat_outside_the_scan_is_named_or_not_drawn():
    pixels, heat = np.zeros((256, 256), np.uint8), np.zeros((8, 8))
    pixels[:, 64:192] = speckle(256, 128)
    frame, heat[4, 4], heat[0, 0] = Frame(pixels), 3, -1
    said = HeatMap.over(frame, frame.whole, heat)
    assert said.note.startswith("25% of this map lies outside") and np.array_equal(said.values, heat)
    heat[0, 0] = 0.1
    quiet = HeatMap.over(frame, frame.whole, heat)
    assert (quiet.note, quiet.values[0, 0], quiet.values[4, 4]) == ("", 0, 3)


@pytest.mark.parametrize("method", METHODS)
def test_the_lesion_and_the_rest_add_up_to_the_risk(scorer, files, method):
    new = opened(scorer, Source.from_path(files[0])).corrected({files[0].name: {0: [BOX]}})
    case = replace(new.case, method=method)
    start, lesion, rest, _ = lesion_waterfall(case)
    assert expit(rest.end) == pytest.approx(case.risk().value) and lesion.start == start.end
    # Under one fold model and for one image, every pooling's step is the sum of the heat map.
    encoded = replace(new.scored.encoded, folds=case.folds[:1])
    encoded = replace(encoded, finders={case.folds[0]: encoded.finders[case.folds[0]]})
    lesion = lesion_waterfall(replace(case, all_scores=scorer.score(encoded)))[1]
    heat = lesion_maps(scorer, encoded, METHODS[method].head)
    assert lesion.end - lesion.start == pytest.approx(heat.sum(), abs=1e-2)


def test_a_cohort_case_says_where_no_lesion_was_found(outlined_study, tiny_study):
    cases = [cohort_case(outlined_study, bag) for bag in outlined_study.bags["bag"]]
    assert [case.has_lesion for case in cases] == [bool(case.label) for case in cases]
    assert all(("No lesion was found" in lesion_in_words(case)) != case.has_lesion for case in cases)
    assert not any("region" in details for case in cases for details in case.details.values())
    plain = cohort_case(tiny_study, "P003")
    assert not plain.regions and not lesion_in_words(plain)


def test_a_saved_case_keeps_its_boxes_and_its_risk_and_can_go_back(scorer, files):
    unaided = opened(scorer, CLIP, *map(Source.from_path, files[:2]))
    corrected = unaided.corrected({CLIP.name: {1: [BOX]}, files[0].name: {0: [BOX]}})
    assert corrected.case.risk().value != pytest.approx(unaided.case.risk().value, abs=1e-3)
    assert corrected.case.uncorrected_risk == unaided.case.risk()
    assert corrected.without([1]).uncorrected_risk.value == pytest.approx(unaided.without([1]).risk().value)
    assert corrected.without([0, 1]).uncorrected_risk is None

    saved = files_of(corrected)
    again, report = opened(scorer, zipped(saved)), saved[REPORT].decode()
    assert json.loads(saved[RECORD])["format"] == 3
    assert risks_of(again.case) == risks_of(corrected.case)
    assert [frame.boxes for frame in again.case.regions[0].values()] == [None, (BOX,)]
    drawings = map(base64.b64decode, re.findall(r"svg\+xml;base64,([^\"]+)", report))
    assert [b'<rect x="44" y="30"' in drawing for drawing in drawings][1:] == [True, False]
    assert "With the corrected box" in report and report.count("box corrected") == 2
    back = again.corrected({name: {} for name in again.scored.bag.names})
    assert risks_of(back.case) == risks_of(unaided.case) and back.case.uncorrected is None


def test_predict_gives_regions_and_takes_them(outlined_study, files, capsys):
    def predict(*options):
        return milcore_json(capsys, "predict", outlined_study.folder, *files, *options)["images"]

    unaided, corrected = predict(), predict("--region", f"{files[0]}=44,30,58,44")
    true_box = ImageLibrary(outlined_study).outlines(outlined_study.rows("P003").start)[0].box
    for image, box in ((unaided[0], true_box), (corrected[0], BOX)):
        x, y = image["region"]["peak"]
        assert box.left <= x < box.right and box.top <= y < box.bottom
        assert image["region"]["box"] == pytest.approx(box, abs=5) and image["region"]["presence"] > 0.5
    assert corrected[0]["probability"] != unaided[0]["probability"]
    assert [image["region"] for image in corrected[1:]] == [image["region"] for image in unaided[1:]]


@pytest.mark.parametrize(
    ("regions", "message"),
    [
        ({"other.png": BOX}, "other.png, which is not among the scored images: .*P003_0.png"),
        ({"P003_0.png": (10, 10, 70, 20)}, "P003_0.png .* outside the image's 64 × 48"),
        ({"P003_0.png": (30, 10, 20, 20)}, "ends before it starts"),
        ({"P003_0.png": (0.1, 0.1, 0.5, 0.5)}, "in pixels"),
        ({"P003_0.png": (1, 2, 3)}, "not four numbers"),
        ({"P003_0.png": (1, 2, 3, np.nan)}, "not four numbers"),
    ],
)
def test_a_bad_region_is_named(outlined_study, files, regions, message):
    with pytest.raises(MilcoreError, match=message):
        milcore.predict(outlined_study, files, regions=regions)


def test_a_study_without_outlines_refuses_a_region(tiny_study, files):
    with pytest.raises(MilcoreError, match="trained without outlines"):
        milcore.predict(tiny_study, files, regions={files[0].name: BOX})


def test_the_section_matches_a_loop_over_the_selected_images(outlined_study):
    study, library = outlined_study, ImageLibrary(outlined_study)
    selection = Selection(validations=("kfold",), centres=("North",), resamples=50)
    selected = Selected(PredictionSet.from_study(study), selection)
    (series,) = selected.leads(selected.risks)
    hits, areas, false_finds = [], [], []
    for row in np.flatnonzero(study.images["bag"].isin(series.rows["id"])):
        (outline,), (found,) = library.outlines(row), study.found(row, "kfold")
        if outline.is_empty:
            false_finds.append(found.is_lesion)
        else:
            (x, y), box = found.region.peak, outline.box
            hits.append(box.left <= x < box.right and box.top <= y < box.bottom)
            areas.append(box.area / found.region.area.area)
    measured = lesion_measures(series, study, resamples=50)
    assert (measured.images, measured.empty_images) == (len(hits), len(false_finds))
    assert (measured.hit.estimate, measured.false_finds.estimate) == (np.mean(hits), np.mean(false_finds))
    assert measured.chance == pytest.approx(np.mean(areas), abs=0.01)
    assert measured.dice.lower < measured.dice.estimate < measured.dice.upper
    assert misses(study, "kfold")["bag"].isin(series.rows["id"]).sum() == hits.count(False)
    assert f"{len(hits)} images" in finding_the_lesion(selected).answers[0].text


def test_evaluate_gives_each_validation_its_own_regions(capsys):
    study = open_study("breast-ultrasound")
    document = milcore_json(capsys, "evaluate", study.folder, "--resamples", 1)
    hits = {result["validation"]: result["regions"]["hit"]["estimate"] for result in document["results"]}
    assert hits == {name: pytest.approx(np.nanmean(study.findings(name).hit)) for name in ("kfold", "loco")}


def test_evaluate_the_card_and_the_methods_tell_of_the_outlines(outlined_study, capsys):
    study = outlined_study
    regions = milcore_json(capsys, "evaluate", study.folder, "--resamples", 20)["regions"]
    findings = study.findings("kfold")
    for name in ("hit", "dice"):
        assert regions[name]["estimate"] == pytest.approx(np.nanmean(getattr(findings, name)))
    said = f"{regions['images']} images with a lesion outlined"
    assert said in model_card(study)
    assert said in str(model_sections(study.manifest, study.images, ["gated"], ["kfold"]))
