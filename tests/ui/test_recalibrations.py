from streamlit.testing.v1 import AppTest

from milcore.study.recalibrations import find_recalibration
from tests.analysis.studies import made_up_study


def script(validation, model):
    from milcore.ui.studies.external import _recalibrate

    _recalibrate(validation, model, "gated")


def test_each_hospital_of_a_validation_is_recalibrated_from_its_own_cases(tmp_path, monkeypatch):
    monkeypatch.setenv("MILCORE_HOME", str(tmp_path))
    model = made_up_study(tmp_path / "source", "vit")
    external = {"id": "feed", "trained_on": model.manifest.id, "validations": ("external",)}
    validation = made_up_study(tmp_path / "hospitals", "vit", draw=1, manifest=external)
    rows = validation.predictions
    rows["validation"], rows["center"] = "external", rows["fold"].map({"1": "East"}).fillna("West")
    app = AppTest.from_function(script, args=(validation, model), default_timeout=90).run()
    (button,) = app.selectbox[0].select("West").run().button
    assert button.label == "Recalibrate for West"
    assert button.click().run().button[0].label == "Score a new case with it"
    saved = find_recalibration(model, "West")
    assert (saved.n, saved.averaged) == (rows.query("center == 'West'")["id"].nunique(), True)
