"""Where in an image its probability comes from.

At a layer that still has a grid, each position gets ∂logit/∂h · (h − mean h): to first order, how far the
image's logit would fall if that position looked like the image's average one. Positive values raise the risk.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.transforms.functional import gaussian_blur

from milcore.errors import MilcoreError
from milcore.mil.methods import HeadName
from milcore.mil.nn.batch import Batch
from milcore.mil.nn.encoder import Encoder
from milcore.mil.nn.model import as_images
from milcore.pipelines.inference.scorer import Scorer

GRID = 28


def heat_map(
    scorer: Scorer, prepared: np.ndarray, head: HeadName, *, folds: Sequence[str], angle: float = np.nan
) -> np.ndarray:
    """(GRID, GRID) over one prepared image (S, S, 3), for its logit under `head`, averaged over `folds`."""
    image = Batch.of(as_images(prepared[None]), torch.tensor([1]), torch.tensor([angle]))
    # Folds that share their features share one pass through the encoder.
    groups = [folds] if scorer.recipe.caches_features else [[fold] for fold in folds]
    heat = torch.zeros(GRID, GRID)
    for group in groups:
        with scorer.backbone(group[0], head) as backbone, torch.enable_grad():
            with _tapped(backbone.encoder) as taps:
                features = backbone(image.to(backbone.mean.device)).to(torch.device("cpu"))
            logit = torch.cat([scorer.heads[fold, head](features).image_logits for fold in group]).sum()
            heat += _attribute(backbone.encoder, taps, logit) / len(folds)
    return gaussian_blur(heat[None], [5, 5], [1.0, 1.0])[0].numpy()


def _attribute(encoder: Encoder, taps: list[Tensor], logit: Tensor) -> Tensor:
    gradients = torch.autograd.grad(logit, taps, materialize_grads=True)
    heat = torch.zeros(GRID, GRID)
    for place, (tap, gradient) in enumerate(zip(taps, gradients, strict=True)):
        activity = _as_grid(encoder, tap.detach())
        share = (_as_grid(encoder, gradient) * (activity - activity.mean((2, 3), keepdim=True))).sum(1, True)
        resized = functional.interpolate(share.cpu(), (GRID, GRID), mode="bilinear", antialias=True)[0, 0]
        mirrored = encoder.recipe.mirror and place >= len(taps) // 2
        heat += (resized.flip(-1) if mirrored else resized) * share.numel() / GRID**2
    return heat


@contextmanager
def _tapped(encoder: Encoder) -> Iterator[list[Tensor]]:
    """Collect the chosen layers' outputs. Each is cut from the one before, so nothing is counted twice."""
    taps: list[Tensor] = []

    def tap(layer: nn.Module, inputs: object, output: Tensor | tuple[Tensor, ...]) -> object:
        first, *rest = output if isinstance(output, tuple) else (output,)
        taps.append(first.detach().requires_grad_())
        return (taps[-1].clone(), *rest) if isinstance(output, tuple) else taps[-1].clone()

    with ExitStack() as hooks:
        for layer in encoder.adapter.grid_layers(encoder.recipe.features):
            hooks.enter_context(layer.register_forward_hook(tap))
        yield taps
    if not taps:
        raise _unsupported(encoder)


def _as_grid(encoder: Encoder, output: Tensor) -> Tensor:
    if (grid := encoder.adapter.as_grid(output)) is None:
        raise _unsupported(encoder)
    return grid


def _unsupported(encoder: Encoder) -> MilcoreError:
    return MilcoreError(
        f"The encoder '{encoder.recipe.encoder}' has no grid of features to draw a heat map from. "
        "Train with a ViT or a convolutional network to get one."
    )
