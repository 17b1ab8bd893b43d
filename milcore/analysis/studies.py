"""Studies side by side, as in Table 1 of Rhode et al.: a row for each training set-up and method."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from milcore.analysis.evaluation import Summary, replicates_within
from milcore.analysis.measures import MEASURES, RHODE_TABLE
from milcore.analysis.series import Scored, collected, split_series
from milcore.errors import MilcoreError
from milcore.mil.methods import ALL_METHODS, METHODS, validation_title
from milcore.stats.bootstrap import RESAMPLES, mean_over_folds, percentile_interval
from milcore.stats.estimate import Estimate
from milcore.study import Study

_FREEZING_TITLES = {"frozen": "frozen", "partial": "partly frozen", "trainable": "fully trainable"}
# Keys of a recipe that do not tell one set-up from another, or that have a column of their own.
_NOT_SETTINGS = {"name", "seed", "split_seed", "sweep", "methods", "validation", "summary"}
_NOT_SETTINGS |= {"encoder", "encoder_weights", "pretrained", "freezing"}


@dataclass(frozen=True)
class SetUp:
    """What the studies that differ only in their seed have in common."""

    encoder: str
    start: str
    freezing: str
    others: str
    """Whatever else tells it from the other set-ups."""
    origin: str = ""
    """Its study's name, where the studies scored different cases. Otherwise empty."""

    @property
    def training(self) -> str:
        return ", ".join(filter(None, (self.start, self.freezing, self.others)))

    @property
    def title(self) -> str:
        return " · ".join(filter(None, (self.origin, self.encoder, self.training)))

    @property
    def place(self) -> tuple[object, ...]:
        """What a table is sorted by."""
        freezing = list(_FREEZING_TITLES.values()).index(self.freezing)
        return self.origin, self.encoder.casefold(), self.encoder, self.start, freezing, self.others


def set_ups_of(cohorts: dict[Study, str]) -> dict[Study, SetUp]:
    """`cohorts` has the same value for studies that scored the same cases."""
    settings = pd.DataFrame([_settings(study) for study in cohorts]).fillna("all")
    varied = settings.loc[:, settings.nunique() > 1]
    found = pd.DataFrame(
        {
            "encoder": study.manifest.recipe.encoder.rpartition("/")[2],
            "start": "pretrained" if study.manifest.recipe.pretrained else "random start",
            "freezing": _FREEZING_TITLES[study.manifest.recipe.freezing],
            "others": ", ".join(f"{key} {value}" for key, value in varied.iloc[place].items()),
            "weights": (study.manifest.encoder.weights_sha256 or "")[:6],
            "data": study.manifest.data_sha256[:6],
            "regions": study.manifest.outlines.sha256[:6] if study.manifest.outlines else "",
            "models of study": (study.manifest.trained_on or "")[:6],
        }
        for place, study in enumerate(cohorts)
    )
    named = ["encoder", "start", "freezing", "others"]
    # Studies with the same settings can still differ in what they were given, and are then no mere seeds.
    for column in found.columns.drop(named):
        ambiguous = found.groupby(named)[column].transform("nunique") > 1
        suffixed = (found["others"] + f", {column} " + found[column]).str.removeprefix(", ")
        found["others"] = suffixed.where(ambiguous, found["others"])
    set_ups = dict(zip(cohorts, (SetUp(*row) for row in found[named].itertuples(index=False)), strict=True))
    return _with_origins(set_ups, cohorts) if len(set(cohorts.values())) > 1 else set_ups


def _with_origins(set_ups: dict[Study, SetUp], cohorts: dict[Study, str]) -> dict[Study, SetUp]:
    """Without its study's name, a gap between cohorts would read as the effect of a setting."""
    seeds = collected(((set_up, cohorts[study]), study) for study, set_up in set_ups.items())
    return {
        study: replace(set_up, origin=_origin(seeds[set_up, cohorts[study]]))
        for study, set_up in set_ups.items()
    }


def _origin(seeds: Sequence[Study]) -> str:
    names = f"{seeds[0].name} and {len(seeds) - 1} more" if len(seeds) > 1 else seeds[0].name
    return f"{names} (simulated)" if seeds[0].manifest.simulation else names


def _settings(study: Study) -> dict[str, str]:
    values = study.manifest.recipe.model_dump(mode="json", exclude=_NOT_SETTINGS)
    values["outlines"] = (
        outlines.lesions + outlines.empty if (outlines := study.manifest.outlines) else "none"
    )
    return {
        key: ("/".join(map(str, value)) or "none") if isinstance(value, list) else str(value).lower()
        for key, value in pd.json_normalize(values).iloc[0].items()
    }


@dataclass(frozen=True, eq=False)
class Averaged:
    mean: Estimate
    """Its interval resamples the patients or, for a mean over folds, the folds."""
    seeds: tuple[float, ...]
    """Each seed's own estimate."""
    replicates: np.ndarray
    """The mean in each resample of the patients. Sets of risks for the same cases share their resamples."""


@dataclass(frozen=True)
class SetUpResult:
    set_up: SetUp
    method: str
    studies: tuple[str, ...]
    """One for each seed."""
    cohort: str
    """The same for rows that scored the same cases, whose resamples are therefore paired."""
    n: int
    events: int
    results: dict[str, Averaged]

    @property
    def is_control(self) -> bool:
        return _is_control(self.method)


@dataclass(frozen=True)
class StudyComparison:
    validation: str
    summary: Summary
    rows: list[SetUpResult]
    cautions: tuple[str, ...]
    """What makes the comparison less than fair."""
    notes: tuple[str, ...]

    @property
    def set_ups(self) -> list[SetUp]:
        return list(dict.fromkeys(row.set_up for row in self.rows))


def compare_studies(
    studies: Sequence[Study],
    *,
    validation: str | None = None,
    measures: Sequence[str] = RHODE_TABLE,
    summary: Summary | None = None,
    resamples: int = RESAMPLES,
) -> StudyComparison:
    """The validation and the summary default to the first study's."""
    if not studies:
        raise MilcoreError("There is no study to compare. Choose some, or train them with `milcore sweep`.")
    validation = validation or studies[0].manifest.validations[0]
    summary = "pooled" if validation == "external" else summary or studies[0].manifest.summary
    kept = [study for study in studies if validation in study.manifest.validations]
    if not kept:
        raise MilcoreError(f"None of these studies has the validation '{validation}'. Choose another.")
    notes = [
        f"{study.name} is left out: it has no results for “{validation_title(validation)}”."
        for study in studies
        if study not in kept
    ]
    scored = {study: _series(study, validation) for study in kept}
    cohorts = {study: _digest(series[0], "id", "patient", "label") for study, series in scored.items()}
    runs: dict[tuple[SetUp, str], dict[Study, Scored]] = {}
    for study, set_up in set_ups_of(cohorts).items():
        for series in scored[study]:
            seeds = runs.setdefault((set_up, series.method), {})
            if twin := next((other for other in seeds if _seeds(other) == _seeds(study)), None):
                notes.append(f"{study.name} repeats the settings and seed of {twin.name}, and counts once.")
            else:
                seeds[study] = series
    rows = []
    for set_up, method in sorted(runs, key=_table_order):
        seeds = runs[set_up, method]
        first, series = next(iter(seeds.items()))
        results = average_over_seeds(list(seeds.values()), measures, summary=summary, resamples=resamples)
        names, sample = tuple(study.name for study in seeds), series.sample
        rows.append(SetUpResult(set_up, method, names, cohorts[first], sample.n, sample.events, results))
    cautions = tuple(_cautions(scored, cohorts))
    return StudyComparison(validation, summary, rows, cautions, (*dict.fromkeys(notes), *_notes(kept, rows)))


def _series(study: Study, validation: str) -> list[Scored]:
    return split_series(study.predictions[study.predictions["validation"] == validation])


def _digest(series: Scored, *columns: str) -> str:
    table = series.rows[list(columns)].sort_values("id")
    return hashlib.sha256(table.to_csv(index=False).encode()).hexdigest()


def _seeds(study: Study) -> tuple[int, int]:
    recipe = study.manifest.recipe
    return recipe.seed, recipe.seed if recipe.split_seed is None else recipe.split_seed


def _table_order(key: tuple[SetUp, str]) -> tuple[object, ...]:
    """Controls close each set-up's block."""
    set_up, method = key
    return set_up.place, _is_control(method), list(ALL_METHODS).index(method)


def _is_control(method: str) -> bool:
    """A method that pools no features: the instance baselines, and those with clinical variables."""
    return method not in METHODS or METHODS[method].pooling.per_instance


def _cautions(scored: dict[Study, list[Scored]], cohorts: dict[Study, str]) -> Iterator[str]:
    if len(set(cohorts.values())) > 1:
        yield (
            "These studies scored different cases. A gap between them may reflect the patients, and not "
            "the models."
        )
    else:
        if len({study.manifest.data_sha256 for study in scored}) > 1:
            yield "These studies share their cases, but the images, their preparation or the centres differ."
        if len({_digest(series[0], "id", "fold") for series in scored.values()}) > 1:
            yield (
                "These studies split the patients into different folds, so part of any gap is the luck of "
                "the split. A sweep keeps the folds the same."
            )
    concerned = collected((warning, study.name) for study in scored for warning in study.warnings)
    yield from (f"{', '.join(names)}: {warning}" for warning, names in concerned.items())


def _notes(studies: Sequence[Study], rows: Sequence[SetUpResult]) -> Iterator[str]:
    sizes = studies[0].bag_sizes
    if (single := int(np.sum(sizes == 1))) > len(sizes) / 2:
        yield (
            f"{single:,} of {len(sizes):,} cases have one image, and so nothing to pool. This cohort can "
            "show little about pooling."
        )
    reasons = (
        f"{MEASURES[name].title}: {result.mean.reason}"
        for row in rows
        for name, result in row.results.items()
        if result.mean.reason
    )
    yield from dict.fromkeys(reasons)


@dataclass(frozen=True, eq=False)
class _Part:
    """What is measured at once: a seed's cases, or one fold of them."""

    seed: int
    cases: frozenset[str]
    points: dict[str, Estimate]
    replicates: dict[str, np.ndarray]


def average_over_seeds(
    runs: Sequence[Scored], measures: Sequence[str], *, summary: Summary, resamples: int
) -> dict[str, Averaged]:
    """The runs score the same cases. Their measures are averaged, not their risks: that is an ensemble."""
    patients = pd.Index(np.sort(runs[0].rows["patient"].unique()))
    parts = [
        _Part(seed, frozenset(part.rows["id"]), *replicates_within(part, patients, measures, resamples))
        for seed, run in enumerate(runs)
        for part in ([run] if summary == "pooled" else run.by("fold").values())
    ]
    return {name: _average(name, parts, summary, resamples) for name in measures}


def _average(name: str, parts: list[_Part], summary: Summary, resamples: int) -> Averaged:
    usable = [part for part in parts if name in part.replicates]
    if not usable:
        return Averaged(parts[0].points[name], (), np.full(resamples, np.nan))
    values = pd.Series([part.points[name].estimate for part in usable], dtype=float)
    seeds = np.array([part.seed for part in usable])
    by_seed = values.groupby(seeds).mean()
    weights = 1 / (np.bincount(seeds)[seeds] * len(by_seed))
    replicates = weights @ np.stack([part.replicates[name] for part in usable])
    if summary == "pooled":
        mean = percentile_interval(float(by_seed.mean()), replicates)
    else:
        # Seeds that share a fold are no new evidence about it, so each distinct fold is resampled as one.
        folds = pd.factorize(pd.Series([part.cases for part in usable]))[0]
        spread = mean_over_folds(values.groupby(folds).mean().to_numpy(), resamples=resamples)
        mean = replace(spread, estimate=float(by_seed.mean()))
    if len(usable) < len(parts):
        unit = "seeds" if summary == "pooled" else "folds"
        mean = mean.noting(f"The mean leaves out {unit} in which it is undefined.")
    for reason in dict.fromkeys(part.points[name].reason for part in parts):
        mean = mean.noting(reason)
    return Averaged(mean, tuple(by_seed), replicates)
