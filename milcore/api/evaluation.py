"""Judging a study or a predictions table."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias, get_args

import pandas as pd

from milcore.analysis.evaluation import Evaluation, Summary, evaluate_fully
from milcore.analysis.prediction_set import PredictionSet, open_dataset, worded
from milcore.analysis.selected import Selected
from milcore.analysis.selection import Selection
from milcore.analysis.triage import Triage, for_saving, triage_of
from milcore.api import AnyPath
from milcore.cases.register.dataset import prospective
from milcore.cases.register.store import Register
from milcore.cohort import PredictionChoices
from milcore.doors import setting
from milcore.errors import MilcoreError
from milcore.progress import OnProgress, ignore_progress
from milcore.study import Study, open_study
from milcore.study.thresholds import THRESHOLDS
from milcore.tables.names import matching, split_option

Source: TypeAlias = Study | pd.DataFrame | AnyPath
Choices = PredictionChoices | Mapping[str, Any] | None


def evaluate(
    source: Source,
    *,
    view: Sequence[str] = (),
    resamples: int = 2000,
    register: bool = False,
    label: str | None = None,
    probability: str | Sequence[str] = (),
    positive: str | None = None,
    choices: Choices = None,
) -> list[Evaluation]:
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
    reading = PredictionChoices.of(choices, label=label, probability=probability, positive=positive)
    dataset = dataset_of(source, reading, view=view, register=register)
    selected = Selected(dataset, Selection(all_methods=True, scores=(), resamples=resamples))
    return [
        evaluate_fully(series, summary=selected.summary, resamples=resamples) for series in selected.series
    ]


def thresholds(
    source: Source,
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
    choices: Choices = None,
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
    selected = Selected(dataset_of(source, PredictionChoices.of(choices), view=view), selection)
    result = triage_of(selected)
    if not save or result.saved:
        return result
    new = for_saving(selected, result)
    assert selected.dataset.study is not None
    THRESHOLDS.save(selected.dataset.study, new)
    return replace(result, saved=new)


def report(
    source: Source,
    out: AnyPath,
    *,
    view: Sequence[str] = (),
    lead: str | None = None,
    threshold: float | None = None,
    act_at: float | None = None,
    summary: Summary | None = None,
    resamples: int = 2000,
    subgroups: Mapping[str, Sequence[float]] | Sequence[str] | None = None,
    comparators: Mapping[str, str | None] | Sequence[str] | None = None,
    dictionary: AnyPath | None = None,
    register: bool = False,
    label: str | None = None,
    probability: str | Sequence[str] = (),
    positive: str | None = None,
    choices: Choices = None,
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
        subgroups: Columns with their cut-points, as in `{"sex": [], "age": [50, 65]}`, or a list of columns.
            By default age, sex and the like, where they are recorded.
        comparators: Columns of existing scores with their cut-offs, as in `{"birads": "4a", "adnex": None}`,
            or a list of columns. Where lower is worse, give `"<=70"` or `"lower"`. By default, those that a
            study's recipe names.
        dictionary: A data dictionary's file, whose labels go before a study's own in this report.
        register: Take the study's register in place of its cohort, as a prospective validation.
        label: A table's column of true outcomes, where its name leaves that unclear.
        probability: Its column of risks, or several for several methods.
        positive: The outcome that its risks are for.
        choices: Whatever else its reading needs, such as `{"sheet": "Test", "encoding": "cp1250"}`.
        on_progress: Called with a `Progress` as the work goes on.
    """
    if summary not in (None, *get_args(Summary)):
        raise MilcoreError(f"The summary is '{summary}'. Give 'pooled' or 'fold-mean'.")
    reading = PredictionChoices.of(
        choices, dictionary=dictionary, label=label, probability=probability, positive=positive
    )
    dataset = dataset_of(source, reading, view=view, register=register)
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
    if comparators is not None:
        selection = _with_comparators(selection, _by_column(comparators))
    if subgroups is not None:
        selection = with_subgroups(selection, dataset, _by_column(subgroups))
    return write_files(report_files(Selected(dataset, selection), on_progress), Path(out))


def _by_column(given: Mapping[str, Any] | Sequence[str]) -> Mapping[str, Any]:
    return given if isinstance(given, Mapping) else dict.fromkeys(_listed(given), ())


def _listed(texts: Sequence[str]) -> Sequence[str]:
    return [texts] if isinstance(texts, str) else texts


def _with_comparators(selection: Selection, comparators: Mapping[str, str | None]) -> Selection:
    cutoffs = tuple(
        (name, str(cutoff)) for name, cutoff in comparators.items() if cutoff not in (None, "", ())
    )
    return replace(selection, scores=tuple(comparators), cutoffs=cutoffs)


def with_subgroups(
    selection: Selection, dataset: PredictionSet, subgroups: Mapping[str, Sequence[float]]
) -> Selection:
    """Add subgroups as a user names them. A name may end in its cut-points, as in `age=50,65`."""
    columns, cuts = list(dataset.predictions.columns), {}
    for text, points in subgroups.items():
        name, typed = split_option(text, columns)
        cuts[matching(name, columns) or name] = typed or "".join(f"{float(point)!r}; " for point in points)
    given = tuple((name, listed) for name, listed in cuts.items() if listed)
    return replace(selection, splits=tuple(cuts), cuts=given)


def dataset_of(
    source: Source, choices: PredictionChoices, *, view: Sequence[str] = (), register: bool = False
) -> PredictionSet:
    """Open a study, its register or a table. A text in `view` is a class, or several with commas."""
    dataset = _open(source, choices, register)
    if dataset.model:
        _refuse_table_choices(dataset, choices)
    elif register:
        raise MilcoreError(f"Only a study has a register, and {dataset.name} is a table. Give the study.")
    classes = dataset.outcome.classes
    names = [
        name.strip() for text in _listed(view) for name in ([text] if text in classes else text.split(","))
    ]
    return dataset.viewing([matching(name, classes) or name for name in names if name])


def _open(source: Source, choices: PredictionChoices, register: bool) -> PredictionSet:
    if isinstance(source, pd.DataFrame):
        return PredictionSet.from_frame(source, choices=choices)
    if register and (isinstance(source, Study) or not Path(source).is_file()):
        return PredictionSet.from_register(prospective(Register(worded(open_study(source), choices))))
    if isinstance(source, Study):
        return PredictionSet.from_study(source, choices=choices)
    return open_dataset(Path(source), choices=choices)


def _refuse_table_choices(dataset: PredictionSet, choices: PredictionChoices) -> None:
    """Ignored, they would pass the study's own results off as those of another outcome or column."""
    for name, value in vars(choices).items():
        if value and name not in ("dictionary", "encoding"):
            example = value if isinstance(value, str) else ",".join(value)
            hint = f" Choose other positive classes with {setting('view')}." if dataset.view else ""
            raise MilcoreError(
                f"{setting(name, example)} is for reading a table, and '{dataset.name}' is a study, which "
                f"counts '{dataset.label_names[1]}' as positive. Leave it out.{hint}"
            )
