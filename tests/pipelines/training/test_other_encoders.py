"""Studies on an encoder from a folder or a checkpoint: trained, moved, scored and explained."""

import json
import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import milcore
from milcore.mil.encoders import supplied_weights
from milcore.pipelines.inference.heatmap import heat_map
from milcore.pipelines.inference.scorer import Scorer
from tests.mil.nn.test_transformers import STAGES, VIT, published
from tests.mil.nn.test_weights import NARROW
from tests.pipelines.inference.test_heatmap import hottest_square, marked_and_plain
from tests.tiny import write_cohort

pytestmark = pytest.mark.slow
QUICK = {
    "preprocessing.size": 128,
    "folds": 2,
    "epochs": 1,
    "methods": "instance-mean",
    "validation": "kfold",
}


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    return write_cohort(tmp_path_factory.mktemp("cohort"), patients=12)


def trained(cohort, folder):
    return milcore.train(cohort, folder.with_suffix(".study"), settings=QUICK | {"encoder": str(folder)})


def heat_for_the_mark(study, *, textured):
    """The map of a classifier that looks for whatever the mark changes."""
    scorer, fold = Scorer(study), study.manifest.model_folds[0]
    images, head = marked_and_plain(textured=textured), scorer.heads[fold, "instance"]
    marked, plain = scorer.encode(images).features[fold, "instance"]
    head.classifier.weight.copy_((marked - plain) * head.scale)
    return heat_map(scorer, images[0], "instance", folds=[fold])


def test_a_study_on_a_checkpoint_needs_only_its_converted_weights(cohort, tmp_path, monkeypatch):
    monkeypatch.setenv("MILCORE_HOME", str(tmp_path / "home"))
    folder = tmp_path / "eyes"
    published(folder, "ResNetModel", **STAGES)
    torch.save(load_file(folder / "model.safetensors"), folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()
    study = trained(cohort, folder)
    recipe = study.manifest.recipe
    assert (recipe.encoder, study.manifest.encoder.version) == ("local/eyes", 2)
    assert str(tmp_path) not in json.dumps(study.manifest.encoder.config)
    heat = heat_for_the_mark(study, textured=False)
    assert hottest_square(heat) == (0, 3)

    shutil.move(recipe.encoder_weights, supplied_weights(recipe.encoder))
    shutil.rmtree(folder)
    assert np.array_equal(heat_for_the_mark(study, textured=False), heat)


def test_the_same_weights_give_the_same_heat_map_through_either_library(cohort, tmp_path):
    published(tmp_path / "one", "Dinov2WithRegistersModel", **VIT | {"image_size": 128})
    shutil.copytree(tmp_path / "one", tmp_path / "other")
    arguments = NARROW | {"depth": 4, "patch_size": 16}
    config = {"architecture": "vit_small_patch14_reg4_dinov2", "model_args": arguments}
    (tmp_path / "other" / "config.json").write_text(
        json.dumps(config | {"mean": [0.25] * 3, "std": [0.5] * 3})
    )
    one, other = (
        heat_for_the_mark(trained(cohort, tmp_path / name), textured=True) for name in ("one", "other")
    )
    assert one.std() > 0 and one == pytest.approx(other, abs=1e-3 * float(np.abs(other).max()))


def test_a_fine_tuned_study_needs_nothing_of_its_folder(cohort, tmp_path):
    start = published(tmp_path / "eyes", "Dinov2Model", **VIT).layernorm.weight
    tuning = {
        "encoder": str(tmp_path / "eyes"),
        "freezing": "partial",
        "features": "pooled",
        "optimiser": "adamw",
    }
    study = milcore.train(cohort, tmp_path / "study", settings=QUICK | tuning)
    shutil.rmtree(tmp_path / "eyes")
    with Scorer(study).backbone(study.manifest.model_folds[0], "instance") as backbone:
        assert 0 < (backbone.encoder.network.layernorm.weight - start).abs().max() < 0.2
