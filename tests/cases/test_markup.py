import re
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import logit

from milcore.cases import markup
from milcore.cases.case import cohort_case
from milcore.cases.report import case_report
from milcore.cases.sample import sample_case
from milcore.imaging import digest, prepare, read
from milcore.study import ImageLibrary, open_study


@pytest.mark.parametrize(
    ("share", "text"), [(0, "<1%"), (0.006, "1%"), (0.994, "99%"), (1, ">99%"), (None, "–")]
)
def test_no_risk_reads_as_certain(share, text):
    assert markup.percent(share) == text


def test_the_waterfall_runs_from_the_bias_to_the_risk(tiny_study):
    case = cohort_case(tiny_study, "P003").without([1])
    table = markup.waterfall(case, "gated").replace("−", "-")
    start, *steps, end = map(float, re.findall(r'"number">([-+]?\d+\.\d+)<', table))
    assert sorted(re.findall(r"Image (\d)", table)) == ["1", "3", "4"]
    assert start + sum(steps) == pytest.approx(end, abs=0.025)
    assert [abs(step) for step in steps] == sorted(map(abs, steps), reverse=True)


def test_the_negligible_images_of_a_long_case_make_one_step():
    study = open_study("simulated-ovarian")
    case = cohort_case(study, study.bag_sizes.idxmax())
    table = markup.waterfall(case, "gated").replace("−", "-")
    *_, folded, end = map(float, re.findall(r'"number">([-+]?\d+\.\d+)<', table))
    apart = [int(number) - 1 for number in re.findall(r">Image (\d+)", table)]
    rest = np.delete(case.scores.contributions("gated"), apart)
    assert f">{len(rest)} other images<" in table and np.abs(rest).max() < 0.02
    assert (folded, end) == pytest.approx((rest.sum(), logit(case.risk("gated").value)), abs=0.005)


def test_a_single_image_has_no_attention_to_show(tiny_study):
    case = cohort_case(tiny_study, "P000")
    assert "Attention" not in markup.waterfall(case, "gated")
    assert "attention under" not in case_report(case, [None], None)


def test_a_risk_is_doubted_while_it_counts_an_unfamiliar_image(tiny_study):
    case = replace(cohort_case(tiny_study, "P003"), unfamiliar=frozenset([2]))
    assert "Not reliable" in markup.risk_card(case, None)
    assert "Not reliable" not in markup.risk_card(case.without([2]), None)


def test_the_report_names_the_model_and_keeps_text_as_text(tiny_study):
    text = "<u>$name & co</u>"
    case = replace(cohort_case(tiny_study, "P003"), name=text, description=text, warnings=(text,))
    report = case_report(case, ImageLibrary(tiny_study).frames("P003"), None, review=text)
    assert "<u>" not in report and report.count("&lt;u&gt;$name &amp; co") == 5
    assert tiny_study.manifest.id in report and "research use only" in report
    assert report.count('src="data:image/jpeg') == 4 and "http" not in report


def test_the_sample_case_is_new_to_the_model():
    study = open_study("simulated-ovarian")
    sources, note = sample_case(study)
    seen = {
        digest(prepare(read(source).frames[0], study.manifest.recipe.preprocessing)) for source in sources
    }
    assert len(seen) == len(sources) > 1 and not seen & study.training_digests
    assert "simulated" in note
