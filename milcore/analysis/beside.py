"""Setting existing scores beside a dataset's own methods."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from milcore.analysis.comparators import default_scores, existing_score, score_series
from milcore.analysis.prediction_set import PredictionSet
from milcore.analysis.series import Series, grouped
from milcore.mil.clinical.scores import Score
from milcore.stats.estimate import UndefinedError


def scores_of(dataset: PredictionSet, comparators: Mapping[str, str | None] | None) -> list[Score]:
    """From columns with their cut-offs, if any. None stands for those that the study's recipe names."""
    chosen = dict.fromkeys(default_scores(dataset)) if comparators is None else comparators
    return [existing_score(dataset, column, cutoff) for column, cutoff in chosen.items()]


def with_scores(series: Sequence[Series], scores: Sequence[Score]) -> list[Series]:
    """Each validation's methods, followed by the scores that any of its cases has."""
    found = []
    for members in grouped(series, "validation").values():
        found += members
        for number, score in enumerate(scores):
            with suppress(UndefinedError):
                found.append(score_series(members[0], score, number=number))
    return found
