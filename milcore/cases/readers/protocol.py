"""What an organiser decides about a reader study, and the seeded draw of its cases."""

from typing import Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel

from milcore.errors import MilcoreError
from milcore.outcome import Outcome
from milcore.study import ImageLibrary, Study

Scheme = Literal["random", "stratified", "enriched"]
FEWEST_CASES = 2


class Sampling(BaseModel, frozen=True):
    """`stratified` keeps the cohort's mix of outcomes and centres. `enriched` takes `positives` cases with
    the outcome, and keeps the mix of centres."""

    size: int
    scheme: Scheme = "stratified"
    positives: int = 0
    where: dict[str, tuple[str, ...]] = {}
    """Only cases with one of these values in each of these columns."""
    seed: int = 0


class Protocol(BaseModel, frozen=True):
    """Fixed before the first case is read."""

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

    def viewed(self, study: Study) -> Study:
        return study.viewing(self.view.positive) if self.view else study


def two_way_note(view: Outcome) -> str:
    return f"Readers answer a two-way question, and see the model's risk for it. {view.in_words}"


def readable_cases(library: ImageLibrary) -> pd.DataFrame:
    """The rows of `study.bags` whose image files are all on this machine."""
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
    """At most one case a patient: a reader may recognise the other eye, and the intervals assume it."""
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
        drawn.append(_across_centres(eligible, wanted, rng))
        pool = pool[~pool["patient"].isin(drawn[-1]["patient"])]
    return pd.concat(drawn)


def held_out(study: Study, method: str, validation: str) -> pd.DataFrame:
    """`risk` and `threshold` by bag. Empty if the study has no such risks."""
    rows = study.predictions.query("method == @method and validation == @validation").set_index("id")
    threshold = rows.get("threshold", study.manifest.thresholds.get(method))
    return pd.DataFrame({"risk": rows["probability"], "threshold": threshold})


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


def _across_centres(shuffled: pd.DataFrame, wanted: int, rng: np.random.Generator) -> pd.DataFrame:
    """Evenly spaced picks from a list grouped by centre: each centre gets its share to within one case,
    and every case has the same chance."""
    if wanted == 0:
        return shuffled.head(0)
    picks = (rng.integers(len(shuffled)) + len(shuffled) * np.arange(wanted)) // wanted
    return shuffled.sort_values("center", kind="stable").iloc[picks]
