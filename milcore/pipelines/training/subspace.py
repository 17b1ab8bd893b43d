"""Principal axes of features, found in passes over chunks so that memory stays flat."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from scipy.linalg import qr

from milcore.mil.nn.batch import Batch
from milcore.mil.poolings import Pooling
from milcore.parallel import one_blas_thread
from milcore.pipelines.training.training_set import TrainingSet
from milcore.study import FeatureSpace

Rows = Callable[[], Iterator[tuple[np.ndarray, np.ndarray]]]
"""Each call starts a pass over chunks of features (n, width) and their weights (n,)."""

_POWER_ITERATIONS = 2
_SPACE_DIMENSIONS = 32
_FAMILIAR_SHARE = 0.97


def image_rows(data: TrainingSet, bags: np.ndarray) -> Rows:
    """Every image, weighted so that each bag counts once."""

    def chunks() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for part in data.packed(bags):
            sizes = data.sizes[part]
            yield data.features(part), np.repeat(1 / sizes, sizes).astype(np.float32)

    return chunks


def pooled_rows(data: TrainingSet, bags: np.ndarray, pooling: Pooling) -> Rows:
    """A row for each bag. They are few, so they are pooled once and kept."""
    chunks = [pooled(pooling, data.batch(part).pool_frames()) for part in data.packed(bags)]
    return lambda: ((chunk, np.ones(len(chunk), np.float32)) for chunk in chunks)


def pooled(pooling: Pooling, batch: Batch) -> np.ndarray:
    """(bags, width): the embeddings under a pooling that has nothing to learn."""
    nothing = batch.instances.new_zeros(len(batch.bag))
    weights = batch.log_softmax(pooling.scores(nothing, nothing)).exp()
    return batch.sum(pooling.shares(batch.instances, weights, batch) * batch.instances).numpy()


def moments(rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    """Each feature's mean and standard deviation."""
    total, sums, squares = 0.0, np.zeros(1), np.zeros(1)
    for chunk, weights in rows():
        features = chunk.astype(float)
        total += weights.sum()
        sums = sums + weights @ features
        squares = squares + weights @ np.square(features, out=features)
    mean = sums / total
    deviation = np.sqrt(np.maximum(squares / total - mean**2, 0))
    # A feature that hardly varies in training must not explode on a new image.
    floor = max(0.05 * float(np.median(deviation)), 1e-3)
    return mean.astype(np.float32), np.maximum(deviation, floor).astype(np.float32)


def principal_axes(rows: Rows, dimensions: int, seed: int, emphasis: np.ndarray | float = 1) -> FeatureSpace:
    """Standardise, then find the leading axes by randomised subspace iteration (Halko et al., 2011)."""
    centre, scale = moments(rows)
    scale, width = scale / emphasis, len(centre)

    def covariance_times(basis: np.ndarray) -> np.ndarray:
        product = np.zeros_like(basis)
        for features, weights in rows():
            standard = (features - centre) / scale
            product += standard.T @ (weights[:, None] * (standard @ basis))
        return product

    basis = np.random.default_rng(seed).standard_normal((width, min(dimensions, width)), dtype=np.float32)
    for _ in range(_POWER_ITERATIONS):
        basis = covariance_times(basis)
        with one_blas_thread():  # NumPy's QR would work in double precision, at half the speed.
            basis = qr(basis, mode="economic")[0]
    variances, rotation = np.linalg.eigh(basis.T @ covariance_times(basis))
    spanned = variances >= 1e-6 * variances[-1]
    return FeatureSpace(centre, scale, np.ascontiguousarray((basis @ rotation[:, spanned]).T[::-1]))


def coordinates(rows: Rows, feature_space: FeatureSpace) -> np.ndarray:
    return np.concatenate([feature_space.embed(features) for features, _ in rows()])


def study_space(data: TrainingSet, test_folds: list[np.ndarray], seed: int) -> FeatureSpace:
    """The study's feature space. Its novelty limit comes from bags that were held out of the axes."""
    everyone = np.arange(len(data.sizes))
    novelties = []
    for test in test_folds:
        space = principal_axes(image_rows(data, np.setdiff1d(everyone, test)), _SPACE_DIMENSIONS, seed)
        per_image = np.concatenate([space.novelty(data.features(part)) for part in data.packed(test)])
        novelties.append(np.maximum.reduceat(per_image, np.cumsum(data.sizes[test]) - data.sizes[test]))
    whole = principal_axes(image_rows(data, everyone), _SPACE_DIMENSIONS, seed)
    limit = float(np.quantile(np.concatenate(novelties), _FAMILIAR_SHARE, method="higher"))
    return replace(whole, novelty_limit=limit)
