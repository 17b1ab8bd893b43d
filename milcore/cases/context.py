"""A case among the cohort's: those with a similar risk, those that look like it, and which opens first."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from milcore.cases.case import Case
from milcore.cases.explanation import about_equal, unevenness
from milcore.cases.worklist import Worklist
from milcore.mil.methods import METHODS
from milcore.stats.estimate import Estimate, wilson

NEAR_RISK, FURTHEST_RISK = 0.05, 0.15
FEWEST_PEERS = 30
SEVERAL_IMAGES = (4, 6)


@dataclass(frozen=True)
class Peers:
    """Held-out cases of other patients who were given a similar risk."""

    lowest: float
    highest: float
    """With `lowest`, the range of their risks and the case's own."""
    n: int
    events: int

    @property
    def share(self) -> Estimate:
        return wilson(self.events, self.n)


def peers(case: Case, worklist: Worklist | None) -> Peers | None:
    """Those within five points of the raw risk, widened up to fifteen to reach thirty cases.

    `worklist` is that of the lead method. A study that holds a model only has none.
    """
    if worklist is None:
        return None
    others = _others(case, worklist)
    distance = (others["risk"] - (own := case.raw_risk().value)).abs()
    near = others[distance <= np.clip(distance.nsmallest(FEWEST_PEERS).max(), NEAR_RISK, FURTHEST_RISK)]
    risks = [own, *near["risk"]]
    return Peers(min(risks), max(risks), len(near), int(near["label"].sum()))


def similar_cases(case: Case, worklist: Worklist, *, count: int = 4) -> pd.DataFrame:
    """Worklist rows of the nearest patients by mean image embedding, one case each, nearest first.

    `row` is the case's image, in `study.images`, that is most like this case.
    """
    study = case.study
    target = _unit(case.embeddings[case.kept].astype(float).mean(0))
    embeddings, sizes = study.embeddings.astype(float), study.bag_sizes
    sums = np.add.reduceat(embeddings, (sizes.cumsum() - sizes).to_numpy())
    others = _others(case, worklist)
    ranked = others.assign(likeness=pd.Series(_unit(sums) @ target, sizes.index).loc[others.index])
    nearest = ranked.sort_values("likeness", ascending=False).drop_duplicates("patient").head(count)
    spans = [study.rows(bag) for bag in nearest.index]
    return nearest.assign(row=[span.start + np.argmax(_unit(embeddings[span]) @ target) for span in spans])


def _others(case: Case, worklist: Worklist) -> pd.DataFrame:
    return worklist.cases[~worklist.cases["patient"].isin(case.patients)]


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-12)


def first_case(worklist: Worklist) -> str:
    """One that shows what the app is for: its attention tells its images apart, it is a positive case of
    several images that the model got right, and the attention falls on the images that look most suspicious
    on their own. No image's label plays a part."""
    study, cases = worklist.study, worklist.cases
    sample = study.scores(cases.index[0], worklist.validation)
    alone = study.image_probabilities(worklist.validation)
    attending = METHODS[sample.attention_methods[0]].head if sample.attention_methods else sample.image_head
    attention = np.exp(study.output(worklist.validation, attending).log_weights.astype(float)).mean(0)
    # An eye that lacks a meridian is no example.
    fewest = np.clip(study.bag_sizes.median(), *SEVERAL_IMAGES)

    def demerits(bag: str, label: int, wrong: bool, risk: float) -> tuple[bool | float, ...]:
        probabilities, weights = alone[study.rows(bag)], attention[study.rows(bag)]
        lift = probabilities @ weights - probabilities.mean()
        return (
            len(weights) == 1,
            about_equal(weights),
            not label or wrong,
            not fewest <= len(weights) <= SEVERAL_IMAGES[1],
            -(np.ptp(probabilities) + unevenness(weights) + lift + risk),
        )

    return min(cases[["label", "wrong", "risk"]].itertuples(), key=lambda row: demerits(*row))[0]
