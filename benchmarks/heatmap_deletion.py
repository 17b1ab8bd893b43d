"""Does a heat map point at what the model uses? Blur its hottest part and see how far the logit falls.

    python benchmarks/heatmap_deletion.py breast-ultrasound --images ../shared/data/breast-ultrasound

Each image comes from a different patient, drawn at random, and is scored by the fold model that never saw it.
The control is a random map as smooth as the real one, so that both delete patches of the same kind.
"""

import argparse
from pathlib import Path

import cv2
import numpy as np
from scipy import stats

from milcore.cases.case import cohort_case
from milcore.imaging import prepare
from milcore.pipelines.inference.heatmap import heat_map
from milcore.pipelines.inference.scorer import Scorer
from milcore.study import ImageLibrary, open_study

SHARES = (0.1, 0.2, 0.3)


def delete(prepared: np.ndarray, heat: np.ndarray, share: float) -> np.ndarray:
    size = len(prepared)
    full = cv2.resize(heat.astype(np.float32), (size, size))
    hottest = full >= np.quantile(full, 1 - share)
    return np.where(hottest[..., None], cv2.GaussianBlur(prepared, (0, 0), size / 14), prepared)


def random_map(like: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """The same spatial frequencies, at random phases."""
    phases = np.angle(np.fft.rfft2(random.normal(size=like.shape)))
    return np.fft.irfft2(np.abs(np.fft.rfft2(like)) * np.exp(1j * phases), like.shape)


def falls(scorer: Scorer, library: ImageLibrary, bag: str, random: np.random.Generator) -> np.ndarray:
    """(heat map or random map, shares): the fall in the logit of one of the bag's images."""
    study = scorer.study
    case = cohort_case(study, bag)
    image, head = int(random.integers(case.size)), case.scores.image_head
    frame = library.frame(study.rows(bag).start + image)
    if frame is None:
        raise SystemExit(f"The images of {bag} were not found. Give their folder with --images.")
    prepared, angle = prepare(frame, study.manifest.recipe.preprocessing), case.angles[image]
    heat = heat_map(scorer, prepared, head, folds=case.folds, angle=angle)
    maps = (heat, random_map(heat, random))
    variants = np.stack([prepared, *(delete(prepared, each, share) for each in maps for share in SHARES)])
    encoded = scorer.encode(variants, np.full(len(variants), angle), folds=case.folds)
    logits = scorer.score(encoded).heads[head].image_logits.mean(0)[:, 0]
    return (logits[0] - logits[1:]).reshape(len(maps), len(SHARES))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("study")
    parser.add_argument("--images", type=Path, help="the folder of scans, if the study does not know it")
    parser.add_argument("--count", type=int, default=40)
    options = parser.parse_args()
    study, random = open_study(options.study), np.random.default_rng(0)
    scorer, library = Scorer(study), ImageLibrary(study, options.images)
    bags = random.permutation(study.bags.drop_duplicates("patient")["bag"].to_numpy())[: options.count]
    results = np.array([falls(scorer, library, bag, random) for bag in bags])

    print(
        "| Area blurred | Heat map | Random map | Difference (95% CI) | Heat map wins |\n" + "|---" * 5 + "|"
    )
    columns = {f"{share:.0%}": results[:, :, place] for place, share in enumerate(SHARES)}
    for name, fall in (columns | {"Mean": results.mean(2)}).items():
        real, control = fall.T
        low, high = stats.ttest_rel(real, control).confidence_interval()
        print(
            f"| {name} | {real.mean():.2f} | {control.mean():.2f} | {(real - control).mean():.2f} "
            f"({low:.2f} to {high:.2f}) | {(real > control).sum()} of {len(real)} |"
        )


if __name__ == "__main__":
    main()
