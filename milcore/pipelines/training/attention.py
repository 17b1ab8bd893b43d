"""Attention on frozen features, started from the assumption that a suspicious image counts for more.

Attention that starts uniform, at the optimum of mean pooling, stays there. Here each instance's score starts
as β times its own evidence c · h, and the classifier c is fitted under that pooling. The other units then
learn on from there. All inner models are fitted side by side, as the columns of one matrix.

With more than two classes, the evidence is the mean of their log-odds against the first.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from milcore.mil import poolings
from milcore.mil.nn.batch import Batch
from milcore.mil.nn.head import AttentionNetwork
from milcore.mil.poolings import Pooling, log_total
from milcore.mil.recipe import Recipe
from milcore.pipelines.training.regression import (
    PRIOR_VARIANCES,
    Candidate,
    InnerFolds,
    Shrinkage,
    followed,
    minimise,
)

# At 1 an instance counts in proportion to its odds. Less would lead back to MIL+Mean, a method of its own.
STRENGTHS = (1.0, 2.0, 4.0)
PRESENCE_POWERS = (1.0, 4.0)
# The unit of V along c is scaled down by this much, which keeps it in the linear range of tanh.
_LINEAR_RANGE = 0.02
_TOLERANCE = 3e-3
# Learning starts with the classifier at an optimum, where Adam's usual epsilon would turn the sign of what
# the solver left of the gradient into a full step.
_NEGLIGIBLE_GRADIENT = 0.1


class AttentionFitter:
    def __init__(self, batch: Batch, folds: InnerFolds, recipe: Recipe) -> None:
        self.folds, self.recipe = folds, recipe
        self.batch = batch.holding(batch.instances.double())
        self.targets, self.basis = torch.from_numpy(folds.targets)[:, None], torch.from_numpy(folds.basis)
        self.weights = torch.from_numpy(folds.subsets * folds.weights).T
        # Bags of one image fit every strength and epoch alike. Offered a choice, the solver's error makes it.
        can_choose = len(batch.bag) > batch.bags
        self.strengths = STRENGTHS if can_choose else STRENGTHS[:1]
        self.powers = PRESENCE_POWERS if can_choose and batch.log_presence is not None else ()
        self.epochs = recipe.epochs if can_choose else 1

    @torch.enable_grad()
    def fit(self, pooling: Pooling) -> Candidate:
        return self._learn(pooling, self._refitted(pooling, self._start))

    @cached_property
    def _start(self) -> Candidate:
        """The strength and the penalty, and then the presence's power: chosen once, under plain attention."""
        pooling = poolings.Attention()
        plain = min(followed(self._path(pooling)), key=lambda candidate: candidate.cost)
        others = [self._refitted(pooling, replace(plain, presence_power=power)) for power in self.powers]
        return min([plain, *others], key=lambda candidate: candidate.cost)

    def _refitted(self, pooling: Pooling, start: Candidate) -> Candidate:
        strengths, offset = torch.full((len(start.models),), start.strength).double(), self._offset(start)
        models = self._solve(pooling, torch.from_numpy(start.models), strengths, start.prior_variance, offset)
        logits = self._logits(pooling, models, strengths, offset)
        return replace(start, models=models.numpy(), shrinkage=self._shrinkage(logits))

    def _offset(self, candidate: Candidate) -> Tensor | float:
        """(instances, 1): what presence adds to each score."""
        presence = self.batch.log_presence
        return 0 if presence is None else candidate.presence_power * presence[:, None]

    def _logits(
        self, pooling: Pooling, models: Tensor, strength: Tensor | float, learned: Tensor | float = 0
    ) -> Tensor:
        """Classifiers (models, classes - 1, axes + 1) to the bags' logits, (bags, models, classes - 1)."""
        models = self.basis @ models
        evidence = (self.batch.instances @ models[..., :-1].flatten(0, 1).T).unflatten(1, models.shape[:2])
        scores = pooling.scores(strength * evidence.mean(2) + learned, evidence + models[..., -1])
        return self.batch.sum(self.batch.log_softmax(scores).exp()[..., None] * evidence) + models[..., -1]

    def _direction(self, model: Tensor) -> Tensor:
        """(axes,): along which an instance's evidence grows."""
        return (self.basis @ model).mean(0)[:-1]

    def _loss(self, logits: Tensor) -> Tensor:
        return (self._weights_for(logits) * (log_total(logits) - (self.targets * logits).sum(2))).sum()

    def _shrinkage(self, logits: Tensor) -> Shrinkage:
        return self.folds.shrinkage(logits.detach().transpose(0, 1).numpy())

    def _weights_for(self, columns: Tensor) -> Tensor:
        """Repeat the weights for columns that run through the inner models once for each strength."""
        return self.weights.repeat(1, columns.shape[1] // self.weights.shape[1])

    def _path(self, pooling: Pooling) -> Iterator[Candidate]:
        """Yield the best of the strengths for each penalty in turn."""
        count = self.weights.shape[1]
        strengths = torch.tensor(self.strengths).double().repeat_interleave(count)
        models = torch.zeros(len(strengths), len(self.basis), self.batch.instances.shape[1] + 1).double()
        # Under the strongest penalties the evidence is so faint that attention would be uniform again.
        for variance in PRIOR_VARIANCES[2:]:
            models = self._solve(pooling, models, strengths, variance)
            logits = self._logits(pooling, models, strengths).split(count, dim=1)
            candidates = [
                Candidate(variance, own.numpy(), self._shrinkage(held), strength)
                for own, held, strength in zip(models.split(count), logits, self.strengths, strict=True)
            ]
            yield min(candidates, key=lambda candidate: candidate.cost)

    def _solve(
        self, pooling: Pooling, start: Tensor, strengths: Tensor, variance: float, offset: Tensor | float = 0
    ) -> Tensor:
        """Fit the classifiers. As in `Regressions`, each coefficient is scaled by its rough curvature."""
        precision = functional.pad(torch.full((start.shape[2] - 1,), 1 / variance), (0, 1)).double()
        logits = self._logits(pooling, start, strengths, offset)
        risks = (logits - log_total(logits)[..., None]).exp()
        squares = functional.pad(self.batch.mean(self.batch.instances.square()), (0, 1), value=1)
        spread = self._weights_for(risks)[..., None] * (risks @ self.basis**2 - (risks @ self.basis) ** 2)
        scale = (spread.clamp(min=0).permute(1, 2, 0) @ squares + precision).rsqrt()

        def loss_and_gradient(values: np.ndarray) -> tuple[float, np.ndarray]:
            scaled = torch.tensor(values, requires_grad=True)
            models = scaled.view_as(scale) * scale
            loss = (
                self._loss(self._logits(pooling, models, strengths, offset))
                + (precision * models**2).sum() / 2
            )
            return loss.item(), torch.autograd.grad(loss, scaled)[0].numpy()

        found = minimise(loss_and_gradient, (start / scale).numpy().ravel(), _TOLERANCE)
        return torch.from_numpy(found).view_as(scale) * scale

    def _learn(self, pooling: Pooling, start: Candidate) -> Candidate:
        """Full-batch Adam under the same penalty, until the inner folds stop improving."""
        models = torch.tensor(start.models, requires_grad=True)
        networks = [self._network(pooling, self._direction(model)) for model in models.detach()]
        others = [parameter for network in networks for parameter in network.parameters()]
        optimiser = torch.optim.Adam(
            [models, *others], self.recipe.learning_rate, eps=_NEGLIGIBLE_GRADIENT, foreach=True
        )
        best, best_epoch = start, 0
        for epoch in range(self.epochs + 1):
            learned = torch.stack([network(self.batch.instances) for network in networks], dim=1)
            logits = self._logits(pooling, models, start.strength, learned + self._offset(start))
            now = replace(start, shrinkage=self._shrinkage(logits))
            if epoch > 0 and (best is start or now.cost < best.cost):
                pairs = zip(networks, map(self._direction, models), strict=True)
                states = [_with_evidence_unit(network, row, start.strength) for network, row in pairs]
                best = replace(now, models=models.detach().numpy().copy(), attention=states)
                best_epoch = epoch
            if epoch - best_epoch >= self.recipe.patience:
                break
            penalty = sum(tensor.square().sum() for tensor in (models[..., :-1], *others))
            optimiser.zero_grad()
            (self._loss(logits) + penalty / (2 * start.prior_variance)).backward()
            for network in networks:  # The first unit stays silent: its place is kept for the evidence.
                assert network.score.weight.grad is not None
                network.score.weight.grad[0, 0] = 0
            optimiser.step()
        return best

    @torch.no_grad()
    def _network(self, pooling: Pooling, direction: Tensor) -> AttentionNetwork:
        """Make a network that adds nothing at first. Its units lie near the classifier's direction, so that
        few bags suffice to learn how an instance's weight should depend on its evidence."""
        torch.default_generator.manual_seed(self.recipe.seed)
        network = AttentionNetwork(len(direction), self.recipe.attention_width, gated=pooling.gated).double()
        network.project.weight += torch.randn(len(network.project.weight), 1) * direction
        network.score.weight.zero_()
        return network


@torch.no_grad()
def _with_evidence_unit(network: AttentionNetwork, direction: Tensor, strength: float) -> dict[str, Tensor]:
    """The network's state with β c · h as its first unit, so that the papers' equations hold as they are."""
    state = {name: value.to(torch.float32, copy=True) for name, value in network.state_dict().items()}
    units, width = state["project.weight"], state["score.weight"].shape[1]
    units[0], state["score.weight"][0, 0] = _LINEAR_RANGE * direction, strength / _LINEAR_RANGE
    if network.gated:
        # A row of zeros in U holds its gate at one half.
        units[width] = 0
        state["score.weight"][0, 0] *= 2
    return state
