"""Before and after training again."""

import shutil

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from milcore.analysis.prediction_set import PredictionSet
from milcore.analysis.sections.participants import participants
from milcore.analysis.sections.revision import before_and_after
from milcore.analysis.selected import Selected
from milcore.analysis.selection import Selection
from milcore.study import Study, layout
from milcore.study.revisions import Changes, Revision, revision_files

OUTLINED = Changes(regions={"images/P000_0.png": "1 1 9 9"})


def selected(study):
    return Selected(PredictionSet.from_study(study), Selection(validations=("kfold",), resamples=200))


def with_risks(study, folder, strength, flipped=()):
    """Copy the study, with risks that follow its labels so strongly. The `flipped` labels then change."""
    table = study.predictions[layout.PREDICTION_COLUMNS].copy()
    noise = np.random.default_rng(0).normal(size=len(table))
    table["probability"] = 1 / (1 + np.exp(-noise - strength * (table["label"] - 0.5)))
    table["label"] ^= table["id"].isin(flipped)
    table.to_csv(shutil.copytree(study.folder, folder) / layout.PREDICTIONS, index=False)
    return Study(folder)


def revised(before, after, changes):
    revision = Revision(study=before.manifest.id, name=before.name, changes=changes)
    for name, data in revision_files(before, revision).items():
        (after.folder / name).write_bytes(data)
    shutil.rmtree(before.folder)
    return selected(after)


def lead_rows(study):
    return study.predictions.query("validation == 'kfold' and method == 'instance-mean'")


@pytest.mark.parametrize(
    ("then", "now", "verdict"),
    [(0, 4, "helped"), (4, 0, "made the model worse"), (1, 1, "did not clearly help")],
)
def test_one_sentence_says_whether_it_helped(tiny_study, tmp_path, then, now, verdict):
    studies = with_risks(tiny_study, tmp_path / "a", then), with_risks(tiny_study, tmp_path / "b", now)
    before, after = (roc_auc_score(rows["label"], rows["probability"]) for rows in map(lead_rows, studies))
    (answer,) = before_and_after(revised(*studies, OUTLINED)).answers
    assert answer.text.startswith(f"The outlines {verdict}: on the same 36 cases")
    assert f"from {before:.3f} to {after:.3f}" in answer.text


def test_corrected_labels_alone_are_no_gain_of_the_models(tiny_study, tmp_path):
    """The risks stay the same, and the three benign cases with the highest become malignant."""
    before = with_risks(tiny_study, tmp_path / "a", 1)
    errors = lead_rows(before).query("label == 0").nlargest(3, "probability")["id"]
    after = with_risks(tiny_study, tmp_path / "b", 1, errors)
    then, now = (
        roc_auc_score(rows["label"], rows["probability"]) for rows in map(lead_rows, (before, after))
    )
    chosen = revised(before, after, Changes(labels=dict.fromkeys(errors, "malignant")))

    answer, caution, table = before_and_after(chosen).blocks
    assert now > then and "corrections did not clearly help" in answer.text
    assert f"from {then:.3f} to {now:.3f}" in caution.text and "flatters" in caution.text
    assert table.unrounded()["AUROC"].tolist() == pytest.approx([then, now, now, 0])
    assert participants(chosen).blocks[-1].frame.iloc[-1].tolist() == [
        "Of those, with a corrected label",
        3,
        3,
    ]


def test_a_first_study_has_no_before(tiny_study):
    assert before_and_after(selected(tiny_study)).blocks == []
