import shutil
import zipfile

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.special import expit, logit

import milcore
from milcore import MilcoreError
from milcore.pipelines.inference.scorer import Scorer
from tests.running import milcore_command, milcore_json
from tests.tiny import write_cohort, write_encoder


@pytest.fixture(scope="module")
def new_cohort(tmp_path_factory):
    return write_cohort(tmp_path_factory.mktemp("new"), patients=12, seed=1, prefix="N")


def files_of(table, patient):
    return sorted((table.parent / "images").glob(f"{patient}_*"))


def test_the_command_scores_files_as_one_bag(tiny_study, new_cohort, capsys):
    document = milcore_json(capsys, "predict", "tiny", *files_of(new_cohort, "N003"))
    risks = {method: entry["probability"] for method, entry in document["methods"].items()}
    assert tuple(risks) == tiny_study.methods
    assert [image["name"] for image in document["images"]] == [f"N003_{view}.png" for view in range(4)]
    assert risks["instance-mean"] == pytest.approx(np.mean([i["probability"] for i in document["images"]]))
    assert sum(image["attention"]["gated"] for image in document["images"]) == pytest.approx(1)
    folds = document["methods"]["gated"]["fold_probabilities"]
    assert risks["gated"] == pytest.approx(expit(logit(folds).mean()))
    assert (
        risks["gated"]
        > 0.5
        > milcore.predict(tiny_study, files_of(new_cohort, "N007")).probabilities["gated"]
    )


def test_a_zip_with_a_bad_file_gives_the_risk_of_the_good_ones_and_says_so(tiny_study, new_cohort, tmp_path):
    files = files_of(new_cohort, "N002")
    with zipfile.ZipFile(tmp_path / "case.zip", "w") as archive:
        archive.writestr("broken.png", b"\x89PNG")
        for file in files:
            archive.write(file, file.name)
    zipped = milcore.predict(tiny_study, tmp_path / "case.zip")
    assert zipped.probabilities == pytest.approx(milcore.predict(tiny_study, files).probabilities)
    assert "broken.png was left out" in zipped.warnings[0]


def test_doubtful_input_is_warned_of(tiny_study, tiny_cohort, new_cohort, tmp_path):
    def warnings(files):
        return " ".join(milcore.predict(tiny_study, files).warnings)

    Image.new("L", (64, 48)).save(tmp_path / "black.png")
    Image.linear_gradient("L").save(tmp_path / "ramp.png")
    assert "Blank: black.png" in warnings(tmp_path / "black.png")
    assert "Unlike the images this model was trained on: ramp.png" in warnings(tmp_path / "ramp.png")
    assert "has seen P001_0.png, P001_1.png in training" in warnings(files_of(tiny_cohort, "P001"))
    assert "2 different patients" in warnings(files_of(tiny_cohort, "P00[01]"))
    assert "trained on cases of 1 to 4" in warnings(new_cohort.parent / "images")
    assert warnings(files_of(new_cohort, "N001")) == ""


def test_nothing_to_score_is_an_error_without_a_traceback(tiny_study, tmp_path, capsys):
    code, out, err = milcore_command(capsys, "predict", "tiny", tmp_path / "gone.png", "--json")
    assert (code, out) == (1, "")
    assert "gone.png was left out. The file does not exist" in err


def test_other_encoder_weights_than_the_studys_are_refused(tiny_study, tmp_path):
    copy = shutil.copytree(tiny_study.folder, tmp_path / "copy")
    study = milcore.open_study(copy)
    recipe = study.manifest.recipe.changed(
        {"encoder_weights": str(write_encoder(tmp_path, "test_vit", seed=1))}
    )
    study.manifest = study.manifest.model_copy(update={"recipe": recipe})
    with pytest.raises(MilcoreError, match="are not those that the study"):
        Scorer(study)


def test_a_table_is_validated_as_its_bags_would_be_scored_alone(tiny_study, new_cohort, tmp_path, capsys):
    document = milcore_json(capsys, "predict", "tiny", new_cohort, "--out", tmp_path / "external")
    external = milcore.open_study(document["study"])
    alone = milcore.predict(tiny_study, files_of(new_cohort, "N003"))
    for method, risk in alone.probabilities.items():
        assert document["bags"][3]["methods"][method]["probability"] == pytest.approx(risk, abs=1e-5)
        assert external.scores("N003").probability(method) == pytest.approx(risk, abs=1e-5)
    assert {result.validation for result in milcore.evaluate(external, resamples=20)} == {"external"}
    assert not any("train" in warning and "unlike" not in warning for warning in document["warnings"])
    assert not any("has seen" in w for w in milcore.predict(external, files_of(new_cohort, "N003")).warnings)


def test_validation_warns_of_patients_and_images_from_training(tiny_study, tiny_cohort, tmp_path):
    table = pd.read_csv(tiny_cohort).query("patient < 'P004'").replace({"patient": {"P003": "renamed"}})
    table.assign(image=[tiny_cohort.parent / name for name in table["image"]]).to_csv(
        tmp_path / "t.csv", index=False
    )
    warnings = " ".join(milcore.validate(tiny_study, tmp_path / "t.csv", tmp_path / "out").manifest.warnings)
    assert "The training cohort has 3 patient ids of this one" in warnings
    assert "trained on 10 of these images" in warnings
