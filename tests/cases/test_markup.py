import re
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from markupsafe import escape

from milcore.analysis.percent import format_risk
from milcore.cases import markup
from milcore.cases.case import cohort_case
from milcore.cases.markup import case_report
from milcore.cases.sample import sample_case
from milcore.cases.thumbnails import Thumbnail, cohort_thumbnail
from milcore.cohort import simulate
from milcore.imaging import digest, prepare, read
from milcore.mil.methods import method_title
from milcore.study import ImageLibrary, Study, open_study


def no_picture(image):
    return Thumbnail()


def test_the_waterfall_runs_from_the_bias_to_the_risk(tiny_study):
    case = cohort_case(tiny_study, "P003", method="gated").without([1])
    table = markup.reasons(case).replace("−", "-")
    start, *steps, end = map(float, re.findall(r'"number">([-+]?\d+\.\d+)<', table))
    assert sorted(re.findall(r">Image (\d)", table)) == ["1", "3", "4"]
    assert start + sum(steps) == pytest.approx(end, abs=0.025)
    assert [abs(step) for step in steps] == sorted(map(abs, steps), reverse=True)


def test_the_report_follows_the_lead_method(tiny_study):
    for method in tiny_study.methods:
        case = cohort_case(tiny_study, "P003", method=method)
        report, title = case_report(case, no_picture, None), re.escape(method_title(method))
        assert f'"risk">{escape(format_risk(case.scores.probability(method), 0.5))}<' in report
        assert re.search(f'lead-method"[^>]*>{title}<', report) and re.search(f'"true">{title}<', report)
        attending = method if method in case.scores.attention_methods else "gated-uncertainty"
        assert f"attention under {method_title(attending)}\n" in report


def test_right_or_wrong_is_said_of_the_risk_that_is_shown(tiny_study):
    case = cohort_case(tiny_study, "P003")
    highest = int(case.scores.image_probabilities().argmax())
    whole, fewer = case.risk().value, case.without([highest]).risk().value
    case = cohort_case(tiny_study, "P003", threshold=(whole + fewer) / 2)
    assert "Model was right" in markup.risk_card(case, None)
    assert "Model was wrong" in markup.risk_card(case.without([highest]), None)


def test_many_columns_fold_away(tiny_study):
    study = Study(tiny_study.folder)
    study.bags = study.bags.join(pd.DataFrame({f"column {n}": "value" for n in range(130)}, study.bags.index))
    case = cohort_case(study, "P003")
    assert len(case.columns) == 131 and case.description.startswith("North · Age: 43 · Column 0: value")
    assert len(case.description) < 120


def test_a_single_image_has_no_attention_to_show(tiny_study):
    case = cohort_case(tiny_study, "P000", method="gated")
    assert "Attention" not in markup.reasons(case)
    assert "attention under" not in case_report(case, no_picture, None)


def test_a_risk_is_doubted_while_it_counts_an_unfamiliar_image(tiny_study):
    case = replace(cohort_case(tiny_study, "P003"), unfamiliar=frozenset([2]))
    assert "Not reliable" in markup.risk_card(case, None)
    assert "Not reliable" not in markup.risk_card(case.without([2]), None)


def test_the_report_names_the_model_and_keeps_text_as_text(tiny_study):
    text = "<u>$name & co</u>"
    case = replace(cohort_case(tiny_study, "P003"), name=text, description=text, warnings=(text,))
    report = case_report(
        case, partial(cohort_thumbnail, ImageLibrary(tiny_study), size=64), None, review=[text]
    )
    assert "<u>" not in report and report.count("&lt;u&gt;$name &amp; co") == 5
    assert tiny_study.manifest.id in report and "research use only" in report
    assert report.count('src="data:image/jpeg') == 4 and "http" not in report


def test_the_sample_case_is_new_to_the_model():
    study = open_study("simulated-ovarian")
    sample = sample_case(study)
    sources = sample.sources
    seen = {
        digest(prepare(read(source).frames[0], study.manifest.recipe.preprocessing)) for source in sources
    }
    assert len(seen) == len(sources) > 1 and not seen & study.training_digests
    assert "simulated" in sample.note and tuple(sample.values) == study.manifest.clinical.names


def test_the_sample_case_is_from_a_centre_that_the_model_knows(monkeypatch):
    study, drawn = open_study("simulated-ovarian-kinds"), []
    monkeypatch.setattr(simulate, "render", lambda *which: drawn.append(which) or np.zeros((8, 8), np.uint8))
    note = sample_case(study).note
    simulation, stem = drawn[0]
    row = simulate.cohort_table(simulation).set_index("image").loc[f"images/{stem}.png"]
    assert row["center"] in set(study.bags["center"]) and note.endswith(f"drawn as {row['diagnosis']}.")
