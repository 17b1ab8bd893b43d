"""Judging a study or a predictions table."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from milcore import analysis
from milcore.analysis.evaluation import Summary
from milcore.analysis.prediction_set import PredictionSet, open_dataset
from milcore.analysis.selected import Selected
from milcore.analysis.selection import Selection
from milcore.api import AnyPath
from milcore.cohort import PredictionChoices
from milcore.progress import OnProgress, ignore_progress
from milcore.study import Study
from milcore.tables.names import matching, split_option


def evaluate(
    source: Study | pd.DataFrame | AnyPath,
    *,
    resamples: int = 2000,
    label: str | None = None,
    probability: str | Sequence[str] = (),
    positive: str | None = None,
    choices: PredictionChoices | Mapping[str, Any] | None = None,
) -> list[analysis.Evaluation]:
    """Compute every measure with its bootstrap interval, for each method and validation.

    Args:
        source: A study, its folder or name, or a predictions table as a file or a data frame.
        resamples: Of the patients, from 1 to 100,000.
        label: A table's column of true outcomes, where its name leaves that unclear.
        probability: Its column of risks, or several for several methods.
        positive: The outcome that its risks are for.
        choices: Whatever else its reading needs, such as `{"sheet": "Test", "encoding": "cp1250"}`.
    """
    dataset = _dataset(source, choices, label=label, probability=probability, positive=positive)
    return analysis.evaluate(dataset.predictions, summary=dataset.summary, resamples=resamples)


def report(
    source: Study | pd.DataFrame | AnyPath,
    out: AnyPath,
    *,
    lead: str | None = None,
    threshold: float | None = None,
    act_at: float | None = None,
    summary: Summary | None = None,
    resamples: int = 2000,
    subgroups: Mapping[str, Sequence[float]] | None = None,
    comparators: Mapping[str, str | None] | None = None,
    dictionary: AnyPath | None = None,
    label: str | None = None,
    probability: str | Sequence[str] = (),
    positive: str | None = None,
    choices: PredictionChoices | Mapping[str, Any] | None = None,
    on_progress: OnProgress = ignore_progress,
) -> Path:
    """Write a report into a folder, and return its HTML file.

    Args:
        source: A study, its folder or name, or a predictions table as a file or a data frame.
        out: The folder. An earlier report in it is replaced.
        lead: The method that is summarised and compared with. By default Instance+Mean, or the first.
        threshold: The risk from which a case is called positive. By default each row's own, or 0.5.
        act_at: The risk at which net benefit is tabulated. By default, the prevalence.
        summary: "pooled", or "fold-mean" to average the measures over folds. By default, the study's.
        resamples: Of the patients, from 1 to 100,000.
        subgroups: Columns with their cut-points, as in `{"sex": [], "age": [50, 65]}`. By default age, sex
            and the like, where they are recorded.
        comparators: Columns of existing scores with their cut-offs, as in `{"birads": "4a", "adnex": None}`.
            Where lower is worse, give `"<=70"` or `"lower"`. By default, those that a study's recipe names.
        dictionary: A data dictionary's file, whose labels go before a study's own in this report.
        label: A table's column of true outcomes, where its name leaves that unclear.
        probability: Its column of risks, or several for several methods.
        positive: The outcome that its risks are for.
        choices: Whatever else its reading needs, such as `{"sheet": "Test", "encoding": "cp1250"}`.
        on_progress: Called with a `Progress` as the work goes on.
    """
    dataset = _dataset(
        source, choices, dictionary=dictionary, label=label, probability=probability, positive=positive
    )
    # Matplotlib and Word take long to import, and only a report needs them.
    from milcore.analysis.report.files import check_folder, report_files, write_files

    check_folder(Path(out))
    selection = Selection(
        lead=lead or "",
        all_methods=True,
        threshold=threshold,
        act_at=act_at,
        summary=summary,
        resamples=resamples,
        studies=(),
    )
    selection = with_columns(selection, dataset, comparators=comparators, subgroups=subgroups)
    return write_files(report_files(Selected(dataset, selection), on_progress), Path(out))


def with_columns(
    selection: Selection,
    dataset: PredictionSet,
    *,
    comparators: Mapping[str, str | None] | None = None,
    subgroups: Mapping[str, Sequence[float]] | None = None,
) -> Selection:
    """Add scores and subgroups as a user names them. A name may end in its value, as in `age=50,65`."""
    if comparators is not None:
        cutoffs = tuple((name, cutoff) for name, cutoff in comparators.items() if cutoff)
        selection = replace(selection, scores=tuple(comparators), cutoffs=cutoffs)
    if subgroups is not None:
        columns, cuts = list(dataset.predictions.columns), {}
        for text, points in subgroups.items():
            name, typed = split_option(text, columns)
            listed = typed or "".join(f"{float(point)!r}; " for point in points)
            cuts[matching(name, columns) or name] = listed
        given = tuple((name, listed) for name, listed in cuts.items() if listed)
        selection = replace(selection, splits=tuple(cuts), cuts=given)
    return selection


def _dataset(
    source: Study | pd.DataFrame | AnyPath,
    choices: PredictionChoices | Mapping[str, Any] | None,
    **given: Any,
) -> PredictionSet:
    choices = replace(PredictionChoices.of(choices), **{key: value for key, value in given.items() if value})
    if isinstance(source, pd.DataFrame):
        return PredictionSet.from_frame(source, choices=choices)
    if isinstance(source, Study):
        return PredictionSet.from_study(source, choices=choices)
    return open_dataset(Path(source), choices=choices)
