"""Judging a study or a predictions table."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from milcore import analysis
from milcore.analysis.evaluation import Summary
from milcore.analysis.prediction_set import PredictionSet, open_dataset, worded
from milcore.analysis.selected import Selected
from milcore.analysis.selection import Selection
from milcore.analysis.triage import Triage, for_saving, triage_of
from milcore.api import AnyPath
from milcore.cases.register.dataset import prospective
from milcore.cases.register.store import Register
from milcore.cohort import PredictionChoices
from milcore.progress import OnProgress, ignore_progress
from milcore.study import Study, open_study
from milcore.study.thresholds import THRESHOLDS, cohort_thresholds
from milcore.tables.names import matching, split_option


def evaluate(
    source: Study | pd.DataFrame | AnyPath,
    *,
    view: Sequence[str] = (),
    resamples: int = 2000,
    register: bool = False,
    label: str | None = None,
    probability: str | Sequence[str] = (),
    positive: str | None = None,
    choices: PredictionChoices | Mapping[str, Any] | None = None,
) -> list[analysis.Evaluation]:
    """Compute every measure with its bootstrap interval, for each method and validation.

    Args:
        source: A study, its folder or name, or a predictions table as a file or a data frame.
        view: With more than two classes, those that count as positive. By default, as trained or read.
        resamples: Of the patients, from 1 to 100,000.
        register: Take the study's register in place of its cohort, as a prospective validation.
        label: A table's column of true outcomes, where its name leaves that unclear.
        probability: Its column of risks, or several for several methods.
        positive: The outcome that its risks are for.
        choices: Whatever else its reading needs, such as `{"sheet": "Test", "encoding": "cp1250"}`.
    """
    dataset = dataset_of(
        source, choices, view=view, register=register, label=label, probability=probability, positive=positive
    )
    saved = cohort_thresholds(dataset.study, dataset.study.lead) if dataset.study else None
    predictions = dataset.predictions.assign(threshold=saved.lowest) if saved else dataset.predictions
    return analysis.evaluate(predictions, summary=dataset.summary, resamples=resamples)


def thresholds(
    source: Study | pd.DataFrame | AnyPath,
    *,
    view: Sequence[str] = (),
    method: str | None = None,
    sensitivity: float | None = None,
    specificity: float | None = None,
    rule_out: float | None = None,
    rule_in: float | None = None,
    prevalence: float | None = None,
    recalibration: str | None = None,
    save: bool = False,
    choices: PredictionChoices | Mapping[str, Any] | None = None,
) -> Triage:
    """Choose a rule-out and a rule-in threshold, and estimate what they achieve.

    With no target or risk, it judges the saved thresholds, or else asks for 95% sensitivity and 90%
    specificity. The result has `thresholds`, `achieved`, `by_centre` and `warnings`.

    Args:
        source: A study, its folder or name, or a predictions table as a file or a data frame.
        view: With more than two classes, those that count as positive. By default, as trained or read.
        method: By default the lead.
        sensitivity: The share of cases with the outcome that must not be ruled out, such as 0.95.
        specificity: The share of the others that must not be ruled in.
        rule_out: In place of `sensitivity`, the risk below which a case is ruled out.
        rule_in: In place of `specificity`, the risk from which a case is ruled in.
        prevalence: Your own, for the predictive values and the zones' shares.
        recalibration: The saved one that they are for, by its centre; "all"; or "none" for raw risks.
        save: Keep them for the study's model, in place of any for the same method and recalibration.
        choices: What reading a table needs, such as `{"positive": "malignant"}`.
    """
    selection = Selection(
        lead=method or "",
        sensitivity=sensitivity,
        specificity=specificity,
        rule_out=rule_out,
        rule_in=rule_in,
        prevalence=prevalence,
        scale=recalibration or "",
    )
    selected = Selected(dataset_of(source, choices, view=view), selection)
    result = triage_of(selected)
    if not save or result.saved:
        return result
    new = for_saving(selected, result)
    assert selected.dataset.study is not None
    THRESHOLDS.save(selected.dataset.study, new)
    return replace(result, saved=new)


def report(
    source: Study | pd.DataFrame | AnyPath,
    out: AnyPath,
    *,
    view: Sequence[str] = (),
    lead: str | None = None,
    threshold: float | None = None,
    act_at: float | None = None,
    summary: Summary | None = None,
    resamples: int = 2000,
    subgroups: Mapping[str, Sequence[float]] | None = None,
    comparators: Mapping[str, str | None] | None = None,
    dictionary: AnyPath | None = None,
    register: bool = False,
    label: str | None = None,
    probability: str | Sequence[str] = (),
    positive: str | None = None,
    choices: PredictionChoices | Mapping[str, Any] | None = None,
    on_progress: OnProgress = ignore_progress,
) -> Path:
    """Write a report and a manuscript into a folder, and return the report's HTML file.

    Args:
        source: A study, its folder or name, or a predictions table as a file or a data frame.
        out: The folder. An earlier report in it is replaced.
        view: With more than two classes, those that count as positive. By default, as trained or read.
        lead: The method that is summarised and compared with. By default the study's, or a table's first.
        threshold: The risk from which a case is called positive. By default the saved one, each row's own,
            or 0.5.
        act_at: The risk at which net benefit is tabulated. By default, the prevalence.
        summary: "pooled", or "fold-mean" to average the measures over folds. By default, the study's.
        resamples: Of the patients, from 1 to 100,000.
        subgroups: Columns with their cut-points, as in `{"sex": [], "age": [50, 65]}`. By default age, sex
            and the like, where they are recorded.
        comparators: Columns of existing scores with their cut-offs, as in `{"birads": "4a", "adnex": None}`.
            Where lower is worse, give `"<=70"` or `"lower"`. By default, those that a study's recipe names.
        dictionary: A data dictionary's file, whose labels go before a study's own in this report.
        register: Take the study's register in place of its cohort, as a prospective validation.
        label: A table's column of true outcomes, where its name leaves that unclear.
        probability: Its column of risks, or several for several methods.
        positive: The outcome that its risks are for.
        choices: Whatever else its reading needs, such as `{"sheet": "Test", "encoding": "cp1250"}`.
        on_progress: Called with a `Progress` as the work goes on.
    """
    dataset = dataset_of(
        source,
        choices,
        view=view,
        register=register,
        dictionary=dictionary,
        label=label,
        probability=probability,
        positive=positive,
    )
    # Matplotlib and Word take long to import, and only a report needs them.
    from milcore.analysis.report.files import check_folder, report_files, write_files

    check_folder(Path(out))
    selection = Selection(
        positive=dataset.outcome.positive if view else (),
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


def dataset_of(
    source: Study | pd.DataFrame | AnyPath,
    choices: PredictionChoices | Mapping[str, Any] | None,
    *,
    view: Sequence[str] = (),
    register: bool = False,
    **given: Any,
) -> PredictionSet:
    """A text in `view` is a class, or several with commas between them."""
    choices = replace(PredictionChoices.of(choices), **{key: value for key, value in given.items() if value})
    dataset = _open(source, choices, register)
    texts, classes = [view] if isinstance(view, str) else view, dataset.outcome.classes
    names = [name.strip() for text in texts for name in ([text] if text in classes else text.split(","))]
    return dataset.viewing([matching(name, classes) or name for name in names if name])


def _open(
    source: Study | pd.DataFrame | AnyPath, choices: PredictionChoices, register: bool
) -> PredictionSet:
    if isinstance(source, pd.DataFrame):
        return PredictionSet.from_frame(source, choices=choices)
    if register:
        return PredictionSet.from_register(prospective(Register(worded(open_study(source), choices))))
    if isinstance(source, Study):
        return PredictionSet.from_study(source, choices=choices)
    return open_dataset(Path(source), choices=choices)
