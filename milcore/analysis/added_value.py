"""Does the model add anything to what the clinician already knows: her variables, or an existing score?"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from milcore.analysis.added_value_result import NO_BRIER, AddedValue, AddedValueRow, bare_name, negated
from milcore.analysis.comparators import score_series
from milcore.analysis.comparison import paired
from milcore.analysis.prediction_set import PredictionSet
from milcore.analysis.series import Series, grouped
from milcore.mil.clinical.models import terms_of
from milcore.mil.clinical.scores import Score
from milcore.mil.methods import CLINICAL_METHODS, METHODS, headline_method, method_title
from milcore.stats.added_value import benefits, bootstrap_mean, coefficient_test
from milcore.stats.bootstrap import RESAMPLES
from milcore.stats.classification import is_positive
from milcore.stats.estimate import UndefinedError
from milcore.stats.measures import Measurer, paired_differences
from milcore.stats.sample import clipped_logit


def added_values(
    dataset: PredictionSet,
    series: Sequence[Series],
    *,
    scores: Sequence[Score] = (),
    act_at: float = 0.1,
    resamples: int = RESAMPLES,
) -> list[AddedValue]:
    """For each validation, what the images add to the clinical model if there is one, and to each score."""
    found = []
    titles = {score.title for score in scores}
    for members in grouped((each for each in series if each.method not in titles), "validation").values():
        model = image_series(dataset, members)
        if model is None:
            continue
        if clinical := clinical_series(members):
            found.append(beyond_clinical(dataset, model, *clinical, act_at=act_at, resamples=resamples))
        for score in scores:
            # The selected cases may all lack the score.
            with suppress(UndefinedError):
                found.append(beyond_score(model, score, act_at=act_at, resamples=resamples))
    return found


def clinical_series(series: Sequence[Series]) -> list[Series]:
    """Of one validation: `clinical`, and then `combined` if it is there too."""
    by_name = {bare_name(each.method): each for each in series}
    return [by_name[name] for name in CLINICAL_METHODS if name in by_name and "clinical" in by_name]


def image_series(dataset: PredictionSet, series: Sequence[Series]) -> Series | None:
    """Of one validation, the one that `combined` builds on, or else the first that uses no variable."""
    others = [each for each in series if bare_name(each.method) not in CLINICAL_METHODS and each.is_risk]
    preferred = headline_method(dataset.study.methods) if dataset.study else None
    return min(others, key=lambda each: each.method != preferred, default=None)


def beyond_clinical(
    dataset: PredictionSet,
    model: Series,
    clinical: Series,
    combined: Series | None = None,
    *,
    act_at: float = 0.1,
    resamples: int = RESAMPLES,
) -> AddedValue:
    """Test the images given the variables' own terms, which only a study knows.

    Given just the clinical model's logit, images that echo a variable win back what the penalty took.
    """
    sides = _on_shared_cases([clinical, model, *filter(None, [combined])])
    rows, risks = sides[0].rows, sides[0].rows["probability"].to_numpy()
    if dataset.study and (models := dataset.study.manifest.clinical):
        terms = terms_of(models.variables, rows, risks)[:, :-1]
        return _added_value(sides, terms, None, model, act_at, resamples)
    result = _added_value(sides, clipped_logit(risks), None, model, act_at, resamples)
    return replace(result, given_risk_only=True)


def beyond_score(
    model: Series, score: Score, *, act_at: float = 0.1, resamples: int = RESAMPLES
) -> AddedValue:
    sides = _on_shared_cases([score_series(model, score), model])
    known = score.predictor(sides[0].rows[score.variable.name])
    return _added_value(sides, known, score, model, act_at, resamples)


def _on_shared_cases(series: list[Series]) -> list[Series]:
    first = series[0]
    for other in series[1:]:
        first = paired(first, other)[0]
    return [paired(first, each)[1] for each in series]


def _added_value(
    sides: list[Series], known: np.ndarray, score: Score | None, model: Series, act_at: float, resamples: int
) -> AddedValue:
    sample = sides[1].sample
    pairs = [(2, 0), (2, 1), (1, 0)] if len(sides) == 3 else [(1, 0)]
    return AddedValue(
        validation=model.validation,
        score=score,
        model=model.method,
        n=sample.n,
        events=sample.events,
        left_out=len(model.rows) - sample.n,
        act_at=act_at,
        sides=tuple(_side(each, act_at, resamples) for each in sides),
        gains=tuple(_gain(sides[one], sides[other], act_at, resamples) for one, other in pairs),
        test=coefficient_test(sample, known, cross_validated=sides[1].rows["fold"].nunique() > 1),
    )


def _side(series: Series, act_at: float, resamples: int) -> AddedValueRow:
    measures = Measurer(series.sample).bootstrap(["auroc", "brier"], resamples=resamples)
    measures["net_benefit"] = bootstrap_mean(series.sample, _benefits(series, act_at), resamples=resamples)
    title = f"Images ({method_title(series.method)})" if series.method in METHODS else _title(series)
    return AddedValueRow(title, series.colour, measures if series.is_risk else measures | {"brier": NO_BRIER})


def _gain(series: Series, over: Series, act_at: float, resamples: int) -> AddedValueRow:
    gains = paired_differences(series.sample, over.sample, ["auroc", "brier"], resamples=resamples)
    gains["brier"] = negated(gains["brier"]) if series.is_risk and over.is_risk else NO_BRIER
    benefit = _benefits(series, act_at) - _benefits(over, act_at)
    gains["net_benefit"] = bootstrap_mean(series.sample, benefit, resamples=resamples)
    return AddedValueRow(f"{_title(series)} over {_title(over)}", series.colour, gains)


def _benefits(series: Series, act_at: float) -> np.ndarray:
    treated = is_positive(series.rows["probability"], act_at if series.is_risk else series.thresholds)
    return 100 * benefits(series.rows["label"].to_numpy(), treated, act_at)


def _title(series: Series) -> str:
    if series.method in METHODS:
        return "Images"
    return (
        "Model"
        if series.method == "probability"
        else method_title(series.method.removeprefix("probability_"))
    )
