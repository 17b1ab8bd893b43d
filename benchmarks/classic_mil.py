"""Attention pooling on Musk1, Musk2 and Elephant, beside the accuracies of Ilse et al. (2018).

    python benchmarks/classic_mil.py FOLDER

FOLDER holds musk1.npz, musk2.npz and elephant.npz, each with X (instances × features), bag and y.
"""

import sys
from pathlib import Path

import numpy as np

import milcore

# Mean accuracy and its published error, over five repeats of 10-fold cross-validation.
PUBLISHED = {
    "musk1": {"abmil": (0.892, 0.040), "gated": (0.900, 0.050)},
    "musk2": {"abmil": (0.858, 0.048), "gated": (0.863, 0.042)},
    "elephant": {"abmil": (0.868, 0.022), "gated": (0.857, 0.027)},
}
REPEATS = 5
# Their network. The optimiser's settings are ours, and the same for all three sets.
SETTINGS = {
    "methods": "abmil,gated",
    "folds": 10,
    "hidden": [256, 128, 64],
    "dropout": 0.5,
    "attention_width": 64,
    "optimiser": "adamw",
    "learning_rate": 0.001,
    "weight_decay": 0.01,
    "epochs": 25,
    "batch_bags": 16,
}


def accuracies(file: Path, seed: int) -> dict[str, float]:
    data = np.load(file)
    table = milcore.cross_validate(data["X"], data["bag"], data["y"], settings=SETTINGS | {"seed": seed})
    return ((table["probability"] >= 0.5) == table["label"]).groupby(table["method"]).mean().to_dict()


def main(folder: Path) -> None:
    print("| Set | Method | milcore (SD over repeats) | Ilse et al. | Within their error |")
    print("|---|---|---|---|---|")
    for name, published in PUBLISHED.items():
        repeats = [accuracies(folder / f"{name}.npz", seed) for seed in range(REPEATS)]
        for method, (theirs, error) in published.items():
            ours = np.array([repeat[method] for repeat in repeats])
            verdict = "yes" if abs(ours.mean() - theirs) <= error else "no"
            found = f"{ours.mean():.3f} ({ours.std(ddof=1):.3f})"
            print(f"| {name} | {method} | {found} | {theirs:.3f} ± {error:.3f} | {verdict} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
