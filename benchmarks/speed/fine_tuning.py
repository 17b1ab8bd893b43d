"""A training step on packed bags, beside the same bags padded to the largest in their batch."""

from collections.abc import Iterator
from pathlib import Path

import torch
from torch.nn.utils.rnn import pad_sequence

from benchmarks.speed import cohorts
from benchmarks.speed.measuring import Row, faster, race
from milcore.mil.nn.batch import Batch
from milcore.mil.nn.encoder import Encoder
from milcore.mil.nn.head import Head, Pooled
from milcore.mil.nn.model import Backbone, BagModel
from milcore.mil.recipe import load_recipe
from milcore.pipelines.training.training_set import packed

# The ovarian paper's recipe, with an encoder that a CPU can train.
SETTINGS = {"encoder": "resnet18", "pretrained": False, "preprocessing.size": 112}
STEPS = 5


def rows(scratch: Path) -> Iterator[Row]:
    recipe = load_recipe("ovarian-ultrasound", SETTINGS)
    encoder = Encoder.at_start(recipe)
    head, backbone = Head("gated", encoder.width, recipe), Backbone(encoder)
    model = BagModel(head, backbone).train()
    optimiser = torch.optim.SGD(model.parameters(), recipe.learning_rate, recipe.momentum)
    sizes, side = cohorts.bags()["size"].to_numpy(), recipe.preprocessing.size
    groups = [torch.from_numpy(sizes[bags]) for bags in packed(sizes, recipe.batch_images)][:STEPS]
    batches = [Batch.of(torch.rand(int(group.sum()), 3, side, side), group) for group in groups]

    def learn(pooled: Pooled, batch: Batch) -> None:
        optimiser.zero_grad()
        head.loss(pooled, torch.arange(batch.bags) % 2).mean().backward()
        optimiser.step()

    def on_packed() -> None:
        for batch in batches:
            learn(model(batch), batch)

    def on_padded() -> None:
        for batch, group in zip(batches, groups, strict=True):
            slots = pad_sequence(batch.instances.split(group.tolist()), batch_first=True)
            real = torch.arange(slots.shape[1]) < group[:, None]
            features = backbone(Batch.of(slots.flatten(0, 1), torch.tensor([real.numel()]))).instances
            learn(head(Batch.of(features[real.flatten()], real.sum(1))), batch)

    ours, padded = race(on_packed, on_padded, rounds=3)
    work = "A fine-tuning step on ragged bags: ResNet-18, 112 px, up to 64 images"
    yield faster(work, ours / STEPS, padded / STEPS, at_least=1.5)
