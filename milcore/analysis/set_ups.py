"""Naming studies by what tells them apart, so that those which differ only in their seed fall together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import pandas as pd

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
    seeds: dict[tuple[SetUp, str], list[Study]] = {}
    for study, set_up in set_ups.items():
        seeds.setdefault((set_up, cohorts[study]), []).append(study)
    return {
        study: replace(set_up, origin=_origin(seeds[set_up, cohorts[study]]))
        for study, set_up in set_ups.items()
    }


def _origin(seeds: Sequence[Study]) -> str:
    names = f"{seeds[0].name} and {len(seeds) - 1} more" if len(seeds) > 1 else seeds[0].name
    return f"{names} (simulated)" if seeds[0].manifest.simulation else names


def _settings(study: Study) -> dict[str, str]:
    values = study.manifest.recipe.model_dump(mode="json", exclude=_NOT_SETTINGS)
    return {
        key: ("/".join(map(str, value)) or "none") if isinstance(value, list) else str(value).lower()
        for key, value in pd.json_normalize(values).iloc[0].items()
    }
