"""Synthetic inputs in the shape of the ovarian paper's cohort: 1,457 patients with 1 to 30 images each."""

from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from milcore.study import open_study
from tests.tiny import write_encoder

DEMO = "simulated-ovarian"
_SIDE = 32


def bags(times: int = 1) -> pd.DataFrame:
    """`patient`, `center`, `label` and `size`, repeated under new names."""
    study = open_study(DEMO)
    once = study.bags[["center", "label"]].assign(size=study.bag_sizes.to_numpy())
    table = pd.concat([once] * times, ignore_index=True)
    return table.assign(patient=[f"P{number:05}" for number in table.index])


def features(cohort: pd.DataFrame, width: int) -> np.ndarray:
    """Noise, shifted along a few dimensions in some images of a positive bag."""
    random = np.random.default_rng(0)
    shows = _shows_lesion(cohort, random)
    values = random.standard_normal((len(shows), width), dtype=np.float32)
    values[shows, : width // 8] += 6 / width**0.5
    return values


def write_files(cohort: pd.DataFrame, folder: Path) -> Path:
    """Small blotchy PNGs, a folder a patient, with a faint square for a lesion. Returns their table."""
    random = np.random.default_rng(0)
    images = cohort.loc[cohort.index.repeat(cohort["size"])].drop(columns="size")
    images["image"] = images["patient"] + "/" + images.groupby("patient").cumcount().astype(str) + ".png"
    for name, shows in zip(images["image"], _shows_lesion(cohort, random), strict=True):
        pixels = cv2.resize(random.normal(110, 25, (8, 8)), (_SIDE, _SIDE))
        pixels[8:24, 8:24] += 20 * shows
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(folder / name), pixels.clip(0, 255).astype(np.uint8))
    images.to_csv(folder / "cohort.csv", index=False)
    return folder / "cohort.csv"


def small_encoder(folder: Path) -> dict[str, object]:
    """Recipe settings for a very small ViT with random weights, which encodes those files in no time."""
    weights = write_encoder(folder, "test_vit")
    return {
        "encoder": "test_vit",
        "encoder_weights": str(weights),
        "preprocessing.size": _SIDE,
        "mirror": False,
    }


def _shows_lesion(cohort: pd.DataFrame, random: np.random.Generator) -> np.ndarray:
    labels = np.repeat(cohort["label"].to_numpy(), cohort["size"])
    return (labels == 1) & (random.random(len(labels)) < 0.6)
