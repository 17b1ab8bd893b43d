import numpy as np
import pytest
import torch

import milcore
from milcore.pipelines.inference.heatmap import GRID, heat_map
from milcore.pipelines.inference.scorer import Scorer
from tests.tiny import write_cohort, write_encoder

pytestmark = pytest.mark.slow
SIZE = 128


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    return write_cohort(tmp_path_factory.mktemp("cohort"), patients=12)


def scorer_of(cohort, folder, encoder, **settings):
    weights = str(write_encoder(folder, encoder))
    settings |= {"encoder": encoder, "encoder_weights": weights, "preprocessing.size": SIZE}
    settings |= {"folds": 2, "epochs": 1, "methods": "instance-mean", "validation": "kfold"}
    return Scorer(milcore.train(cohort, folder / "study", settings=settings))


def marked_and_plain(*, textured):
    """An image with a square in its top right corner, and the same without."""
    noise = np.random.default_rng(0).integers(20, 120, (SIZE, SIZE, 1), dtype=np.uint8).repeat(3, axis=2)
    plain = noise if textured else np.full_like(noise, 70)
    marked = plain.copy()
    marked[:32, -32:] = np.where(np.arange(32) % 4 < 2, 230, 10)[:, None] if textured else 230
    return np.stack([marked, plain])


def hottest_square(heat):
    return divmod(int(heat.reshape(4, GRID // 4, 4, GRID // 4).sum((1, 3)).argmax()), 4)


@pytest.mark.parametrize(
    ("encoder", "features"), [("test_vit", "blocks"), ("test_vit", "pooled"), ("test_convnext", "pooled")]
)
def test_the_map_finds_what_the_classifier_looks_for(cohort, tmp_path, encoder, features):
    scorer = scorer_of(cohort, tmp_path, encoder, features=features, mirror=True)
    # Flat patches differ only in sign and size, where a transformer's layer norm has no gradient.
    images, folds = marked_and_plain(textured=encoder == "test_vit"), scorer.study.manifest.model_folds[:1]
    head = scorer.heads[folds[0], "instance"]
    before = scorer.encode(images).features[folds[0], "instance"]
    head.classifier.weight.copy_((before[0] - before[1]) * head.scale)
    assert hottest_square(heat_map(scorer, images[0], "instance", folds=folds)) == (0, 3)

    head.classifier.weight.neg_()
    assert hottest_square(-heat_map(scorer, images[0], "instance", folds=folds)) == (0, 3)
    assert torch.equal(scorer.encode(images).features[folds[0], "instance"], before)


def test_each_fold_has_its_own_map_and_a_new_case_gets_their_mean(cohort, tmp_path):
    scorer = scorer_of(
        cohort,
        tmp_path,
        "test_resnet",
        features="blocks",
        mirror=False,
        normalisation="z-score",
        optimiser="adamw",
    )
    image, folds = marked_and_plain(textured=False)[0], scorer.study.manifest.model_folds
    first, second = (heat_map(scorer, image, "instance", folds=[fold]) for fold in folds)
    assert hottest_square(np.abs(first)) == (0, 3) and not np.allclose(first, second)
    together = heat_map(scorer, image, "instance", folds=folds)
    assert together == pytest.approx((first + second) / 2, abs=1e-3 * float(np.abs(first).max()))
