"""The methods and the validation schemes, with the name and colour that each keeps everywhere."""

from collections.abc import Collection
from dataclasses import dataclass

from milcore.mil import poolings
from milcore.mil.poolings import HeadName, Pooling

HEADLINE_METHOD = "instance-mean"


@dataclass(frozen=True)
class Method:
    name: str
    title: str
    pooling: Pooling
    colour: str
    description: str

    @property
    def head(self) -> HeadName:
        """The fitted model behind it. The two instance methods share one image classifier."""
        return self.pooling.head


# Colours are Okabe and Ito's colour-blind-safe set, with Tol's olive in place of their yellow.
METHODS = {
    method.name: method
    for method in (
        Method("instance-mean", "Instance+Mean", poolings.InstanceMean(), "#0072B2",
               "Scores each image alone, then averages the probabilities."),
        Method("instance-max", "Instance+Max", poolings.InstanceMax(), "#56B4E9",
               "Scores each image alone, then takes the most suspicious one."),
        Method("mil-mean", "MIL+Mean", poolings.Mean(), "#009E73",
               "Averages the images' features, then scores the average."),
        Method("mil-max", "MIL+Max", poolings.Maximum(), "#999933",
               "Keeps the strongest value of each feature over the images, then scores those."),
        Method("abmil", "MIL+Attention", poolings.Attention(), "#CC79A7",
               "Learns how much each image should count."),
        Method("gated", "MIL+GA", poolings.GatedAttention(), "#E69F00",
               "Learns how much each image should count, with gated attention."),
        Method("gated-uncertainty", "MIL+GA+Uncertainty", poolings.UncertaintyWeightedAttention(), "#D55E00",
               "Gated attention that gives less weight to images about which it is unsure."),
    )
}  # fmt: skip

HEADS: dict[HeadName, Pooling] = {method.head: method.pooling for method in reversed(METHODS.values())}
"""Each head's pooling, the most elaborate first. Where methods share a head, it is that of the first."""
ATTENTION_HEADS = tuple(name for name, pooling in HEADS.items() if pooling.attends)
"""In the order in which a case view prefers them."""


@dataclass(frozen=True)
class ClinicalMethod:
    """A method with no head: a study with covariates fits it on them, beside the image methods."""

    name: str
    title: str
    colour: str
    description: str


CLINICAL_METHODS = {
    method.name: method
    for method in (
        ClinicalMethod("clinical", "Clinical", "#A0714F", "Uses the clinical variables alone, and no image."),
        ClinicalMethod("combined", "Combined", "#785EF0", "Adds the images' risk to the clinical variables."),
    )
}
ALL_METHODS: dict[str, Method | ClinicalMethod] = {**METHODS, **CLINICAL_METHODS}

VALIDATION_TITLES = {
    "kfold": "Cross-validation",
    "loco": "Leave one centre out",
    "external": "External validation",
    "prospective": "Prospective validation",
}


def headline_method(names: Collection[str]) -> str:
    """Choose the method that stands for a study's images."""
    return next(name for name in (HEADLINE_METHOD, *reversed(METHODS)) if name in names)


def method_title(name: str) -> str:
    """Give a method's title. A predictions table may name methods of its own, shown as written."""
    return ALL_METHODS[name].title if name in ALL_METHODS else name


def validation_title(name: str) -> str:
    return VALIDATION_TITLES.get(name, name)
