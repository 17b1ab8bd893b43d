"""The sections of a report that look at parts of the cohort: its centres, subgroups, splits and images."""

import pandas as pd

from milcore.analysis.breakdown import Breakdown, break_down, breakdown_table, read_breakdown
from milcore.analysis.cohort import counts_table, shortcut_table, shortcuts
from milcore.analysis.figures.cohort import bag_size_figure
from milcore.analysis.figures.forest import forest_figure
from milcore.analysis.localisation import judging_column, localisation_table, localise
from milcore.analysis.repeats import spread_table
from milcore.analysis.report.document import Block, Figure, ReportTable, numbered
from milcore.analysis.report.methods_text import threshold_phrase
from milcore.analysis.report.scope import Scope
from milcore.analysis.subgroups import analyse_subgroups, column_title, subgroup_table
from milcore.mil.methods import validation_title
from milcore.stats.estimate import UndefinedError


def cohort(scope: Scope) -> list[Block]:
    cases, names = scope.cases, scope.dataset.label_names
    blocks: list[Block] = [
        ReportTable(
            "cohort", "Cases by centre and outcome, with Wilson's 95% intervals.", counts_table(cases, names)
        )
    ]
    if scope.dataset.study:
        caption = "Images per case, by centre and outcome. Centres with under 5% of the patients are merged."
        blocks.append(Figure("images-per-case", caption, bag_size_figure(cases, names, height=200)))
    if checks := shortcuts(cases):
        caption = (
            "How well the outcome can be guessed with no look at any image (0.5 is chance), with DeLong's "
            "95% intervals. A model can learn such a shortcut."
        )
        blocks.append(ReportTable("shortcuts", caption, shortcut_table(checks)))
    return blocks


def repeated_splits(scope: Scope) -> list[Block]:
    if not scope.other_splits:
        return []
    frame = spread_table(
        scope.risks, scope.other_splits, centres=scope.selection.centres, summary=scope.summary
    )
    caption = "Cross-validation on several splits of the same patients: the mean (lowest to highest)."
    note = "The range shows the luck of the split and of training. It is no confidence interval."
    return [ReportTable("repeated-splits", caption, frame, (note,))]


def subgroups(scope: Scope) -> list[Block]:
    blocks: list[Block] = []
    lead = scope.leads[0]
    for number, (column, cuts) in enumerate(scope.subgroup_cuts.items(), 1):
        result = analyse_subgroups(lead, column, cuts, resamples=scope.resamples)
        name = numbered("subgroups", number, len(scope.subgroup_cuts))
        caption = f"{lead.title} by {column_title(column)}, with 95% intervals from resampling the patients."
        how = (
            f"Sensitivity and specificity are at {threshold_phrase(scope)}. Differences are from the largest "
            "group, and their intervals are not adjusted for their number."
        )
        blocks += [
            result.sentence,
            Figure(
                name,
                f"{caption} In brackets, events / cases.",
                forest_figure(Breakdown(result.groups, {}, ())),
            ),
            ReportTable(name, caption, subgroup_table(result), (how, *result.notes)),
        ]
    return blocks


def centres(scope: Scope) -> list[Block]:
    blocks: list[Block] = []
    for number, series in enumerate(scope.by_centre, 1):
        breakdown, name = break_down(series), numbered("centres", number, len(scope.by_centre))
        caption = f"{series.title} at each centre, with DeLong's and Wald's 95% intervals."
        blocks += [
            f"{series.title}: {read_breakdown(breakdown)}",
            Figure(name, f"{caption} In brackets, events / cases.", forest_figure(breakdown)),
            ReportTable(name, caption, breakdown_table(breakdown), breakdown.notes),
        ]
    return blocks


def localisation(scope: Scope) -> list[Block]:
    study = scope.dataset.study
    if study is None or judging_column(study) is None:
        return []
    frames, notes = [], []
    for series in scope.leads:
        try:
            found = localise(series, study, resamples=scope.resamples)
        except UndefinedError as error:
            return [str(error)]
        frame, title = localisation_table(found), validation_title(series.validation)
        frame.insert(0, "Validation", title)
        frames.append(frame)
        notes.append(f"{title}: {found.description}.")
    caption = (
        "How well each image's own probability and its attention find the positive or highest-graded "
        "images, with 95% intervals. Image labels were never used in training."
    )
    return [ReportTable("positive-images", caption, pd.concat(frames, ignore_index=True), tuple(notes))]
