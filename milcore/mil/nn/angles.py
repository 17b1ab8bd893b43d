"""Radial scans: which meridian an angle lies on, and how a head is told of it."""

import torch
from torch import Tensor, nn
from torch.nn import functional


def meridian(angles: Tensor, meridians: int) -> Tensor:
    """The nearest of `meridians` evenly spaced lines, which repeat every 180°; `meridians` if unknown."""
    nearest = torch.round(angles.nan_to_num() * meridians / 180).long() % meridians
    return torch.where(angles.isnan(), meridians, nearest)


class AngleEncoding(nn.Module):
    """h ↦ GELU(h + e(θ)), on features (N, width) and angles (N,). An unknown angle has e = 0.

    Without the nonlinearity, mean pooling of a complete bag would only add a constant.
    """

    def __init__(self, width: int, meridians: int, *, learned: bool) -> None:
        super().__init__()
        self.meridians = meridians
        self.table = nn.Embedding(meridians + 1, width, padding_idx=meridians) if learned else None

    def forward(self, features: Tensor, angles: Tensor) -> Tensor:
        if self.table is not None:
            return functional.gelu(features + self.table(meridian(angles, self.meridians)))
        # Channels take turns: the sine and cosine of 2θ, then of 4θ, up to the highest harmonic sampled.
        channel = torch.arange(features.shape[1], device=features.device)
        harmonic = channel // 2 % max(self.meridians // 2, 1) + 1
        phase = 2 * torch.deg2rad(angles % 180)[:, None] * harmonic + channel % 2 * torch.pi / 2
        return functional.gelu(features + phase.sin().nan_to_num())
