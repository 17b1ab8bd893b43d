"""The luck of the split: how far results move between studies that differ only in their folds."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from milcore.analysis.evaluation import Summary, evaluate_series
from milcore.analysis.measures import MEASURES, Quantity
from milcore.analysis.selection import narrow
from milcore.analysis.series import Series, split_series
from milcore.errors import MilcoreError
from milcore.mil.methods import method_title
from milcore.stats.estimate import Estimate

if TYPE_CHECKING:
    from milcore.study import Study

SPREAD_MEASURES = ("auroc", "brier", "slope")
_FREE_SETTINGS = {"name", "seed", "split_seed", "sweep"}


def other_splits(study: "Study") -> list["Study"]:
    """Among the known studies and those beside it: the same data and recipe, each on other folds."""
    # A table needs none of the imaging libraries that a study brings in.
    from milcore.study import Study, list_studies

    if "kfold" not in study.manifest.validations:
        return []
    found = {_split_of(study): study}
    beside = sorted(path for path in study.folder.parent.iterdir() if not path.name.startswith("."))
    for folder in dict.fromkeys([*list_studies().values(), *beside]):
        try:
            if _design(other := Study(folder)) == _design(study):
                found.setdefault(_split_of(other), other)
        except MilcoreError:
            continue  # Not a study, or one without its cases.
    return list(found.values())[1:]


def _design(study: "Study") -> tuple[object, ...]:
    manifest = study.manifest
    settings = manifest.recipe.model_dump(exclude=_FREE_SETTINGS)
    return manifest.data_sha256, manifest.encoder, manifest.trained_on, settings


def _split_of(study: "Study") -> frozenset[frozenset[str]]:
    rows = study.predictions[study.predictions["validation"] == "kfold"]
    return frozenset(frozenset(ids) for _, ids in rows.groupby("fold")["id"])


def spread_table(
    series: Sequence[Series],
    others: Sequence["Study"],
    *,
    centres: Sequence[str] = (),
    summary: Summary = "pooled",
) -> pd.DataFrame:
    """For each cross-validated method of `series`: the mean and the range over its split and the others."""
    runs = {each.method: [each] for each in series if each.validation == "kfold"}
    for study in others:
        for each in narrow(split_series(study.predictions), centres=centres):
            if each.validation == "kfold" and each.method in runs:
                runs[each.method].append(each)
    rows = []
    for method, members in runs.items():
        if len(members) > 1:
            results = [
                evaluate_series(s, measures=SPREAD_MEASURES, summary=summary, resamples=1) for s in members
            ]
            spreads = {MEASURES[m].title: _spread([r.metrics[m] for r in results]) for m in SPREAD_MEASURES}
            rows.append({"Method": method_title(method), "Splits": len(members)} | spreads)
    return pd.DataFrame(rows)


def _spread(results: Sequence[Estimate]) -> Quantity:
    values = [each.estimate for each in results if each.estimate is not None]
    if len(values) < len(results):
        return Quantity.of(None)
    return Quantity(Estimate(float(np.mean(values)), min(values), max(values)))
