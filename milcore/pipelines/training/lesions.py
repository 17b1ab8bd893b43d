"""A finder for each split, fitted on its training patients' outlines alone."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from safetensors.numpy import save

from milcore.atomic import write_atomically
from milcore.cohort import Cohort
from milcore.doors import setting
from milcore.errors import MilcoreError
from milcore.imaging.bags import Instance
from milcore.imaging.outlines import marks_a_lesion
from milcore.mil.finder import FEWEST_OUTLINES, GRID, Finder, looks
from milcore.mil.recipe import Recipe
from milcore.mil.splits import Split
from milcore.pipelines.training.features import cached_patches
from milcore.pipelines.training.training_set import TrainingSet
from milcore.pipelines.training.workspace import Workspace
from milcore.progress import OnProgress, Progress
from milcore.study.findings import Findings
from milcore.study.manifest import Outlining
from milcore.words import counted

UNUSED = (
    "The outlines were not used. They need a frozen encoder, no augmentation or z-scores, and heads with no "
    "hidden layer or angle encoding, as in the fast recipe."
)
_SIDE = 4 * GRID
_MOST_FRAMES = 300
"""That one finder learns from, of those with a lesion and again of those without. It bounds the memory."""
_FRAMES_PER_STEP = 64


class FrameRecord:
    """Each scored frame's digest, crop and outline, in about 600 bytes."""

    def __init__(self) -> None:
        self.digests: list[str] = []
        self.crops: list[tuple[int, ...]] = []
        self._outlines: dict[int, np.ndarray] = {}

    def add(self, instance: Instance) -> None:
        for digest, crop, outline in zip(instance.digests, instance.crops, instance.outlines, strict=True):
            if outline is not None:
                shares = outline.over(crop, _SIDE)
                self._outlines[len(self.digests)] = np.packbits(shares > shares.max() / 2)
            self.digests.append(digest)
            self.crops.append(crop)

    def outline(self, frame: int) -> np.ndarray:
        return np.unpackbits(self._outlines[frame]).reshape(_SIDE, _SIDE).astype(bool)

    def outlined(self, frames: Sequence[int] | np.ndarray, *, lesion: bool) -> list[int]:
        """Keep those that are outlined with a lesion, or else as having none."""
        return [f for f in frames if f in self._outlines and self._outlines[f].any() == lesion]

    @property
    def summary(self) -> Outlining:
        digest = hashlib.sha256()
        for frame, bits in self._outlines.items():
            digest.update(f"{frame}:".encode() + bits.tobytes())
        lesions = len(self.outlined(list(self._outlines), lesion=True))
        return Outlining(lesions=lesions, empty=len(self._outlines) - lesions, sha256=digest.hexdigest())

    def judged(self, grids: np.ndarray) -> Findings:
        """Compare the frames' held-out grids with their outlines."""
        outlined, hit, dice = np.full((3, len(grids)), np.nan, np.float32)
        findings = Findings(grids, np.array(self.crops, np.int32), outlined, hit, dice)
        for frame in self._outlines:
            outlined[frame] = (outline := self.outline(frame)).mean()
            if outline.any():
                hit[frame], dice[frame] = findings.found(frame).region.agreement(outline)
        return findings


def has_outlines(cohort: Cohort, recipe: Recipe) -> bool:
    return recipe.outlines and "region" in cohort.images and bool(cohort.images["region"].any())


def check_outlines(cohort: Cohort, splits: list[Split]) -> None:
    """Refuse a fold with too few outlines. Masks are read only until each fold has enough."""
    listed = cohort.images[cohort.images["region"] != ""]
    for split in splits:
        cells, count = listed["region"][listed["bag"].isin(cohort.bags["bag"].iloc[split.train])], 0
        for cell in cells:
            if (count := count + marks_a_lesion(cell, cohort.root)) == FEWEST_OUTLINES:
                break
        else:
            raise _too_few(split, count)


def _too_few(split: Split, count: int) -> MilcoreError:
    held_out, hint = f"fold {split.fold}", "Outline more patients"
    if split.validation == "loco":
        held_out = f"the centre '{split.fold}'"
        hint = f"Outline patients of the other centres, use {setting('validation', 'kfold')}"
    return MilcoreError(
        f"With {held_out} held out, the training patients have a lesion outlined in "
        f"{counted(count, 'image')}, and the model needs {FEWEST_OUTLINES} to learn where to look. {hint}, "
        f"or train on whole images with {setting('outlines', 'false')}."
    )


@dataclass(frozen=True)
class Lesions:
    data: TrainingSet
    """With each split's lesion features."""
    findings: Mapping[str, Findings]
    """By validation."""
    weights: Mapping[str, Path]
    """The first validation's finders, by fold."""


def find_lesions(
    frames: FrameRecord,
    cache: Path,
    data: TrainingSet,
    splits: list[Split],
    workspace: Workspace,
    seed: int,
    on_progress: OnProgress,
) -> Lesions:
    """Fit the finders, then apply them all in one pass over the cached patches."""
    finders: list[Finder] = []
    count = len(frames.digests)
    for split in splits:
        on_progress(Progress("Learning where to look", len(finders), len(splits)))
        finders.append(_fit(frames, cache, data.frame_rows(split.train), split, seed))
    grids = {split.validation: np.zeros((count, GRID**2), np.uint8) for split in splits}
    is_test = [np.isin(np.arange(count), data.frame_rows(split.test)) for split in splits]

    def features() -> Iterator[np.ndarray]:
        for start in range(0, count, _FRAMES_PER_STEP):
            on_progress(Progress("Finding lesions", start, count))
            step = slice(start, start + _FRAMES_PER_STEP)
            seen = looks(finders, cached_patches(cache, frames.digests[step]))
            for split, tested, look in zip(splits, is_test, seen, strict=True):
                held_out = look.probabilities[tested[step]]
                grids[split.validation][step][tested[step]] = Findings.as_bytes(held_out)
            yield from np.stack([look.features for look in seen], axis=1)

    data = replace(data, lesions=workspace.array("lesions", features()))
    weights = {}
    for number, (split, finder) in enumerate(zip(splits, finders, strict=True)):
        if split.validation == splits[0].validation:
            weights[split.fold] = workspace.fits / f"{number}.finder"
            write_atomically(weights[split.fold], save({"coefficients": finder.coefficients}))
    return Lesions(data, {validation: frames.judged(own) for validation, own in grids.items()}, weights)


def _fit(frames: FrameRecord, cache: Path, training: np.ndarray, split: Split, seed: int) -> Finder:
    with_lesion, without = (frames.outlined(training, lesion=lesion) for lesion in (True, False))
    if len(with_lesion) < FEWEST_OUTLINES:  # The others lie outside the crop, or on frames not scored.
        raise _too_few(split, len(with_lesion))
    random = np.random.default_rng(seed)
    chosen = [f for group in (with_lesion, without) for f in random.permutation(group)[:_MOST_FRAMES]]
    shares = np.stack([frames.outline(f) for f in chosen]).reshape(-1, GRID, 4, GRID, 4).mean((2, 4))
    patches = cached_patches(cache, [frames.digests[f] for f in chosen])
    return Finder.fit(patches, shares.reshape(len(chosen), -1), seed)
