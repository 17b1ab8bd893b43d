"""Where images have labels or grades: do attention and the per-image probability find the worst ones?"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from milcore.analysis.blocks import Note, Section, TableBlock
from milcore.analysis.image_outputs import attention_weights, image_probabilities
from milcore.analysis.measures import Quantity
from milcore.analysis.selected import Selected
from milcore.analysis.series import Series
from milcore.cohort.labels import among, known_positives, outcome_key, outcomes
from milcore.mil.methods import HEADS, method_title, validation_title
from milcore.mil.scores import image_head
from milcore.stats import delong
from milcore.stats.bootstrap import RESAMPLES, percentile_interval, replicate
from milcore.stats.discrimination import concordance
from milcore.stats.estimate import Estimate, UndefinedError
from milcore.stats.sample import Sample
from milcore.study import Study
from milcore.tables.cells import number
from milcore.tables.headers import header_key
from milcore.words import counted, listing

IMAGE_LABEL = "image_label"
NO_IMAGE_LABELS = (
    "This study's images have no labels or grades of their own. Add an 'image_label' column to the cohort "
    "table, or join a table that has one, to measure this; it is never used for training."
)
_GRADE_COLUMNS = ("imagegrade", "imagescore", "grade", "score", "severity")
_GRADE_WORDS = {"none": 0.0, "normal": 0.0, "mild": 1.0, "moderate": 2.0, "severe": 3.0}


@dataclass(frozen=True)
class Ranker:
    """One way of ranking a case's images, judged on the cases whose images differ in label or grade.

    Concordance is the share of pairs of different grade that are ranked in that order. With two grades it is
    the AUROC.
    """

    name: str
    within_case: Estimate
    """The mean, over cases, of the concordance among the case's own images."""
    top_image: Estimate
    """The share of cases whose highest-ranked image has the case's highest grade."""
    across_images: Estimate | None
    """The concordance over all labelled images. Attention has none, being only a share of its own case."""


@dataclass(frozen=True)
class Localisation:
    column: str
    grades: tuple[float, ...]
    """Those that occur, in order. Labels are 0 and 1."""
    images: int
    positive_images: int
    """Those above the lowest grade."""
    mixed_cases: int
    top_image_by_chance: float
    rankers: list[Ranker]

    @property
    def is_graded(self) -> bool:
        return len(self.grades) > 2

    @property
    def description(self) -> str:
        cases = counted(self.mixed_cases, "case")
        if self.is_graded:
            source = "" if self.column == IMAGE_LABEL else f" in '{self.column}'"
            span = f"from {self.grades[0]:g} to {self.grades[-1]:g}{source}, higher taken as worse"
            return f"{cases} whose images differ in grade; {self.images:,} images are graded {span}"
        positive = f"{self.positive_images:,} of {self.images:,} labelled images are positive"
        return f"{cases} with both kinds of image; {positive}"


def positive_images(selected: Selected) -> Section:
    title, study, frames = "Finding the positive images", selected.dataset.study, []
    if study is None or judging_column(study) is None:
        return Section(title, [])
    for series in selected.leads(selected.risks):
        try:
            found = selected.cached(localise, series, study, resamples=selected.selection.resamples)
        except UndefinedError as error:
            return Section(title, [Note(str(error))])
        frames.append(localisation_table(found))
        frames[-1].insert(0, "Validation", f"{validation_title(series.validation)} · {found.description}")
    caption = (
        "How well each image's own probability and its attention find the positive or highest-graded "
        "images, with 95% intervals."
    )
    note = (
        "Image labels are never used in training. Attention says how much an image counted, not that it "
        "shows disease."
    )
    meanings = {
        "Concordance within a case": "How often two images of different grade are ranked in that order."
    }
    frame = pd.concat(frames, ignore_index=True)
    return Section(title, [TableBlock("positive-images", caption, frame, [note], meanings=meanings)])


def judging_column(study: Study) -> str | None:
    """The column of `study.images` that labels or grades each image."""
    named = {header_key(column): column for column in study.images}
    grades = (named[key] for key in _GRADE_COLUMNS if key in named)
    usable = (column for column in grades if _ordered(outcomes(study.images[column])))
    return IMAGE_LABEL if IMAGE_LABEL in study.images else next(usable, None)


def localise(series: Series, study: Study, *, resamples: int = RESAMPLES) -> Localisation:
    """From held-out outputs, for the cases and validation of `series`. Unlabelled images are passed over."""
    column = judging_column(study)
    if column is None:
        raise UndefinedError(NO_IMAGE_LABELS)
    bags = study.images["bag"]
    patients = bags.map(series.rows.set_index("id")["patient"])
    images = pd.DataFrame({"bag": bags, "patient": patients, "grade": image_grades(study, column)}).dropna()
    by_case = images.groupby("bag")["grade"]
    mixed = images.assign(worst=images["grade"] == by_case.transform("max"))[by_case.transform("nunique") > 1]
    if mixed.empty:
        raise UndefinedError("No selected case has images of different labels or grades to tell apart.")
    rankers = []
    for name, (scores, comparable) in _scores(study, series.validation).items():
        cases = _per_case(mixed.assign(score=scores[mixed.index]))
        within, top = (_mean(cases, measure, resamples) for measure in ("concordance", "top"))
        across = _across(images, scores[images.index], resamples) if comparable else None
        rankers.append(Ranker(name, within, top, across))
    grades = tuple(np.unique(images["grade"]).tolist())
    chance = float(mixed.groupby("bag")["worst"].mean().mean())
    positives = int((images["grade"] > grades[0]).sum())
    return Localisation(column, grades, len(images), positives, mixed["bag"].nunique(), chance, rankers)


def image_grades(study: Study, column: str) -> pd.Series:
    """A number for each image, or NaN. Labels in the outcome's own words become 0 and 1."""
    cells, manifest = study.images[column], study.manifest
    values = outcomes(cells)
    grades = _ordered(values)
    if len(set(grades.values())) < 3:
        named = among(values, [*manifest.label_names[1].split(" or "), manifest.recipe.positive or ""])
        if positives := named or known_positives(values):
            grades = {value: float(value in positives) for value in values}
    if not grades:
        raise UndefinedError(
            f"No image is labelled '{manifest.label_names[1]}': '{column}' holds "
            f"{listing(values) or 'nothing'}. Use the outcome's own words, or numbers that rise with "
            "severity."
        )
    by_key = {outcome_key(value): grade for value, grade in grades.items()}
    return cells.map({text: by_key.get(outcome_key(text)) for text in cells.unique()}).astype(float)


def _ordered(values: list[str]) -> dict[str, float]:
    """Each value's grade, or nothing unless all have one."""
    grades = {value: _GRADE_WORDS.get(outcome_key(value), number(value)) for value in values}
    known = {value: grade for value, grade in grades.items() if grade is not None}
    return known if len(known) == len(values) else {}


def _scores(study: Study, validation: str) -> dict[str, tuple[np.ndarray, bool]]:
    """For every image of the study; with whether they can be compared between cases."""
    head = image_head(study.manifest.recipe.heads)
    name = "Image probability" if HEADS[head].per_instance else f"Image probability, {method_title(head)}"
    attention = attention_weights(study, validation)
    return {name: (image_probabilities(study, validation), True)} | {
        f"Attention, {method_title(head)}": (weights, False) for head, weights in attention.items()
    }


def _per_case(images: pd.DataFrame) -> pd.DataFrame:
    """Tied scores count half in the concordance, and share the top place equally."""
    grades, scores, worst, patients = (
        images[name].to_numpy() for name in ("grade", "score", "worst", "patient")
    )
    cases = []
    for rows in images.groupby("bag").indices.values():
        grade, score = grades[rows], scores[rows]
        agreement = np.sign(score[:, None] - score)[grade[:, None] > grade].mean()
        cases.append((patients[rows[0]], (agreement + 1) / 2, worst[rows][score == score.max()].mean()))
    return pd.DataFrame(cases, columns=["patient", "concordance", "top"])


def _across(images: pd.DataFrame, scores: np.ndarray, resamples: int) -> Estimate:
    grades = images["grade"].to_numpy()
    sample = Sample.of(grades > grades.min(), scores, patients=pd.factorize(images["patient"])[0])
    if len(np.unique(grades)) == 2:
        return delong.auroc(sample)
    statistic = concordance(grades[sample.rows], sample.risks)
    estimate = float(statistic(np.ones((1, sample.n)))[0])
    return percentile_interval(estimate, replicate(sample, statistic, resamples=resamples))


def _mean(cases: pd.DataFrame, column: str, resamples: int) -> Estimate:
    """The bootstrap needs only patients and a value from 0 to 1 for each case, which rides as its risk."""
    sample = Sample.of(np.ones(len(cases)), cases[column], patients=pd.factorize(cases["patient"])[0])
    means = replicate(
        sample, lambda weights: weights @ sample.risks / weights.sum(axis=1), resamples=resamples
    )
    return percentile_interval(float(sample.risks.mean()), means)


def localisation_table(result: Localisation) -> pd.DataFrame:
    rows = [
        (ranker.name, Quantity(ranker.within_case), Quantity(ranker.top_image),
         Quantity(ranker.across_images) if ranker.across_images else "")
        for ranker in result.rankers
    ]  # fmt: skip
    rows.append(("Chance", Quantity.of(0.5), Quantity.of(result.top_image_by_chance), Quantity.of(0.5)))
    measure, top = ("Concordance", "has the highest grade") if result.is_graded else ("AUROC", "is positive")
    columns = [
        "Images ranked by",
        f"{measure} within a case",
        f"Top image {top}",
        f"{measure} over all images",
    ]
    return pd.DataFrame(rows, columns=columns)
