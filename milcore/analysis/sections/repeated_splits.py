"""How much of a result is the luck of the split into folds?"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from milcore.analysis.blocks import Section, TableBlock
from milcore.analysis.evaluation import evaluate_series
from milcore.analysis.measures import MEASURES, Quantity
from milcore.analysis.selected import Selected
from milcore.analysis.series import split_series
from milcore.errors import MilcoreError
from milcore.mil.methods import method_title
from milcore.stats.estimate import Estimate
from milcore.study import Study, list_studies

_MEASURES = ("auroc", "brier", "slope")
_FREE_SETTINGS = {"name", "seed", "split_seed", "sweep"}


def repeated_splits(selected: Selected) -> Section:
    if not (others := other_splits(selected)):
        return Section("Repeated splits", [])
    caption = "Cross-validation on several splits of the same patients: the mean (lowest to highest)."
    note = "The range shows the luck of the split and of training. It is no confidence interval."
    table = TableBlock("repeated-splits", caption, _spread_table(selected, others), [note])
    return Section("Repeated splits", [table], ("23a",))


def other_splits(selected: Selected) -> list[Study]:
    """Find, among the known studies and those beside it, the same data and recipe on other folds."""
    study, selection = selected.dataset.study, selected.selection
    # Chosen folds and a recalibration have no match in those.
    if not study or selection.folds or selection.recalibration or selected.risks[0].validation != "kfold":
        return []
    found = {_split_of(study): study}
    beside = sorted(path for path in study.folder.parent.iterdir() if not path.name.startswith("."))
    for folder in dict.fromkeys([*list_studies().values(), *beside]):
        try:
            if _design(other := Study(folder)) == _design(study):
                found.setdefault(_split_of(other), other.viewing(selected.dataset.view))
        except MilcoreError:
            continue  # Not a study, or one without its cases.
    return list(found.values())[1:]


def _design(study: Study) -> tuple[object, ...]:
    manifest = study.manifest
    settings = manifest.recipe.model_dump(exclude=_FREE_SETTINGS)
    return manifest.data_sha256, manifest.encoder, manifest.outlines, manifest.trained_on, settings


def _split_of(study: Study) -> frozenset[frozenset[str]]:
    rows = study.predictions[study.predictions["validation"] == "kfold"]
    return frozenset(frozenset(ids) for _, ids in rows.groupby("fold")["id"])


def _spread_table(selected: Selected, others: Sequence[Study]) -> pd.DataFrame:
    """For each cross-validated method: the mean and the range over its split and the others."""
    runs = {series.method: [series] for series in selected.risks if series.validation == "kfold"}
    cases = selected.cases.rows["id"]
    for study in others:
        for series in split_series(study.predictions):
            if series.validation == "kfold" and series.method in runs:
                runs[series.method].append(series.where(series.rows["id"].isin(cases)))
    rows = []
    for method, members in runs.items():
        if len(members) > 1:
            results = [
                evaluate_series(s, measures=_MEASURES, summary=selected.summary, resamples=1) for s in members
            ]
            spreads = {MEASURES[m].title: _spread([r.metrics[m] for r in results]) for m in _MEASURES}
            rows.append({"Method": method_title(method), "Splits": len(members)} | spreads)
    return pd.DataFrame(rows)


def _spread(results: Sequence[Estimate]) -> Quantity:
    values = [result.estimate for result in results if result.estimate is not None]
    if len(values) < len(results):
        return Quantity.of(None)
    return Quantity(Estimate(float(np.mean(values)), min(values), max(values)))
