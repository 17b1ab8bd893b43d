"""The case that opens when the address names none."""

import numpy as np
from scipy.special import expit

from milcore.cases.explanation import about_equal, unevenness
from milcore.cases.worklist import Worklist
from milcore.mil.methods import METHODS

SEVERAL_IMAGES = (4, 6)


def first_case(worklist: Worklist) -> str:
    """One that shows what the app is for: its attention tells its images apart, it is a positive case of
    several images that the model got right, and the attention falls on the images that look most suspicious
    on their own. No image's label plays a part."""
    study, cases = worklist.study, worklist.cases
    sample = study.scores(cases.index[0], worklist.validation)
    alone = expit(study.output(worklist.validation, sample.image_head).image_logits.astype(float)).mean(0)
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
