"""Every section of the analysis pages, on tables that have no answer to give."""

import re
import secrets
import sys
from types import ModuleType
from urllib.parse import parse_qs

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from streamlit.testing.v1 import AppTest

from milcore.analysis.prediction_set import PredictionSet
from milcore.analysis.report import contents
from milcore.ui.analysis.source import UPLOAD, UploadedTable
from tests.analysis.studies import made_up_study
from tests.analysis.tables import selected_of, simulated_table
from tests.test_docs import DOCS, blocks

SECTIONS = [
    ("calibration", "curve=spline3"),
    ("calibration", "calibration=Bends"),
    ("calibration", "calibration=Recalibration"),
    ("performance", ""),
    ("performance", "performance=Papers' tables&summary=fold-mean"),
    ("performance", "performance=ROC and precision"),
    ("performance", "performance=Risks by outcome"),
    ("performance", "performance=Threshold"),
    ("performance", "performance=Differences"),
    ("calibration", "calibration=Each method"),
    ("centres", ""),
    ("centres", "groups=Subgroups&splits=fold"),
    ("utility", ""),
    ("cohort", ""),
]
TABLE = simulated_table(60)
AWKWARD = {
    "one outcome": (TABLE.assign(label=0), "same outcome"),
    "separation": (TABLE.assign(label=(TABLE["probability"] > 0.5) * 1), "separate the two outcomes"),
    "only 0 and 1": (TABLE.assign(probability=TABLE["probability"].round(), probability_b=0), "are 0 or 1"),
    "one row": (TABLE[["label", "probability"]].head(1), "too few"),
}


def script():
    import runpy

    import streamlit as st

    from milcore.locations import bundle
    from milcore.ui import shell

    with shell.errors_as_messages():
        runpy.run_path(str(bundle() / f"pages/{st.session_state.page}.py"))


def opened(page, query, **state):
    """Open a page at an address, in a browser session of its own."""
    app = AppTest.from_function(script, default_timeout=180)
    for key, value in {"page": page, **state}.items():
        app.session_state[key] = value
    app.query_params.update(query)
    app.run()
    assert not app.exception, (page, query)
    return app


def texts_of(table, addresses):
    """Yield what each page shows of an uploaded table."""
    upload = UploadedTable(secrets.token_hex(), "table.csv", table.to_csv(index=False).encode(), None)
    for page, query in addresses:
        app = opened(page, parse_qs(query), **{UPLOAD: upload})
        texts = [each.value for kind in (app.markdown, app.caption, app.error, app.info) for each in kind]
        yield " ".join([*texts, *(each.proto.body for each in app.get("html"))]).replace("\\", "")


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_tables_give_reasons(name):
    table, reason = AWKWARD[name]
    texts = list(texts_of(table, SECTIONS))
    shown = " ".join(texts)
    assert "Emax" in texts[1]
    assert reason in shown
    assert not re.search(r"\b(nan|inf|NaN)\b|>None<", shown)


@pytest.mark.parametrize(
    ("scale", "cause"), [(lambda p: p * 100, "holds percentages"), (lambda p: 8 * p - 4, "looks like logits")]
)
def test_a_column_that_is_not_probabilities_names_the_cause(scale, cause):
    (shown,) = texts_of(TABLE.assign(probability=scale(TABLE["probability"])), SECTIONS[:1])
    assert cause in shown


def test_the_thresholds_that_came_with_a_table_hold_until_switched_off():
    table = TABLE.assign(threshold=TABLE["fold"] / 10)
    choices = ["performance=Threshold", "performance=Threshold&threshold=80"]
    own, chosen = texts_of(table, [("performance", each) for each in choices])
    events = table[table["label"] == 1]
    for shown, threshold in ((own, events["threshold"]), (chosen, 0.8)):
        sensitivity = re.search(r'class="estimate">([0-9.]+)', shown)[1]
        assert float(sensitivity) == pytest.approx((events["probability"] >= threshold).mean(), abs=5e-4)


@pytest.mark.parametrize(
    ("page", "heading"), [("performance", "Mean over folds"), ("calibration", "Pooled over folds")]
)
def test_tables_say_how_folds_combine_where_the_default_is_their_mean(monkeypatch, page, heading):
    monkeypatch.setattr(PredictionSet, "summary", "fold-mean")
    (shown,) = texts_of(TABLE, [(page, "layout=rhode")])
    assert f'<th scope="col">{heading}</th>' in shown


def test_clinical_methods_and_a_score_stand_on_every_page():
    rows = simulated_table(240).drop(columns="probability_b")
    grades = (1 + 4 * rows["probability"]).round().astype(int).astype(str).mask(rows.index >= 200, "")
    noise = np.random.default_rng(0).uniform(0.8, 1, (3, len(rows)))
    methods = zip(("instance-mean", "clinical", "combined"), noise, strict=True)
    table = pd.concat(
        rows.assign(method=m, probability=rows["probability"] * n, orads=grades) for m, n in methods
    )
    pages = [("calibration", ""), ("performance", "performance=Papers' tables"), *SECTIONS[7:9]]
    pages += [("utility", ""), ("report", "")]
    sections = [(page, f"{query}&scores=orads") for page, query in pages]
    calibration, summary, threshold, differences, utility, report = texts_of(table, sections)
    for shown in (calibration, summary, threshold, differences, utility):
        assert all(title in shown for title in ("Clinical", "Combined", "O-RADS"))
    assert "Left out: 'O-RADS'. A score that is no probability has no calibration." in calibration
    assert "has no decision curve" in utility
    assert "On the 200 cases that have both, O-RADS" in summary
    assert f"{roc_auc_score(rows['label'][:200], grades[:200].astype(int)):.3f}" in summary
    assert "DeLong's test is not valid" in differences
    assert "O-RADS" in report


def test_a_model_without_its_cohort_says_so(tmp_path, monkeypatch):
    monkeypatch.setenv("MILCORE_HOME", str(tmp_path))
    made_up_study(tmp_path / "studies" / "gift", "vit", manifest={"model_only": True})
    for page in ("calibration", "cohort", "report"):
        app = opened(page, {}, study="gift")
        assert "model" in app.error[0].value
        assert "damaged" not in app.error[0].value


def test_a_failed_report_says_why_beside_its_button():
    query = {"cuts.age": "500", "methods": "instance-mean", "scheme": "kfold"}
    app = opened("report", query, study="simulated-ovarian")
    app.button[-1].click().run()
    (card,) = [block for block in app.main.children.values() if getattr(block, "error", ()) and block.button]
    assert "leaves no case on one side" in card.error[0].value
    assert (card.button[0].label, app.get("progress")) == ("Make the report", [])


def test_the_architectures_new_question_shows_on_its_page_and_in_the_report(monkeypatch):
    section, page = blocks(DOCS / "architecture.md", "python")
    module = ModuleType("milcore.analysis.sections.extremes")
    exec(section, vars(module))
    monkeypatch.setitem(sys.modules, module.__name__, module)
    monkeypatch.setattr(contents, "SECTIONS", (*contents.SECTIONS, module.extremes))
    table = TABLE.assign(probability_b=[0.995] * 7 + [0.5] * 53)
    app = AppTest.from_string(page, default_timeout=90)
    app.session_state[UPLOAD] = UploadedTable("extremes", "t.csv", table.to_csv(index=False).encode(), None)
    assert "Up to 7 cases" in app.run().get("html")[0].proto.body
    assert "Up to 7 cases get a risk above 99%." in map(str, contents.assemble(selected_of(table)).blocks)


def test_counting_cases_needs_neither_a_recalibration_nor_a_readable_cut_off():
    query = parse_qs("recalibration=logistic&scores=age&cutoffs.age=abc&centre=Centre K&subgroup.ascites=yes")
    app = opened("cohort", query, study="simulated-ovarian")
    assert not app.error
    assert "simulated case" in app.get("html")[0].proto.body
