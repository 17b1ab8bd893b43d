"""Did training again help? A study beside the one that it revises, on the same cases and splits."""

from dataclasses import dataclass, replace

import pandas as pd

from milcore.analysis.blocks import Answer, Block, Note, Section, TableBlock
from milcore.analysis.comparison import compare
from milcore.analysis.evaluation import evaluate_series
from milcore.analysis.measures import cells, clear_sign, format_estimate, format_number
from milcore.analysis.selected import Selected
from milcore.analysis.series import Scored, split_series
from milcore.mil.methods import method_title, validation_title
from milcore.stats.estimate import Estimate
from milcore.study import Study
from milcore.study.revisions import Changes, earlier_predictions, revisions_of
from milcore.words import counted, in_words

_TITLE = "Before and after"
_MEASURES = ("auroc", "brier", "slope")
_CAUTION = (
    "Checking only the labels that the model disputes flatters it: a wrong label that it agrees with is "
    "never found. Report the results before the corrections as well as after."
)


@dataclass(frozen=True, eq=False)
class _Result:
    series: Scored
    metrics: dict[str, Estimate]

    def row(self, title: str) -> dict[str, object]:
        heading = validation_title(self.series.validation)
        return {"Validation": heading, "Training": title, **self.series.counts, **cells(self.metrics)}


@dataclass(frozen=True, eq=False)
class _Rounds:
    """One method under one validation."""

    earlier: list[_Result]
    """Each earlier study, on its own cases and labels."""
    before: _Result
    """The last of those, on today's."""
    after: _Result
    gain: _Result


def before_and_after(selected: Selected) -> Section:
    study = selected.dataset.study
    if not (study and (revisions := revisions_of(study))):
        return Section(_TITLE, [])
    last, method = revisions[-1], selected.lead if selected.lead in study.all_methods else study.lead
    resamples, wanted = selected.selection.resamples, selected.selection.validations
    measured = [
        selected.cached(_measure, study, method, validation, resamples)
        for validation in study.manifest.validations
        if validation in (wanted or [validation])
    ]
    rows = []
    for rounds in measured:
        rows += [own.row(f"Before: {r.name}") for own, r in zip(rounds.earlier, revisions, strict=True)]
        rows += [rounds.before.row("Before, on the corrected cases")] if last.changes.corrects else []
        rows += [rounds.after.row(f"After: {study.name}"), rounds.gain.row("After less before")]

    first = measured[0]
    blocks: list[Block] = [
        Answer(validation_title(first.after.series.validation), _verdict(last.changes, first))
    ]
    if any(revision.changes.corrects for revision in revisions):
        blocks.append(Note(_relabelling(last.changes, first) + _CAUTION, warns=True))
    if last.other_differences:
        blocks.append(Note(f"The two also differ in {in_words(last.other_differences)}.", warns=True))
    caption = (
        f"{method_title(method)} before and after training again on the same splits: the raw risks of all "
        f"cases, pooled, with 95% intervals from {resamples:,} resamples of the patients."
    )
    notes = [f"After {r.name}: {r.changes.description or 'nothing changed'}." for r in revisions]
    notes.append(
        "The difference is paired. Keeping the best of several rounds is optimistic: report them all."
    )
    results = (own for rounds in measured for own in (*rounds.earlier, rounds.after, rounds.gain))
    notes += dict.fromkeys(value.reason for own in results for value in own.metrics.values() if value.reason)
    table = TableBlock("before-and-after", caption, pd.DataFrame(rows), notes)
    return Section(_TITLE, [*blocks, table], ("23a",)).about(selection="all cases", recalibration="none")


def _measure(study: Study, method: str, validation: str, resamples: int) -> _Rounds:
    def series(table: pd.DataFrame) -> Scored:
        return split_series(table[(table["method"] == method) & (table["validation"] == validation)])[0]

    def result(risks: Scored) -> _Result:
        return _Result(risks, evaluate_series(risks, measures=_MEASURES, resamples=resamples).metrics)

    after, earlier = series(study.predictions), [result(series(own)) for own in earlier_predictions(study)]
    risks = earlier[-1].series.rows.set_index("id")["probability"]
    before = replace(after, rows=after.rows.assign(probability=after.rows["id"].map(risks)))
    gain = compare(after, before, measures=_MEASURES, resamples=resamples).differences
    return _Rounds(earlier, result(before), result(after), _Result(after, gain))


def _verdict(changes: Changes, rounds: _Rounds) -> str:
    causes = {"outlines": changes.regions, "corrections": changes.corrects}
    subject = f"The {in_words([name for name, made in causes.items() if made] or ['new training'])}"
    gain, after = rounds.gain.metrics["auroc"], rounds.after.series
    if gain.estimate is None:
        return f"Whether training again helped could not be told. {gain.reason}"
    verdicts = {1: "helped", -1: "made the model worse", 0: "did not clearly help"}
    labels = " with their corrected labels" if changes.labels else ""
    return (
        f"{subject} {verdicts[clear_sign(gain)]}: on the same {counted(after.sample.n, 'case')}{labels}, the "
        f"AUROC of {method_title(after.method)} went from {_auroc(rounds.before)} to {_auroc(rounds.after)}, "
        f"a difference of {format_estimate(gain)}."
    )


def _relabelling(changes: Changes, rounds: _Rounds) -> str:
    """Say how much the corrections move the results of a model that has not changed."""
    if not changes.corrects:
        return ""
    then, now = _auroc(rounds.earlier[-1]), _auroc(rounds.before)
    return f"With the earlier model unchanged, the corrections alone took its AUROC from {then} to {now}. "


def _auroc(result: _Result) -> str:
    value = result.metrics["auroc"].estimate
    return "undefined" if value is None else format_number(value)
