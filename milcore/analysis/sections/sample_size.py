"""Is the cohort large enough to measure a model, and how large must an external validation be?"""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from milcore.analysis.blocks import Section, TableBlock
from milcore.analysis.percent import format_threshold
from milcore.analysis.selected import Selected
from milcore.analysis.series import Series
from milcore.stats import sample_size
from milcore.stats.estimate import UndefinedError
from milcore.stats.measures import Measurer
from milcore.words import in_words

_NOTE = (
    "By the criteria of Riley et al. (2021), for a cohort with this one's prevalence and spread of risks, in "
    "which the risks are well calibrated and each patient gives one case. They concern measuring a model: no "
    "such formula says how many cases are enough to train one on images."
)
_AUROC_WIDTH, _WIDTH = 0.1, 0.2


@dataclass(frozen=True)
class Need:
    measure: str
    width: float
    """Of the 95% interval that is aimed at."""
    cases: int


@dataclass(frozen=True)
class SampleSize:
    n: int
    events: int
    needs: tuple[Need, ...]

    def events_among(self, cases: int) -> int:
        return math.ceil(cases * self.events / self.n)

    @property
    def sentence(self) -> str:
        enough = in_words([need.measure for need in self.needs if need.cases <= self.n])
        lacking = in_words([need.measure for need in self.needs if need.cases > self.n], last="or")
        if enough and lacking:
            verdict = f"large enough for a precise estimate of {enough}, but not of {lacking}"
        else:
            verdict = (
                f"{'large enough' if enough else 'too small'} for a precise estimate of {enough or lacking}"
            )
        most = max(self.needs, key=lambda need: need.cases)
        return (
            f"With {self.n:,} cases and {self.events:,} events, the cohort is {verdict}. An external "
            f"validation needs at least {most.cases:,} cases with {self.events_among(most.cases):,} events, "
            f"which is set by {most.measure}."
        )

    @property
    def table(self) -> pd.DataFrame:
        return pd.DataFrame(
            {
                "To estimate": need.measure,
                "Width of the 95% interval": f"{need.width:g}",
                "Cases needed": need.cases,
                "Events needed": self.events_among(need.cases),
                "This cohort": "large enough" if need.cases <= self.n else "too small",
            }
            for need in self.needs
        )


def cases_needed(selected: Selected) -> Section:
    lead = selected.leads(selected.risks)[0]
    try:
        size = needed_size(lead, act_at=selected.act_at)
    except UndefinedError as error:
        return Section("Sample size", [f"The number of cases needed cannot be worked out. {error}"], ("10",))
    table = TableBlock(
        "sample-size", f"The cases needed to measure {lead.title} precisely.", size.table, [_NOTE]
    )
    return Section("Sample size", [size.sentence, table], ("10",))


def needed_size(series: Series, *, act_at: float) -> SampleSize:
    sample = series.at(act_at).sample
    if reason := sample.why_no_slope:
        raise UndefinedError(reason)
    if np.ptp(sample.logits) < 1e-3:
        raise UndefinedError("The risks hardly differ, so no number of cases would show their slope.")
    names = ["auroc", "sensitivity", "specificity"]
    auroc, sensitivity, specificity = Measurer(sample).values(names, sample.once)[0]
    prevalence, se = sample.events / sample.n, sample_size.se_for(_WIDTH)
    needs = (
        Need(
            "the AUROC",
            _AUROC_WIDTH,
            sample_size.for_auroc(prevalence, auroc, se=sample_size.se_for(_AUROC_WIDTH)),
        ),
        Need(
            "the O:E ratio", _WIDTH, sample_size.for_oe_ratio(prevalence, se=sample_size.log_se_for(_WIDTH))
        ),
        Need("the calibration slope", _WIDTH, sample_size.for_slope(sample.logits, se=se)),
        Need(
            f"the standardised net benefit at {format_threshold(act_at)}",
            _WIDTH,
            sample_size.for_net_benefit(prevalence, sensitivity, specificity, act_at, se=se),
        ),
    )
    return SampleSize(sample.n, sample.events, needs)
