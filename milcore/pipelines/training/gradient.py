"""The papers' training: minibatch SGD or AdamW with a cosine schedule."""

from collections.abc import Callable, Iterator
from copy import deepcopy

import numpy as np
import torch
from sklearn.metrics import average_precision_score, log_loss
from torch import Tensor

from milcore.doors import setting
from milcore.errors import MilcoreError
from milcore.mil.methods import METHODS, HeadName
from milcore.mil.nn.devices import best_device, mixes_precision
from milcore.mil.nn.encoder import Encoder
from milcore.mil.nn.head import Head, meridian
from milcore.mil.nn.model import Backbone, BagModel
from milcore.mil.recipe import Recipe
from milcore.mil.scores import HeadOutput, probabilities
from milcore.mil.splits import Split
from milcore.pipelines.training.augmentation import augment
from milcore.pipelines.training.ridge import class_weights
from milcore.pipelines.training.subspace import image_rows, moments
from milcore.pipelines.training.training_set import TrainingSet


def fit_by_gradient(
    name: HeadName, data: TrainingSet, split: Split, recipe: Recipe, on_epoch: Callable[[int], None]
) -> BagModel:
    """Fit one head and any encoder, reading only the split's training and tuning bags."""
    torch.manual_seed(recipe.seed)
    order = np.random.default_rng(recipe.seed)
    device = best_device() if data.holds_pixels else torch.device("cpu")
    model = _new_model(name, data, split.train, recipe).to(device)
    optimiser = _optimiser(model, recipe)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, recipe.epochs)
    scaler = torch.amp.GradScaler(device.type, enabled=mixes_precision(device))
    weights = torch.from_numpy(class_weights(data.labels[split.train], recipe)).float().to(device)

    best_state, best_merit, best_epoch = None, (-np.inf, -np.inf), 0
    for epoch in range(recipe.epochs):
        model.train()
        for bags, stored in data.batches(batches(data, order.permutation(split.train), recipe), device):
            batch = augment(stored, recipe.augmentation)
            labels = torch.from_numpy(data.labels[bags]).to(device)
            loss = (weights[labels] * model.head.loss(model(batch), labels)).mean()
            optimiser.zero_grad()
            scaler.scale(loss).backward()
            scaler.step(optimiser)
            scaler.update()
        if not all(parameter.isfinite().all() for parameter in model.head.parameters()):
            raise MilcoreError(
                f"Training of '{name}' diverged in epoch {epoch + 1} of fold {split.fold}. "
                f"Use a rate below {recipe.learning_rate}, with {setting('learning_rate', 'RATE')}."
            )
        schedule.step()
        on_epoch(epoch + 1)
        if recipe.early_stopping != "none":
            if (merit := _merit(model, data, split.tuning, recipe)) > best_merit:
                best_state, best_merit, best_epoch = deepcopy(model.state_dict()), merit, epoch
            elif epoch - best_epoch >= recipe.patience:
                break
    if best_state is not None:
        model.load_state_dict(best_state)
    return model.eval()


def batches(data: TrainingSet, bags: np.ndarray, recipe: Recipe) -> Iterator[np.ndarray]:
    if recipe.batch_bags is None:
        return data.packed(bags, recipe.batch_images)
    return (bags[start : start + recipe.batch_bags] for start in range(0, len(bags), recipe.batch_bags))


@torch.no_grad()
def apply(model: BagModel, data: TrainingSet, bags: np.ndarray, recipe: Recipe) -> HeadOutput:
    model.eval()
    parts = batches(data, bags, recipe) if data.holds_pixels else data.packed(bags)
    outputs = [model(batch).output() for _, batch in data.batches(parts, model.head.centre.device)]
    return HeadOutput.join(outputs, axis=1)


def _new_model(name: HeadName, data: TrainingSet, train: np.ndarray, recipe: Recipe) -> BagModel:
    if not data.holds_pixels:
        centre, scale = moments(image_rows(data, train))
        head = Head(name, len(centre), recipe, lesions=data.lesion_width)
        head.centre, head.scale = torch.from_numpy(centre), torch.from_numpy(scale / data.emphasis)
        return BagModel(head)
    encoder = Encoder.at_start(recipe)
    encoder.freeze(recipe.freezing)
    backbone = Backbone(encoder)
    if recipe.normalisation != "encoder":
        backbone.mean, backbone.std = pixel_statistics(data, train, recipe)
    return BagModel(Head(name, encoder.width, recipe), backbone)


def pixel_statistics(data: TrainingSet, train: np.ndarray, recipe: Recipe) -> tuple[Tensor, Tensor]:
    """Channel means and SDs for `Backbone`. A meridian with no images takes those of all images."""
    totals = torch.zeros(recipe.meridians + 1, 3, 3, dtype=torch.float64)
    for bags in batches(data, train, recipe):
        batch = data.batch(bags)
        mean, square = batch.instances.mean((2, 3)), batch.instances.square().mean((2, 3))
        values = torch.stack([torch.ones_like(mean), mean, square], dim=1).double()
        totals.index_add_(0, meridian(batch.angles, recipe.meridians), values)
    own = (totals[:, :1] > 0) & (recipe.normalisation == "z-score-per-angle")
    own[-1] = False
    count, sums, squares = torch.where(own, totals, totals.sum(0)).unbind(1)
    return (sums / count).float(), (squares / count - (sums / count) ** 2).clamp(min=1e-6).sqrt().float()


def _optimiser(model: BagModel, recipe: Recipe) -> torch.optim.Optimizer:
    trainable = [parameter for parameter in model.parameters() if parameter.requires_grad]
    if recipe.optimiser == "sgd":
        return torch.optim.SGD(
            trainable, recipe.learning_rate, recipe.momentum, weight_decay=recipe.weight_decay
        )
    return torch.optim.AdamW(trainable, recipe.learning_rate, weight_decay=recipe.weight_decay)


def _merit(model: BagModel, data: TrainingSet, tuning: np.ndarray, recipe: Recipe) -> tuple[float, float]:
    """Rate a model, higher being better. AUPRC often ties on a small fold, and the log loss then decides."""
    method = next(name for name in recipe.methods if METHODS[name].head == model.head.name)
    labels = data.labels[tuning]
    risks = probabilities(method, apply(model, data, tuning, recipe), data.sizes[tuning])
    # Each class but the first against the rest, of those that the fold has.
    precisions = [average_precision_score(labels == k, risks[:, k]) for k in np.unique(labels[labels > 0])]
    precision = float(np.mean(precisions)) if recipe.early_stopping == "auprc" else 0.0
    # Two rankings of equal AUPRC add up different fractions, and so differ in the last bit.
    return round(precision, 12), -log_loss(labels, risks, labels=range(risks.shape[1]))
