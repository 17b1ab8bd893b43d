"""What an organiser decides about a reader study, and the seeded draw of its cases."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel

from milcore.errors import MilcoreError
from milcore.mil.clinical.variable import Variable
from milcore.mil.methods import CLINICAL_METHODS, method_title
from milcore.outcome import CLASS, Outcome
from milcore.study import ImageLibrary, Study

Scheme = Literal["random", "stratified", "enriched"]
FEWEST_CASES = 2


class Sampling(BaseModel, frozen=True):
    """How the cases are drawn.

    `stratified` keeps the cohort's mix of classes and centres. `enriched` takes `positives` cases with the
    outcome, and keeps that mix on each side.
    """

    size: int
    scheme: Scheme = "stratified"
    positives: int = 0
    where: dict[str, tuple[str, ...]] = {}
    """Only cases with one of these values in each of these columns."""
    seed: int = 0


class Protocol(BaseModel, frozen=True):
    """The design of a reader study, fixed before the first case is read."""

    title: str
    instructions: str
    method: str
    validation: str
    sampling: Sampling
    label_names: tuple[str, str]
    simulated: bool
    view: Outcome | None = None
    """With more than two classes, how they were put on the two sides."""

    @property
    def two_way_note(self) -> str:
        return two_way_note(self.view) if self.view else ""

    @property
    def about(self) -> dict[str, object]:
        """The columns that every download of results ends with."""
        return {"positive_label": self.label_names[1], "simulated": int(self.simulated)}

    def viewed(self, study: Study) -> Study:
        return study.viewing(self.view.positive) if self.view else study


def two_way_note(view: Outcome) -> str:
    return f"Readers answer a two-way question, and see the model's risk for it. {view.in_words}"


def readable_cases(library: ImageLibrary) -> pd.DataFrame:
    """Keep the rows of `study.bags` whose image files are all on this machine."""
    study = library.study
    if study.manifest.simulation:
        return study.bags
    missing = [path for path in study.images["path"].unique() if library.locate(path) is None]
    return study.bags[~study.bags["bag"].isin(study.images["bag"][study.images["path"].isin(missing)])]


def narrow(cases: pd.DataFrame, where: dict[str, tuple[str, ...]]) -> pd.DataFrame:
    for column, values in where.items():
        cases = cases[cases[column].isin(values)]
    return cases


def draw_cases(cases: pd.DataFrame, sampling: Sampling, label_names: tuple[str, str]) -> pd.DataFrame:
    """Draw at most one case a patient: a reader may recognise the other eye, and the intervals assume it."""
    if sampling.size < FEWEST_CASES:
        raise MilcoreError(f"A reader study needs at least {FEWEST_CASES} cases. Ask for more.")
    rng = np.random.default_rng(sampling.seed)
    pool = narrow(cases, sampling.where)
    pool = pool.iloc[rng.permutation(len(pool))]
    if sampling.scheme == "random" or pool["patient"].nunique() < sampling.size:
        return _one_a_patient(pool, sampling.size, "a case").head(sampling.size)
    drawn = []
    # The rarer outcome draws first, so that it does not lose patients who have a case of each.
    for label, wanted in _quotas(pool, sampling):
        eligible = _one_a_patient(pool[pool["label"] == label], wanted, f"a {label_names[label]} case")
        drawn.append(_evenly(eligible, wanted, rng))
        pool = pool[~pool["patient"].isin(drawn[-1]["patient"])]
    return pd.concat(drawn)


def check_blind(study: Study, method: str) -> None:
    """Refuse a method with a clinical value that gives the outcome away, since readers are shown those."""
    for variable in shown_variables(study, method):
        sides = study.bags.groupby(variable.name)["label"].nunique()
        # With nearly a value for each case, as of an age, one outcome for each value means nothing.
        is_the_outcome = len(sides) <= len(study.bags) / 4 and sides.max() == 1
        if is_the_outcome or variable.entry.role == "afterwards":
            raise MilcoreError(
                f"With {method_title(method)}, readers would see '{variable.label}', which gives the outcome "
                "away or is known only afterwards. Choose a method that uses the images alone."
            )


def shown_variables(study: Study, method: str) -> Sequence[Variable]:
    """List what a method is told of a case. Readers are told too, or it would get the credit for that."""
    return study.clinical.variables if study.clinical and method in CLINICAL_METHODS else ()


def _quotas(pool: pd.DataFrame, sampling: Sampling) -> list[tuple[int, int]]:
    prevalence = float(pool["label"].mean())
    positives = sampling.positives if sampling.scheme == "enriched" else round(prevalence * sampling.size)
    if not 0 <= positives <= sampling.size:
        raise MilcoreError(f"{positives} of {sampling.size} cases cannot have the outcome. Ask for fewer.")
    quotas = [(1, positives), (0, sampling.size - positives)]
    return quotas if prevalence <= 0.5 else quotas[::-1]


def _one_a_patient(pool: pd.DataFrame, wanted: int, kind: str) -> pd.DataFrame:
    eligible = pool.drop_duplicates("patient")
    if len(eligible) < wanted:
        raise MilcoreError(
            f"The draw needs {wanted:,} patients with {kind}, and only {len(eligible):,} are left to choose "
            "from. Ask for fewer cases, or widen the selection."
        )
    return eligible


def _evenly(shuffled: pd.DataFrame, wanted: int, rng: np.random.Generator) -> pd.DataFrame:
    """Pick at even steps from a list grouped by class and centre, so each group gets its share to a case."""
    if wanted == 0:
        return shuffled.head(0)
    picks = (rng.integers(len(shuffled)) + len(shuffled) * np.arange(wanted)) // wanted
    strata = [CLASS, "center"] if CLASS in shuffled else ["center"]
    return shuffled.sort_values(strata, kind="stable").iloc[picks]
