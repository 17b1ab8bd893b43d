"""Do an image's probability and its attention pick out the positive, or the worst, images of a case?"""

import numpy as np
import pandas as pd

from milcore.analysis.blocks import Note, Section, TableBlock
from milcore.analysis.image_outputs import attention_weights
from milcore.analysis.measures import Quantity
from milcore.analysis.selected import Selected
from milcore.analysis.series import Scored
from milcore.cohort.classes import trained_classes
from milcore.cohort.labels import among, known_positives, outcome_key, outcomes
from milcore.mil.methods import HEADS, method_title, validation_title
from milcore.mil.scores import image_head
from milcore.stats import delong
from milcore.stats.bootstrap import RESAMPLES, bootstrap_mean, percentile_interval, replicate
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


def positive_images(selected: Selected) -> Section:
    title, study = "Finding the positive images", selected.dataset.study
    if study is None or (column := judging_column(study)) is None:
        return Section(title, [])
    if len(set(_classes_named(study, column).values())) <= 2:
        # Two labels, or grades, answer one question whatever is asked of the cases: the study's own.
        study = study.viewing(())
    leads, resamples = selected.leads(selected.risks), selected.selection.resamples
    try:
        frames = [selected.cached(localise, series, study, resamples=resamples) for series in leads]
    except UndefinedError as error:
        return Section(title, [Note(str(error))])
    caption = (
        "How well each image's own probability and its attention find the positive or highest-graded "
        "images, with 95% intervals."
    )
    note = (
        "Image labels are never used in training. Attention says how much an image counted, not that it "
        "shows disease."
    )
    positive = study.manifest.label_names[1] if study.manifest.classes else None
    caption += f" An image's probability is that of “{positive}”." if positive else ""
    meanings = {
        "Concordance within a case": "How often two images of different grade are ranked in that order."
    }
    frame = pd.concat(frames, ignore_index=True)
    table = TableBlock("positive-images", caption, frame, [note], meanings=meanings)
    return Section(title, [table]).about(positive=positive, recalibration="none")


def judging_column(study: Study) -> str | None:
    """The column of `study.images` that labels or grades each image."""
    named = {header_key(column): column for column in study.images}
    grades = (named[key] for key in _GRADE_COLUMNS if key in named)
    usable = (column for column in grades if _ordered(outcomes(study.images[column])))
    return IMAGE_LABEL if IMAGE_LABEL in study.images else next(usable, None)


def localise(series: Scored, study: Study, *, resamples: int = RESAMPLES) -> pd.DataFrame:
    """Tabulate each way of ranking the labelled images of `series`, from held-out outputs.

    Concordance is the share of pairs of different grade that are ranked in that order: with two grades, the
    AUROC. It and the top image are averaged over the cases whose images differ. Attention has no concordance
    over all images, being only a share of its own case.
    """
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
    rows = []
    for name, (scores, comparable) in _scores(study, series.validation).items():
        cases = _per_case(mixed.assign(score=scores[mixed.index]))
        owners = pd.factorize(cases["patient"])[0]
        within, top = (
            Quantity(bootstrap_mean(cases[measure].to_numpy(), owners, resamples=resamples))
            for measure in ("concordance", "top")
        )
        across = Quantity(_across(images, scores[images.index], resamples)) if comparable else ""
        rows.append((name, within, top, across))
    chance = float(mixed.groupby("bag")["worst"].mean().mean())
    rows.append(("Chance", Quantity.of(0.5), Quantity.of(chance), Quantity.of(0.5)))
    grades, count = images["grade"], counted(mixed["bag"].nunique(), "case")
    if grades.nunique() > 2:
        source = "" if column == IMAGE_LABEL else f" in '{study.dictionary[column].label}'"
        span = f"from {grades.min():g} to {grades.max():g}{source}, higher taken as worse"
        about = f"{count} whose images differ in grade; {len(grades):,} images are graded {span}"
        measure, hit = "Concordance", "has the highest grade"
    else:
        positive = f"{(grades > grades.min()).sum():,} of {len(grades):,} labelled images are positive"
        about = f"{count} with both kinds of image; {positive}"
        measure, hit = "AUROC", "is positive"
    titles = [f"{measure} within a case", f"Top image {hit}", f"{measure} over all images"]
    frame = pd.DataFrame(rows, columns=["Images ranked by", *titles])
    frame.insert(0, "Validation", f"{validation_title(series.validation)} · {about}")
    return frame


def image_grades(study: Study, column: str) -> pd.Series:
    """A number for each image, or NaN. Labels in the outcome's own words become 0 and 1."""
    cells, manifest = study.images[column], study.manifest
    values = outcomes(cells)
    grades = _ordered(values)
    classes = _classes_named(study, column)
    if len(set(grades.values())) < 3 or len(set(classes.values())) > 2:
        words = [*manifest.label_names[1].split(" or "), manifest.recipe.positive or ""]
        named = [value for value, name in classes.items() if name in manifest.outcome.positive]
        named += [] if manifest.classes else among(values, words)
        if positives := named or ([] if len(set(classes.values())) > 2 else known_positives(values)):
            grades = {value: float(value in positives) for value in values}
    if not grades:
        raise UndefinedError(
            f"No image is labelled '{manifest.label_names[1]}': '{column}' holds "
            f"{listing(values) or 'nothing'}. Use the outcome's own words, or numbers that rise with "
            "severity."
        )
    by_key = {outcome_key(value): grade for value, grade in grades.items()}
    return cells.map({text: by_key.get(outcome_key(text)) for text in cells.unique()}).astype(float)


def _classes_named(study: Study, column: str) -> dict[str, str]:
    """Give the class of each of the images' labels that names one."""
    manifest, values = study.manifest, outcomes(study.images[column])
    return trained_classes(manifest.outcome, manifest.recipe.classes, values, study.dictionary[column])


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
    return {name: (study.image_probabilities(validation), True)} | {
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
