"""The papers' random changes to a training batch."""

import torch
from torch import Tensor
from torch.nn import functional

from milcore.mil.nn.batch import Batch
from milcore.mil.recipe import Augmentation

_ELASTIC_GRID = 6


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
