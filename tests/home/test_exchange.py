"""A study works in the home that it travels to as it did in its own."""

import numpy as np
import pytest

import milcore
from milcore import locations
from milcore.cases.review.reviews import reviews, write_note
from milcore.errors import MilcoreError
from milcore.home.exchange import AUTHORS
from milcore.home.exporting import prepare_export
from milcore.home.housekeeping import rename_study
from milcore.home.importing import import_study
from milcore.imaging import Source
from milcore.study import ImageLibrary, Study
from milcore.study.authors import form_ids, read_form, save_answers
from milcore.study.recalibrations import REGISTER, recalibrations_of
from tests.home.zips import members, recalibrate
from tests.running import milcore_command, milcore_json


def test_the_recalibration_of_the_senders_register_goes_to_no_case_unasked(study, move_to):
    recalibrate(study, "intercept", REGISTER)
    sent = recalibrations_of(study).default
    file = Source.from_bytes("m.zip", prepare_export(study, model_only=True, recalibrations=[sent]).zipped())
    assert recalibrations_of(import_study(file, "back").study).usable == (sent,)
    move_to("recipient")
    found = recalibrations_of(import_study(file).study)
    assert (found.default, [saved.methods for saved in found.usable]) == (None, [sent.methods])


def test_a_model_scores_in_another_home_as_it_did_without_the_senders_encoder_file(study, move_to, tmp_path):
    recalibrate(study, "intercept", "Leuven")
    sent = recalibrations_of(study).usable
    case = [ImageLibrary(study).locate(path) for path in study.images["path"][1:3]]
    file = milcore.export_study(study, tmp_path / "model.zip", model_only=True, recalibrations=["leuven"])
    move_to("recipient")
    received = milcore.import_study(file)
    assert received.manifest.recipe.encoder_weights.startswith(str(locations.home()))
    assert milcore.predict(received, case).probabilities == milcore.predict(study, case).probabilities
    assert recalibrations_of(received).usable == sent
    with pytest.raises(MilcoreError, match="model only"):
        milcore.evaluate(received)
    again = members(prepare_export(received).zipped())
    assert again["study/summary.json"] == members(file.read_bytes())["study/summary.json"]


def test_a_whole_study_travels_with_its_reviews_and_replaces_nothing(study, move_to, tmp_path, capsys):
    write_note(study, "P003", "Seen in clinic")
    recalibrate(study, "intercept", "Leuven")
    file = tmp_path / "whole.zip"
    said = milcore_json(capsys, "export", "ours", "--out", file, "--reviews")
    assert [part["title"] for part in said["parts"] if part["patient_data"]] == [
        "Cohort",
        "Predictions",
        "Reviews",
    ]
    assert str(tmp_path.parent).encode() not in members(file.read_bytes())["study/study.json"]
    assert "never overwrites" in milcore_command(capsys, "export", "ours", "--out", file)[2]
    sent = reviews(study)

    move_to("recipient")
    recalibrate(study, "isotonic", "Leuven")
    assert "Nothing was imported" in milcore_command(capsys, "import", file, "--dry-run")[1]
    code, _, warned = milcore_command(capsys, "import", file)
    received = milcore.open_study("ours")
    assert (code, received.folder.parent) == (0, locations.user_studies())
    assert received.predictions.equals(study.predictions)
    assert np.array_equal(received.embeddings, study.embeddings)
    assert reviews(received) == sent
    assert "it was kept" in warned
    assert [each.kind for each in recalibrations_of(received).usable] == ["isotonic"]
    code, _, refused = milcore_command(capsys, "import", file)
    assert (code, "already a study named 'ours'" in refused) == (1, True)


def test_the_authors_answers_follow_a_rename_travel_whole_and_replace_none(study, move_to):
    save_answers(form_ids(study), {"dates": "From 2019 to 2023.", "ethics": "Approved (S1)."})
    study = Study(rename_study(study.folder, "renamed"))
    assert AUTHORS not in members(prepare_export(study, model_only=True).zipped())
    file = Source.from_bytes("ours.zip", prepare_export(study).zipped())
    move_to("recipient")
    save_answers(form_ids(study), {"ethics": "Waived."})
    imported = import_study(file)
    assert read_form(form_ids(imported.study)).answers == {"dates": "From 2019 to 2023.", "ethics": "Waived."}
    assert imported.notes == ("You have other answers in the authors' form, and they were kept.",)


def test_a_shipped_study_is_imported_beside_itself(move_to, tmp_path):
    move_to("home")
    file = milcore.export_study("simulated-cornea", tmp_path / "cornea.zip")
    assert file.stat().st_mode & 0o777 == 0o600
    assert milcore.import_study(file).name == "simulated-cornea-copy"
