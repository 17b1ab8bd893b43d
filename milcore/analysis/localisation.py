"""Where images have labels: do attention and the per-image probability find the positive ones?"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import expit

from milcore.analysis.measures import format_estimate
from milcore.analysis.series import Series
from milcore.cohort.labels import known_positives
from milcore.methods import ATTENTION_HEADS, method_title
from milcore.stats import delong
from milcore.stats.bootstrap import RESAMPLES, percentile_interval, replicate
from milcore.stats.estimate import Estimate, UndefinedError
from milcore.stats.sample import Sample

if TYPE_CHECKING:
    from milcore.study import Study

IMAGE_LABEL = "image_label"


@dataclass(frozen=True)
class Finder:
    """One way of ranking a case's images, judged on the cases that have both kinds of image."""

    name: str
    within_case: Estimate
    """The mean, over cases, of the AUROC among the case's own images."""
    top_image: Estimate
    """The share of cases whose highest-ranked image is a positive one."""
    across_images: Estimate | None
    """The AUROC over all labelled images. Attention has none, being only a share of its own case."""


@dataclass(frozen=True)
class Localisation:
    images: int
    positive_images: int
    mixed_cases: int
    top_image_by_chance: float
    finders: list[Finder]


def localise(series: Series, study: "Study", *, resamples: int = RESAMPLES) -> Localisation:
    """From held-out outputs, for the cases and validation of `series`. Unlabelled images are passed over."""
    images = _labelled_images(study, series)
    share = images.groupby("bag")["positive"].transform("mean")
    mixed = images[(share > 0) & (share < 1)]
    if mixed.empty:
        raise UndefinedError("No selected case has both positive and negative images to tell apart.")
    finders = []
    for name, (scores, comparable) in _scores(study, series.validation).items():
        cases = _per_case(mixed.assign(score=scores[mixed.index]))
        everywhere = Sample.of(
            images["positive"], scores[images.index], patients=pd.factorize(images["patient"])[0]
        )
        within, top = (_mean(cases, column, resamples) for column in ("auroc", "top"))
        finders.append(Finder(name, within, top, delong.auroc(everywhere) if comparable else None))
    chance = float(mixed.groupby("bag")["positive"].mean().mean())
    return Localisation(len(images), int(images["positive"].sum()), mixed["bag"].nunique(), chance, finders)


def _labelled_images(study: "Study", series: Series) -> pd.DataFrame:
    images = study.images
    if IMAGE_LABEL not in images:
        raise UndefinedError(
            "This study's images have no labels of their own. Add an 'image_label' column to the cohort "
            "table to measure this; it is never used for training."
        )
    values = [value for value in images[IMAGE_LABEL].unique() if value]
    names = study.manifest.label_names[1].casefold().split(" or ")
    positives = [value for value in values if value.casefold() in names] or known_positives(values)
    if not positives:
        raise UndefinedError(
            f"No image is labelled '{names[0]}'. Use the outcome's own words in 'image_label'."
        )
    images = images[images["bag"].isin(series.rows["id"]) & (images[IMAGE_LABEL] != "")]
    patients = images["bag"].map(series.rows.set_index("id")["patient"])
    return pd.DataFrame(
        {"bag": images["bag"], "patient": patients, "positive": images[IMAGE_LABEL].isin(positives)}
    )


def _scores(study: "Study", validation: str) -> dict[str, tuple[np.ndarray, bool]]:
    """For every image of the study; with whether they can be compared between cases."""
    heads = study.manifest.recipe.heads
    head = study.scores(study.bags["bag"].iloc[0], validation).image_head
    name = "Image probability" if head == "instance" else f"Image probability, {method_title(head)}"
    scores = {name: (expit(study.output(validation, head).image_logits[0].astype(float)), True)}
    for head in (each for each in heads if each in ATTENTION_HEADS):
        weights = np.exp(study.output(validation, head).log_weights[0].astype(float)).clip(max=1)
        scores[f"Attention, {method_title(head)}"] = (weights, False)
    return scores


def _per_case(images: pd.DataFrame) -> pd.DataFrame:
    """Ties count half in the AUROC, and share the top place equally."""
    scores, positive = images.groupby("bag")["score"], images["positive"]
    on_top = images["score"] == scores.transform("max")
    terms = {"ranks": scores.rank() * positive, "positives": positive, "negatives": ~positive}
    sums = pd.DataFrame(terms | {"top": on_top, "hits": on_top & positive}).groupby(images["bag"]).sum()
    wins = sums["ranks"] - sums["positives"] * (sums["positives"] + 1) / 2
    return pd.DataFrame(
        {
            "patient": images.groupby("bag")["patient"].first(),
            "auroc": wins / (sums["positives"] * sums["negatives"]),
            "top": sums["hits"] / sums["top"],
        }
    )


def _mean(cases: pd.DataFrame, column: str, resamples: int) -> Estimate:
    """The bootstrap needs only patients and a value from 0 to 1 for each case, which rides as its risk."""
    sample = Sample.of(np.ones(len(cases)), cases[column], patients=pd.factorize(cases["patient"])[0])
    means = replicate(
        sample, lambda weights: weights @ sample.risks / weights.sum(axis=1), resamples=resamples
    )
    return percentile_interval(float(sample.risks.mean()), means)


def localisation_table(result: Localisation) -> pd.DataFrame:
    rows = [
        (each.name, format_estimate(each.within_case), format_estimate(each.top_image),
         format_estimate(each.across_images) if each.across_images else "")
        for each in result.finders
    ]  # fmt: skip
    rows.append(("Chance", "0.500", f"{result.top_image_by_chance:.3f}", "0.500"))
    columns = ["Images ranked by", "AUROC within a case", "Top image is positive", "AUROC over all images"]
    return pd.DataFrame(rows, columns=columns)
