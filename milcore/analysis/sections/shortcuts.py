"""Does something other than the images give the outcome away?"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from milcore.analysis.blocks import Answer, Block, Note, Section, TableBlock
from milcore.analysis.measures import Quantity
from milcore.analysis.sections.cohort import bag_sizes
from milcore.analysis.selected import Selected
from milcore.analysis.series import Series
from milcore.analysis.verdict import FEWEST_EVENTS
from milcore.stats import delong
from milcore.stats.estimate import LEVEL, Estimate, normal_quantile
from milcore.stats.recalibration import patient_folds
from milcore.stats.sample import Sample
from milcore.words import in_words

WORTH_A_WARNING = 0.6
"""A weaker link than this AUROC can be certain in a large cohort, and still explain little."""


@dataclass(frozen=True)
class Shortcut:
    name: str
    n: int
    auroc: Estimate
    verdict: Literal["A shortcut", "No clear shortcut", "Too few cases to tell"]

    @property
    def found(self) -> bool:
        return self.verdict == "A shortcut"


def shortcuts(selected: Selected) -> Section:
    checks = selected.cached(check_shortcuts, selected.cases)
    blocks: list[Block] = [Answer("", _answer(checks))]
    if any(check.found for check in checks):
        advice = (
            "A model can learn such a shortcut, and then fail where it does not hold. Compare the model's "
            "AUROC with the shortcut's, and see whether it holds among cases that are alike in this."
        )
        blocks.append(Note(advice, warns=True))
    if checks:
        frame = pd.DataFrame(
            [(check.name, check.n, Quantity(check.auroc), check.verdict) for check in checks],
            columns=["Guessing the outcome from", "Cases", "AUROC", "Reading"],
        )
        caption = (
            "How well the outcome can be guessed with no look at any image (0.5 is chance), with DeLong's "
            "95% intervals."
        )
        notes = [f"Centres with under {FEWEST_EVENTS} cases of an outcome are not checked alone."]
        held_out = (
            "Each case gets its centre's event rate among other patients. Alike centres fall below 0.5."
        )
        blocks.append(TableBlock("shortcuts", caption, frame, notes, meanings={"Centre": held_out}))
    return Section("Shortcut check", blocks)


def check_shortcuts(series: Series) -> list[Shortcut]:
    """Measure how well the centre, or the number of images, predicts the outcome with no look at any image.

    The number of images is also checked inside each centre that has enough cases, where it varies.
    """
    centres = series.by("center")
    samples, places = {}, {"": series}
    if len(centres) > 1:
        samples["Centre"] = _scored(series, _centre_rates(series))
        places |= {f", in {name}": part for name, part in centres.items() if _enough(part.sample)}
    for place, part in places.items():
        if (sizes := bag_sizes(part)) is not None and np.ptp(sizes) > 0:
            # Fewer images can give the outcome away as surely as more, so the name states the direction.
            more, fewer = _scored(part, sizes / sizes.max()), _scored(part, 1 - sizes / sizes.max())
            falls = (delong.auroc(fewer).estimate or 0) > 0.5
            samples[f"{'Fewer' if falls else 'More'} images{place}"] = fewer if falls else more
    return [_judge(name, sample, checks=len(samples)) for name, sample in samples.items()]


def _scored(series: Series, scores: np.ndarray) -> Sample:
    return Sample.of(series.rows["label"], scores, patients=pd.factorize(series.rows["patient"])[0])


def _enough(sample: Sample) -> bool:
    return sample.rarer_outcome >= FEWEST_EVENTS


def _judge(name: str, sample: Sample, *, checks: int) -> Shortcut:
    auroc = delong.auroc(sample)
    if auroc.estimate is None or not _enough(sample):
        return Shortcut(name, sample.n, auroc, "Too few cases to tell")
    # Bonferroni's margin, or a cohort of many centres would often raise a false alarm.
    margin = normal_quantile(1 - (1 - LEVEL) / checks) * (auroc.se or 0)
    found = auroc.estimate >= WORTH_A_WARNING and auroc.estimate - margin > 0.5
    return Shortcut(name, sample.n, auroc, "A shortcut" if found else "No clear shortcut")


def _centre_rates(series: Series) -> np.ndarray:
    """Each case gets its centre's event rate among other patients; its own outcome would flatter the rate."""
    centres, labels = pd.factorize(series.rows["center"])[0], series.rows["label"].to_numpy()
    folds, rates = patient_folds(series.sample), np.zeros(len(labels))
    for fold in np.unique(folds):
        others = folds != fold
        events, cases = (np.bincount(centres, weights * others) for weights in (labels, np.ones(len(labels))))
        # One imagined case at the overall rate keeps a centre of one patient defined.
        rates[~others] = ((events + labels.mean()) / (cases + 1))[centres[~others]]
    return rates


def _answer(checks: Sequence[Shortcut]) -> str:
    if found := [f"“{check.name}”" for check in checks if check.found]:
        return f"With no look at any image, the outcome can be guessed from {in_words(found)}."
    if any(check.verdict == "No clear shortcut" for check in checks):
        return "The checks find no shortcut to the outcome."
    return "These cases are too few or too alike to check for shortcuts."
