"""The papers' training: minibatch SGD or AdamW with a cosine schedule, and random changes to each batch."""

from collections.abc import Callable, Iterator
from copy import deepcopy

import numpy as np
import torch
from sklearn.metrics import average_precision_score, log_loss
from torch import Tensor
from torch.nn import functional

from milcore.doors import setting
from milcore.errors import MilcoreError
from milcore.mil.methods import METHODS, HeadName
from milcore.mil.nn.batch import Batch
from milcore.mil.nn.devices import best_device, mixes_precision
from milcore.mil.nn.encoder import Encoder
from milcore.mil.nn.head import Head, meridian
from milcore.mil.nn.model import Backbone, BagModel
from milcore.mil.recipe import Augmentation, Recipe
from milcore.mil.scores import HeadOutput, probabilities
from milcore.mil.splits import Split
from milcore.pipelines.training.ridge import class_weights
from milcore.pipelines.training.subspace import image_rows, moments
from milcore.pipelines.training.training_set import TrainingSet

_ELASTIC_GRID = 6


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


def augment(batch: Batch, settings: Augmentation) -> Batch:
    """Change a batch at random, by torch's CPU generator alone.

    Images are (N, 3, S, S), from 0 to 1. A mirrored radial scan lies on the same meridian as before.
    """
    if settings.drop_images:
        batch = batch.select(_survivors(batch, settings.drop_images))
    if settings.shuffle:
        batch = batch.select(torch.randperm(len(batch.bag)).to(batch.bag.device))
    if batch.instances.dim() != 4:
        return batch
    draw = _Draw(batch, per_bag=settings.per_bag)
    images = _warp(batch.instances, settings, draw)
    return batch.holding(_black_out(_jitter(images, settings, draw), settings, draw))


class _Draw:
    """Random numbers with a row for each image, shared within a bag if `per_bag`."""

    def __init__(self, batch: Batch, *, per_bag: bool) -> None:
        self.device = batch.bag.device
        self.count = batch.bags if per_bag else len(batch.bag)
        self.row = batch.bag if per_bag else slice(None)

    def unit(self, *shape: int) -> Tensor:
        return torch.rand(self.count, *shape).to(self.device)[self.row]

    def within(self, limit: float, *shape: int) -> Tensor:
        return (2 * self.unit(*shape) - 1) * limit


def _survivors(batch: Batch, most: int) -> Tensor:
    """A mask that drops from none to `most` instances of each bag, and never its last. A clip goes whole."""
    owner = torch.arange(len(batch.bag)) if batch.owner is None else batch.owner.cpu()
    dropped = []
    for members in (batch.bag.cpu() == torch.arange(batch.bags)[:, None]).unbind():
        instances = owner[members].unique()
        count = int(torch.randint(min(most, len(instances) - 1) + 1, ()))
        dropped.append(instances[torch.randperm(len(instances))[:count]])
    return ~torch.isin(owner, torch.cat(dropped)).to(batch.bag.device)


def _warp(images: Tensor, settings: Augmentation, draw: _Draw) -> Tensor:
    """Flip, rotation, zoom, shift and elastic bending, resampled once. The grid spans 2 units."""
    if not (settings.flip or settings.rotation or settings.zoom or settings.translation or settings.elastic):
        return images
    angle, zoom = torch.deg2rad(draw.within(settings.rotation)), 1 + draw.within(settings.zoom)
    mirror = torch.where(draw.unit() < settings.flip, -1, 1)
    cos, sin = angle.cos() / zoom, angle.sin() / zoom
    across, down = draw.within(2 * settings.translation, 2).unbind(1)
    affine = torch.stack([cos * mirror, -sin, across, sin * mirror, cos, down], dim=1).view(-1, 2, 3)
    grid = functional.affine_grid(affine, list(images.shape), align_corners=False)
    if settings.elastic:
        coarse = draw.within(2 * settings.elastic, 2, _ELASTIC_GRID, _ELASTIC_GRID)
        grid = grid + functional.interpolate(coarse, images.shape[2:], mode="bicubic").permute(0, 2, 3, 1)
    return functional.grid_sample(images, grid, align_corners=False)


def _jitter(images: Tensor, settings: Augmentation, draw: _Draw) -> Tensor:
    if not (settings.brightness or settings.contrast):
        return images
    images = images * (1 + draw.within(settings.brightness, 1, 1, 1))
    mean = images.mean((1, 2, 3), keepdim=True)
    return (mean + (images - mean) * (1 + draw.within(settings.contrast, 1, 1, 1))).clamp(0, 1)


def _black_out(images: Tensor, settings: Augmentation, draw: _Draw) -> Tensor:
    if not settings.blackout:
        return images
    height = draw.unit(1, 1, 1) * settings.blackout_height * (draw.unit(1, 1, 1) < settings.blackout)
    depth = torch.linspace(0, 1, images.shape[2], device=images.device)[:, None]
    return images * (depth <= 1 - height)
