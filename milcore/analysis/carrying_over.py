"""Carrying a selection over to other data, which may lack what it names."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from milcore.analysis.comparators import default_scores, existing_score, score_columns
from milcore.analysis.grouping import groups_of, subgroup_columns
from milcore.analysis.prediction_set import PredictionSet
from milcore.analysis.selected import nearest_acting_risk
from milcore.analysis.selection import Selection
from milcore.analysis.series import NOT_RECORDED, fold_title
from milcore.errors import MilcoreError
from milcore.mil.methods import method_title, validation_title
from milcore.outcome import Outcome
from milcore.stats.recalibration import kinds_for
from milcore.study.recalibrations import RAW, recalibrations_of


def applicable(selection: Selection, dataset: PredictionSet) -> tuple[Selection, list[str]]:
    """Drop from a selection what the dataset lacks, as after a change of study, and name what was dropped."""
    selection, dropped = with_known_view(selection, dataset.outcome)
    dataset = dataset.viewing(selection.positive)
    scores, columns = dataset.cached(score_columns, dataset), dataset.cached(subgroup_columns, dataset)
    titles = {"methods": method_title, "validations": validation_title, "folds": fold_title}
    kept: dict[str, Any] = {}
    for name, known in (dataset.options | {"scores": list(scores), "splits": columns}).items():
        chosen = getattr(selection, name) or ()
        if unknown := [value for value in chosen if value not in known]:
            dropped += map(titles.get(name, str), unknown)
            kept[name] = tuple(value for value in chosen if value in known) or getattr(Selection, name)
    for name, known in (("cutoffs", list(scores)), ("cuts", columns)):
        kept[name] = tuple(pair for pair in getattr(selection, name) if pair[0] in known)
    cuts = dict(selection.cuts)
    kept["subgroup"] = tuple(
        (column, group)
        for column, group in selection.subgroup
        if column in columns and _may_have(dataset, column, cuts.get(column, ""), group)
    )
    dropped += [": ".join(pair) for pair in selection.subgroup if pair not in kept["subgroup"]]
    selection = replace(selection, **kept)
    if NOT_RECORDED in dataset.options["folds"]:
        selection = replace(selection, summary=None)
    saved = recalibrations_of(dataset.study).usable if dataset.study and selection.scale else ()
    if selection.scale not in ("", RAW, *(recalibration.title for recalibration in saved)):
        dropped.append(selection.scale)
        selection = replace(selection, scale="")
    kinds = kinds_for(len(dataset.outcome.classes))
    for name in ("recalibration", "trial"):
        if (kind := getattr(selection, name)) and kind not in kinds:
            dropped.append(f"{kind} recalibration")
            selection = replace(selection, **{name: getattr(Selection, name)})
    if selection.act_at:
        selection = replace(selection, act_at=nearest_acting_risk(selection.act_at))
    beside = dataset.cached(default_scores, dataset) if selection.scores is None else selection.scores
    keys = (dataset.cached(existing_score, dataset, name, None).key for name in beside if name in scores)
    if selection.lead not in ("", *dataset.options["methods"], *keys):
        dropped.append(method_title(selection.lead))
        selection = replace(selection, lead="")
    return selection, list(dict.fromkeys(dropped))


def with_known_view(selection: Selection, outcome: Outcome) -> tuple[Selection, list[str]]:
    """Drop a view that an outcome does not allow, and name it."""
    if not selection.positive or (outcome.has_many and set(selection.positive) < set(outcome.classes)):
        return selection, []
    return selection.viewing(()), [f"view of {' or '.join(selection.positive)} against the rest"]


def _may_have(dataset: PredictionSet, column: str, cuts: str, group: str) -> bool:
    """Under cut-points that cannot be read it stays open, until they are corrected."""
    with suppress(MilcoreError):
        return group in dataset.cached(groups_of, dataset, column, cuts).cat.categories
    return True
