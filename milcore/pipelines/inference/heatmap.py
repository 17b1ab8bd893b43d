"""Where in an image its probability comes from.

With a finder, the map is the exact split of the lesion's part of the logit over the patches.

Without one, each position of a layer that still has a grid gets ∂logit/∂h · (h − mean h): to first order, how
far the logit would fall if that position looked like the image's average one. Positive values raise the risk.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torchvision.transforms.functional import gaussian_blur

from milcore.mil import finder
from milcore.mil.methods import HeadName
from milcore.mil.nn.batch import Batch
from milcore.mil.nn.encoder import Encoder
from milcore.mil.nn.model import as_images
from milcore.pipelines.inference.scorer import Encoded, Scorer

GRID = 28


def heat_map(
    scorer: Scorer,
    prepared: np.ndarray,
    head: HeadName,
    *,
    folds: Sequence[str],
    angle: float = np.nan,
    given: np.ndarray | None = None,
    pair: tuple[int, int] | None = None,
) -> np.ndarray:
    """A square grid over one prepared image (S, S, 3), for its logit under `head`, averaged over `folds`.

    `given` is the frame's row of `Encoded.given`, and `pair` is as for `BagScores`.
    """
    if scorer.finders:
        encoded = scorer.encode([prepared], folds=folds)
        return lesion_maps(
            scorer, replace(encoded, given=None if given is None else given[None]), head, pair
        )[0]
    image = Batch.of(as_images(prepared[None]), torch.tensor([1]), torch.tensor([angle]))
    # Folds that share their features share one pass through the encoder.
    groups = [folds] if scorer.recipe.caches_features else [[fold] for fold in folds]
    heat = torch.zeros(GRID, GRID)
    for group in groups:
        with scorer.backbone(group[0], head) as backbone, torch.enable_grad():
            with backbone.encoder.tapped() as taps:
                features = backbone(image.to(backbone.mean.device)).to(torch.device("cpu"))
            logits = torch.cat([scorer.heads[fold, head](features).image_logits for fold in group])
            logit = (logits * torch.from_numpy(scorer.study.manifest.outcome.contrast(pair))).sum()
            heat += _attribute(backbone.encoder, taps, logit) / len(folds)
    return gaussian_blur(heat[None], [5, 5], [1.0, 1.0])[0].numpy()


def lesion_maps(
    scorer: Scorer, encoded: Encoded, head: HeadName, pair: tuple[int, int] | None = None
) -> np.ndarray:
    """(frames, side, side). A still's map sums to its `lesion_logits`, and a clip's maps do on average."""
    frames, contrast = torch.from_numpy(encoded.patches), scorer.study.manifest.outcome.contrast(pair)
    parts = [
        look.weights * [scorer.heads[f, head].patch_logits(frame).numpy() @ contrast for frame in frames]
        for f, look in encoded.looks.items()
    ]
    return np.mean(parts, axis=0).reshape(-1, finder.GRID, finder.GRID)


def _attribute(encoder: Encoder, taps: list[Tensor], logit: Tensor) -> Tensor:
    gradients = torch.autograd.grad(logit, taps, materialize_grads=True)
    heat = torch.zeros(GRID, GRID)
    for place, (tap, gradient) in enumerate(zip(taps, gradients, strict=True)):
        activity = encoder.as_grid(tap.detach())
        share = (encoder.as_grid(gradient) * (activity - activity.mean((2, 3), keepdim=True))).sum(1, True)
        resized = functional.interpolate(share.cpu(), (GRID, GRID), mode="bilinear", antialias=True)[0, 0]
        mirrored = encoder.recipe.mirror and place >= len(taps) // 2
        heat += (resized.flip(-1) if mirrored else resized) * share.numel() / GRID**2
    return heat
