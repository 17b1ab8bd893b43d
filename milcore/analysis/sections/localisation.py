"""Do the held-out models find the lesion that was outlined?"""

from dataclasses import dataclass

import pandas as pd

from milcore.analysis.blocks import Answer, Note, Section, TableBlock
from milcore.analysis.image_outputs import outlined_frames
from milcore.analysis.measures import Quantity
from milcore.analysis.selected import Selected
from milcore.analysis.series import Scored
from milcore.mil.methods import validation_title
from milcore.stats.bootstrap import RESAMPLES, bootstrap_mean
from milcore.stats.estimate import LEVEL, Estimate
from milcore.study import Study
from milcore.words import counted

_HIT, _DICE, _FALSE = "Peak on the outline", "Dice overlap", "Found where none is marked"
_MEANINGS = {
    _HIT: "How often the point that looks most like a lesion lies inside the outline.",
    "By chance": "How often a random point of the model's view would.",
    _DICE: "Between the outline and where the model looked: 0 if they are apart, 1 if they are the same.",
    _FALSE: "How often the model found a lesion in an image that is marked as having none.",
}


def finding_the_lesion(selected: Selected) -> Section:
    title, study = "Finding the lesion", selected.dataset.study
    if study is None or not study.manifest.finds_lesions:
        return Section(title, [])
    answers, rows, resamples = [], [], selected.selection.resamples
    for series in selected.leads(selected.risks):
        if not (found := selected.cached(lesion_measures, series, study, resamples=resamples)):
            continue
        name = validation_title(series.validation)
        hit, chance = (Quantity(value, 0, percent=True) for value in (found.hit, Estimate(found.chance)))
        images = f"{counted(found.images, 'image')} of {counted(found.patients, 'patient')}"
        text = f"The model's peak was on the outline in {hit} of {images}, against {chance} by chance."
        answers.append(Answer(name, text))
        mistaken = Quantity(found.false_finds, 0, percent=True) if found.false_finds else ""
        rows.append((name, found.images, hit, chance, Quantity(found.dice, 2), found.empty_images, mistaken))
    if not rows:
        return Section(title, [Note("None of the selected cases has a lesion outlined to compare with.")])
    columns = ["Tested by", "Outlined", _HIT, "By chance", _DICE, "Marked as none", _FALSE]
    frame = pd.DataFrame(rows, columns=columns)
    table = TableBlock(
        "finding-the-lesion",
        "Where the held-out models looked, against the outlines, with 95% intervals over patients.",
        frame if frame["Marked as none"].any() else frame.iloc[:, :-2],
        [
            "No model saw the outlines of the patients that it is judged on. Each outlined frame of a clip "
            "counts as an image. A box is larger than its lesion, which lowers the overlap and raises chance."
        ],
        meanings=_MEANINGS,
    )
    return Section(title, [*answers, table]).about(positive=None, recalibration="none")


@dataclass(frozen=True)
class LesionMeasures:
    """How well held-out finders agree with the outlines."""

    validation: str
    images: int
    """With a lesion outlined."""
    patients: int
    hit: Estimate
    """The share of them whose peak is on the outline."""
    chance: float
    dice: Estimate
    empty_images: int
    """Marked as having no lesion."""
    false_finds: Estimate | None
    """The share of those in which one was found."""


def lesion_measures(
    series: Scored, study: Study, *, resamples: int = RESAMPLES, level: float = LEVEL, seed: int = 0
) -> LesionMeasures | None:
    """Measure on the cases of `series`. None if none of them has a lesion outlined, or there is no finder."""
    if not study.manifest.finds_lesions:
        return None
    frames = outlined_frames(study, series.validation)
    frames = frames.join(series.rows.set_index("id")["patient"], on="bag", how="inner")
    lesions, empty = frames[frames["outlined"] > 0], frames[frames["outlined"] == 0]
    if lesions.empty:
        return None

    def mean(among: pd.DataFrame, column: str) -> Estimate:
        values, patients = among[column].to_numpy(float), pd.factorize(among["patient"])[0]
        return bootstrap_mean(values, patients, resamples=resamples, level=level, seed=seed)

    return LesionMeasures(
        validation=series.validation,
        images=len(lesions),
        patients=lesions["patient"].nunique(),
        hit=mean(lesions, "hit"),
        chance=float(lesions["outlined"].mean()),
        dice=mean(lesions, "dice"),
        empty_images=len(empty),
        false_finds=None if empty.empty else mean(empty, "found"),
    )
