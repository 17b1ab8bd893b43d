import base64
import io
from dataclasses import replace

import pytest
from PIL import Image

from milcore.cases import markup, names
from milcore.cases.case import cohort_case
from milcore.cases.explanation import clinical_waterfall, neutral_image_risk, which_counted
from milcore.cases.markup import case_report
from milcore.cases.thumbnails import Thumbnail, cohort_thumbnail
from milcore.study import ImageLibrary, open_study
from milcore.tables.dictionary import Dictionary
from tests.cases.clips import VIEWS, clip_study


@pytest.fixture(scope="module")
def study(home, tiny_settings):
    return clip_study(home, tiny_settings)


@pytest.mark.parametrize(
    ("files", "views", "clips", "expected"),
    [
        (["patient_37_L1.mp4", "a/patient_37_R2.mp4"], ["", ""], [0, 1], {0: "L1", 1: "R2"}),
        (
            ["P37 apical.avi", "P37 lateral.avi", "P37 still.png"],
            [""] * 3,
            [0, 1],
            {0: "apical", 1: "lateral"},
        ),
        (["patient_37_L1.mp4"], [""], [0], {0: "L1"}),
        (["P37.mp4"], [""], [0], {0: "Clip 1"}),
        (["1.2.840.5", "1.2.840.6"], ["", ""], [1], {1: "Clip 2"}),
        (["x_L1_a.mp4", "x_L1_b.mp4", "x_R1.mp4"], [""] * 3, [0, 1, 2], {0: "Clip 1", 1: "Clip 2", 2: "R1"}),
        (["a.png", "b.png", "c.png"], ["long", "long", "cross"], [], {2: "cross"}),
        (["a.png", "b.png"], ["2", "1"], [], {}),
    ],
)
def test_each_name_belongs_to_one_image(files, views, clips, expected):
    assert names.labels(files, views, clips) == expected


def test_its_own_label_leads_an_images_details_and_blank_columns_are_left_out():
    first = {"side": "left", "probe": "", "depth": "4", "view": "L1", "image_label": ""}
    details = names.details(
        [first, first | {"view": "R1", "image_label": "benign"}], {0: "L1", 1: "R1"}, Dictionary()
    )
    assert list(details[1].items()) == [("Image label", "benign"), ("Depth", "4"), ("Side", "left")]
    assert list(details[0]) == list(details[1])


def test_a_clip_is_one_image_with_a_name_its_columns_and_true_proportions(study):
    case = cohort_case(study, "C5")
    assert [case.title(image) for image in range(case.size)] == list(VIEWS)
    assert case.details == {place: {"Grade": str(place)} for place in range(3)}
    assert [len(frames) for frames in case.clips.values()] == [3] * 3
    assert "Image" not in markup.reasons(case)
    url = cohort_thumbnail(ImageLibrary(study), 0, size=320).url
    assert Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))).size == (64, 64)


def test_the_clinical_methods_show_their_held_out_predictions(study):
    for row in study.predictions.query("method in ('clinical', 'combined')").itertuples():
        case = cohort_case(study, row.id, row.validation, method=row.method)
        assert case.risk().value == pytest.approx(row.probability, abs=1e-5)
        steps = clinical_waterfall(case)
        assert steps[-1].risk == case.risk().text
        assert [step.start for step in steps[1:]] == pytest.approx([step.end for step in steps[:-1]])


def test_the_images_are_one_step_whose_direction_the_sentence_explains():
    study, directions = open_study("simulated-ovarian"), set()
    for bag in study.bags["bag"][:12]:
        case = cohort_case(study, bag, method="combined")
        neutral, (clinical, images, combined) = neutral_image_risk(case), clinical_waterfall(case)[-3:]
        assert (images.start, images.end) == (clinical.end, combined.end)
        level = study.manifest.clinical.explain(
            case.columns, [[1 - neutral, neutral]], held_out=case.held_out
        )
        assert level.probability("combined") == pytest.approx(case.risk("clinical").value)
        if abs(images.end - images.start) > 0.5:
            directions.add(direction := "raise" if images.end > images.start else "lower")
            assert f"So these {direction} it." in markup.reasons(case)
    assert len(directions) == 2


def test_unticking_moves_the_combined_risk_and_not_the_clinical(study):
    case = cohort_case(study, "C5", method="combined")
    fewer = case.without([int(case.scores.image_probabilities().argmax())])
    assert fewer.risk().value < case.risk().value and fewer.risk("clinical") == case.risk("clinical")
    assert which_counted(case).startswith("Combined takes the images' risk from Instance+Mean.")


def test_the_variables_lead_and_a_missing_one_is_said(study):
    case = cohort_case(study, "C5", method="clinical")
    assert case.description.endswith("Age: 50") and "ward" in case.columns
    assert "Missing" not in markup.risk_card(case, None)
    report = case_report(unknown := replace(case, columns={}), lambda image: Thumbnail(), None)
    assert "Missing or out of range: Age." in report and "Clinical variables." in report
    assert "stands in for the missing Age." in report
    assert unknown.risk().value != case.risk().value
