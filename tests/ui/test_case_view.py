import json
import shutil
from datetime import date
from pathlib import Path
from unittest.mock import MagicMock

import numpy as np
import pytest
from markupsafe import escape
from PIL import Image
from streamlit.testing.v1 import AppTest

import milcore
from milcore.analysis.percent import format_risk
from milcore.cases.case import cohort_case
from milcore.cases.markup import case_report
from milcore.cases.worklist import pack
from milcore.imaging import Source
from milcore.locations import bundle
from milcore.pipelines.inference.case_files import CaseFiles
from milcore.stats.recalibration import fit_recalibration
from milcore.stats.sample import Sample
from milcore.study import open_study
from milcore.study.images import UNVERIFIED, use_folder
from milcore.study.recalibrations import SavedRecalibration, save_recalibration
from milcore.ui.case import encoding
from milcore.ui.case.pixels import opening_order
from milcore.ui.case.upload import Upload


@pytest.mark.parametrize(
    ("methods", "headline"),
    [(["mil-mean", "gated"], "MIL+GA"), (["mil-max"], "MIL+Max"), (["instance-max"], "Instance+Max")],
)
@pytest.mark.parametrize("left_out", [[], [0, 2, 3]])
def test_a_study_with_few_methods_has_a_case_view(
    tiny_study, tmp_path, monkeypatch, methods, headline, left_out
):
    monkeypatch.setenv("MILCORE_HOME", str(tmp_path))
    manifest = shutil.copytree(tiny_study.folder, tmp_path / "studies" / "few") / "study.json"
    document = json.loads(manifest.read_text())
    document["recipe"]["methods"] = methods
    manifest.write_text(json.dumps(document))

    app = AppTest.from_file(str(bundle() / "pages/cases.py"), default_timeout=90)
    app.session_state["study"] = "few"
    app.query_params["case"] = "P003"
    app.run().session_state["case-pixels"].leave_out(left_out)
    assert not app.run().exception
    card = next(part.proto.body for part in app.get("html") if 'class="risk-card' in part.proto.body)
    assert f">{headline}</abbr>, from a model that never saw this patient" in card
    borrowed = "No image classifier was trained" in app.get("bidi_component")[0].proto.json
    assert borrowed == (methods != ["instance-max"])


@pytest.mark.parametrize("at_hand", [True, False])
def test_only_a_download_is_announced(monkeypatch, at_hand):
    screen, shown_by_then = MagicMock(), []
    monkeypatch.setattr(encoding, "st", screen)
    monkeypatch.setattr(encoding, "is_downloaded", lambda encoder: at_hand)
    monkeypatch.setattr(
        encoding, "_load", lambda *_: shown_by_then.extend(screen.empty().info.call_args_list)
    )
    encoding.load_scorer(open_study("breast-ultrasound"))
    assert ("Downloading the image encoder" in str(shown_by_then)) != at_hand


def page_of(script, study, *, upload=None, **address):
    app = AppTest.from_file(str(bundle() / f"pages/{script}.py"), default_timeout=90)
    app.session_state["study"] = study
    if upload:
        app.session_state["new-case"] = Upload(CaseFiles.of([Source.from_path(upload)]))
    app.query_params.update(address)
    assert not app.run().exception
    return app


def card_of(app):
    return next(part.proto.body for part in app.get("html") if 'class="risk-card' in part.proto.body)


@pytest.fixture
def own_home(tiny_study, tmp_path, monkeypatch):
    monkeypatch.setenv("MILCORE_HOME", str(tmp_path))
    shutil.copytree(tiny_study.folder, tmp_path / "studies" / "tiny")
    return tmp_path


def test_only_a_fitting_recalibration_is_offered_and_a_damaged_one_hides_no_risk(
    own_home, tiny_study, tiny_cohort
):
    file = tiny_cohort.parent / "images/P003_0.png"
    raw = card_of(page_of("new_case", "tiny", upload=file))
    mend = fit_recalibration(Sample.of([0, 1, 1, 1] * 5, [0.2, 0.1, 0.3, 0.2] * 5), "intercept")
    for centre, build in (("", "earlier"), ("Leuven", tiny_study.manifest.build)):
        saved = SavedRecalibration(
            centre, "intercept", 20, 15, date.today(), {"instance-mean": mend}, build, "x"
        )
        save_recalibration(tiny_study, saved)
    app = page_of("new_case", "tiny", upload=file)
    assert app.selectbox[0].options == ["Not recalibrated", "Recalibrated: Leuven"] and card_of(app) == raw
    app = page_of("new_case", "tiny", upload=file, recalibration="Leuven")
    app.query_params.clear()
    assert "recalibration for Leuven" in card_of(app.run())

    next(own_home.glob("recalibrations/*.json")).write_text("{")
    assert card_of(app.run()) == raw
    assert any("not recalibrated" in each.value and "damaged" in each.value for each in app.warning)


def test_a_model_without_its_cohort_scores_a_new_case_and_says_why_it_has_no_others(own_home, tiny_cohort):
    milcore.export_study("tiny", own_home / "model.zip", model_only=True)
    milcore.import_study(own_home / "model.zip", name="model")
    file = tiny_cohort.parent / "images/P003_0.png"
    app = page_of("new_case", "model", upload=file)
    risk = milcore.predict("tiny", [file]).probabilities["instance-mean"]
    assert f'"risk">{escape(format_risk(risk, 0.5))}<' in card_of(app) and "similar risk" not in card_of(app)
    assert "Try a sample case" not in [button.label for button in page_of("new_case", "model").button]
    assert "holds a model only" in page_of("cases", "model").info[0].value


def test_the_worklist_follows_a_view_that_is_chosen_while_it_is_open(three_class_study):
    def dialog():
        """A dialog runs again alone, with the arguments that it was opened with."""
        import streamlit as st

        from milcore.ui.case import navigation, worklist

        if "opened" not in st.session_state:
            study = st.session_state["cohort"]
            st.session_state["opened"] = navigation.worklist_of(study, navigation.read(study))
        worklist._dialog(st.session_state["opened"])

    app = AppTest.from_function(dialog, default_timeout=90)
    app.session_state["cohort"], tables = three_class_study, []
    app.run()
    for view in (["malignant"], ["benign"], []):
        next(box for box in app.multiselect if box.label == "Positive classes").set_value(view).run()
        assert not app.exception
        tables.append(app.get("bidi_component")[0].proto.json)
    assert len(set(tables)) == 3


def test_an_older_study_calls_a_converted_picture_unverified(own_home, tiny_study, tiny_cohort):
    table = own_home / "studies/tiny/images.csv"
    tiny_study.images.drop(columns="fingerprint").to_csv(table, index=False)
    for path in tiny_study.images["path"]:
        Image.open(tiny_cohort.parent / path).save(own_home / Path(path).with_suffix(".jpg").name)
    use_folder(study := open_study("tiny"), own_home)
    app = page_of("cases", "tiny", case="P003")
    assert UNVERIFIED in [caption.value for caption in app.caption]
    assert any("unverified</span>" in part.proto.json for part in app.get("bidi_component"))
    pictures = app.session_state["case-pixels"].images
    assert pictures.picture(0).note == "Unverified"
    assert "Unverified:" in case_report(cohort_case(study, "P003"), pictures.printed, None)


def test_next_among_missed_outlines_opens_the_following_miss():
    study = open_study("breast-ultrasound")
    findings, owners = study.findings("kfold"), study.images["bag"].to_numpy()
    worst = {}
    for row in sorted(np.flatnonzero(findings.hit == 0), key=lambda row: findings.dice[row]):
        worst.setdefault(owners[row], row - study.rows(owners[row]).start)
    unusual = [bag for bag, image in worst.items() if opening_order(cohort_case(study, bag))[0] != image][:2]
    app = page_of("cases", study.name, among=pack(study, unusual), misses="True")
    (following,) = set(unusual) - {app.session_state["case-selections"][study.name].case}
    app.button(key="case-next").click().run()
    assert json.loads(app.get("bidi_component")[0].proto.json)["first"] == worst[following]
    app.button(key="case-unlink").click().run()
    assert "misses" not in app.query_params
