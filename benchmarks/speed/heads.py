"""Cross-validating a gated head on cached features, beside torchmil with the same settings."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from sklearn.metrics import roc_auc_score
from torch.utils.data import DataLoader
from torchmil.data import collate_fn
from torchmil.models import ABMIL

import milcore
from benchmarks.speed import cohorts
from benchmarks.speed.measuring import Row, faster, race

EPOCHS, BATCH, LEARNING_RATE = 10, 32, 1e-3
# The widths of the features and of the attention: torchmil's default on a ViT-B, and the `fast` recipe's.
SHAPES = ((768, 128), (6144, 8))


def ours(features: np.ndarray, cohort: pd.DataFrame, attention: int) -> pd.DataFrame:
    settings = {
        "methods": "gated",
        "validation": "kfold",
        "optimiser": "adamw",
        "attention_width": attention,
        "epochs": EPOCHS,
        "batch_bags": BATCH,
        "learning_rate": LEARNING_RATE,
    }
    bag = np.repeat(cohort.index, cohort["size"])
    return milcore.cross_validate(features, bag, cohort["label"], settings=settings)


def theirs(features: np.ndarray, cohort: pd.DataFrame, attention: int, folds: np.ndarray) -> np.ndarray:
    instances = torch.from_numpy(features).split(cohort["size"].tolist())
    bags = [{"X": x, "Y": torch.tensor(y)} for x, y in zip(instances, cohort["label"], strict=True)]

    def loader(chosen: np.ndarray, *, shuffle: bool) -> DataLoader:
        return DataLoader([bags[i] for i in np.flatnonzero(chosen)], BATCH, shuffle, collate_fn=collate_fn)

    risks = np.zeros(len(bags))
    for fold in np.unique(folds):
        torch.manual_seed(0)
        model = ABMIL(features.shape[1:], attention, gated=True)
        optimiser = torch.optim.AdamW(model.parameters(), LEARNING_RATE, weight_decay=0)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, EPOCHS)
        training = loader(folds != fold, shuffle=True)
        for _ in range(EPOCHS):
            for batch in training:
                _, losses = model.compute_loss(batch["Y"], batch["X"], batch["mask"])
                optimiser.zero_grad()
                sum(losses.values()).backward()
                optimiser.step()
            schedule.step()
        with torch.no_grad():
            logits = [model(batch["X"], batch["mask"]) for batch in loader(folds == fold, shuffle=False)]
        risks[folds == fold] = torch.cat(logits).sigmoid().numpy()
    return risks


def compare(width: int, attention: int) -> Row:
    cohort = cohorts.bags()
    features = cohorts.features(cohort, width)
    table, risks = ours(features, cohort, attention), []
    times = race(
        lambda: ours(features, cohort, attention),
        lambda: risks.append(theirs(features, cohort, attention, table["fold"].to_numpy())),
        rounds=3,
    )
    aurocs = [f"{roc_auc_score(cohort['label'], each):.2f}" for each in (table["probability"], risks[0])]
    work = (
        f"Gated head, 5 folds, {width:,} features, attention width {attention} (AUROC {' and '.join(aurocs)})"
    )
    return faster(work, *times, at_least=4)


def rows(scratch: Path) -> Iterator[Row]:
    return (compare(*shape) for shape in SHAPES)
