"""The bag model: prepared pixels in, one logit a bag out."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from milcore.mil.nn.batch import Batch
from milcore.mil.nn.devices import mixes_precision
from milcore.mil.nn.encoder import Encoder
from milcore.mil.nn.head import Head, Pooled, meridian


def as_images(prepared: np.ndarray | Tensor, device: torch.device | None = None) -> Tensor:
    """Prepared pixels, uint8 (N, S, S, 3), to floats from 0 to 1, (N, 3, S, S).

    They travel to the device as bytes, at a quarter of the size.
    """
    pixels = prepared if isinstance(prepared, Tensor) else torch.tensor(prepared)
    return pixels.to(device, non_blocking=pixels.is_pinned()).permute(0, 3, 1, 2) / 255


class Backbone(nn.Module):
    """Normalises a batch of images (N, 3, S, S) and encodes it, (N, width).

    `mean` and `std` hold a row for each meridian and a last one for images with no angle. They start as
    those given, else the encoder's own; a recipe with z-scores sets them from the training fold.
    """

    mean: Tensor
    std: Tensor

    def __init__(
        self, encoder: Encoder, mean: Sequence[float] | None = None, std: Sequence[float] | None = None
    ) -> None:
        super().__init__()
        self.encoder = encoder
        self.meridians = encoder.recipe.meridians
        for name, given, own in zip(("mean", "std"), (mean, std), encoder.pixel_statistics, strict=True):
            values = own if given is None else torch.tensor(given)
            self.register_buffer(name, values.repeat(self.meridians + 1, 1))
        self.eval()

    def normalise(self, batch: Batch) -> Tensor:
        row = meridian(batch.angles, self.meridians)
        return (batch.instances - self.mean[row, :, None, None]) / self.std[row, :, None, None]

    def forward(self, batch: Batch) -> Batch:
        device = self.mean.device
        # Mixed precision is for training alone, so that stored and fresh predictions agree on any device.
        with torch.autocast(device.type, enabled=self.training and mixes_precision(device)):
            features = self.encoder(self.normalise(batch))
        return batch.holding(features.float())

    @torch.no_grad()
    def encode(self, prepared: np.ndarray, angles: np.ndarray | None = None, *, step: int = 8) -> Tensor:
        """Features on the CPU for prepared pixels, a few images at a time."""
        return torch.cat([self(batch).instances.cpu() for batch in self._steps(prepared, angles, step)])

    @torch.no_grad()
    def encode_with_patches(self, prepared: np.ndarray, *, step: int = 8) -> tuple[Tensor, np.ndarray]:
        """Encode, and give the patches too: (N, GRID², channels)."""
        parts = [self.encoder.with_patches(self.normalise(b)) for b in self._steps(prepared, None, step)]
        features, patches = (torch.cat(own).cpu() for own in zip(*parts, strict=True))
        return features, patches.numpy()

    def _steps(self, prepared: np.ndarray, angles: np.ndarray | None, step: int) -> Iterator[Batch]:
        degrees = torch.full((len(prepared),), torch.nan) if angles is None else torch.tensor(angles)
        for start in range(0, len(prepared), step):
            images = as_images(prepared[start : start + step], self.mean.device)
            yield Batch.of(images, torch.tensor([len(images)]), degrees[start : start + step])


class BagModel(nn.Module):
    """A head, behind a backbone unless it is given ready-made features."""

    def __init__(self, head: Head, backbone: Backbone | None = None) -> None:
        super().__init__()
        self.head = head
        self.backbone = backbone

    def forward(self, batch: Batch) -> Pooled:
        return self.head(batch if self.backbone is None else self.backbone(batch))

    def checkpoint(self) -> dict[str, np.ndarray]:
        """What a study stores: the head in half precision, and the encoder unless it can be referenced."""
        tensors = {f"head.{name}": _compact(value) for name, value in self.head.state_dict().items()}
        if self.backbone is not None:
            stored = self.backbone.encoder.recipe.stores_encoder
            for name, value in self.backbone.state_dict().items():
                if stored or not name.startswith("encoder."):
                    tensors[f"backbone.{name}"] = value
        return {name: value.cpu().contiguous().numpy().copy() for name, value in tensors.items()}

    def restore(self, checkpoint: dict[str, np.ndarray]) -> None:
        tensors = {name: torch.tensor(value) for name, value in checkpoint.items()}
        referenced = {}
        if self.backbone is not None and not self.backbone.encoder.recipe.stores_encoder:
            referenced = self.backbone.encoder.state_dict(prefix="backbone.encoder.")
        self.load_state_dict(referenced | tensors)
        self.eval()


def _compact(tensor: Tensor) -> Tensor:
    """Half precision, unless it would lose more than a thousandth of the tensor's typical value."""
    half = tensor.half()
    faithful = (half.float() - tensor).abs() <= 1e-3 * (tensor.abs() + tensor.abs().median())
    return half if faithful.all() else tensor
