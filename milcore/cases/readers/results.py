"""Everything that a closed reader study shows, and its tables."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from milcore.analysis.measures import Quantity, format_number
from milcore.cases.readers.behaviour import STAGES, Agreement, Influence, Switches, agreement, influence
from milcore.cases.readers.performance import CONTRASTS, Performance, average_performance, reader_performance
from milcore.stats.estimate import Estimate
from milcore.words import counted

ARM_TITLES = {"unaided": "Unaided", "aided": "With the model", "model": "Model alone"}
CONTRAST_TITLES = {(a, b): f"{ARM_TITLES[a]} − {ARM_TITLES[b].lower()}" for a, b in CONTRASTS}
MEASURE_TITLES = {
    "accuracy": "Accuracy",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "auroc": "AUROC",
}
TALKED_INTO = "Talked into the right answer"
TALKED_OUT_OF = "Talked out of the right answer"
AGAINST_MODEL = "Changed against the model"


@dataclass(frozen=True)
class ReaderResults:
    readers: list[Performance]
    average: Performance | None
    agreement: list[Agreement]
    influence: list[Influence]
    """Each reader, then all together if there are several."""

    @property
    def performances(self) -> list[Performance]:
        return [self.average, *self.readers] if self.average else self.readers


def analyse(cases: pd.DataFrame) -> ReaderResults:
    """`cases` are rows of `responses.finished_cases`, at least one."""
    readers = [rows for _, rows in cases.groupby("reader", sort=False)]
    return ReaderResults(
        [reader_performance(rows) for rows in readers],
        average_performance(cases),
        agreement(cases),
        [influence(rows) for rows in ([*readers, cases] if len(readers) > 1 else readers)],
    )


def headline(results: ReaderResults) -> str:
    """The answer in a few sentences, claiming no more than the interval allows."""
    first, swayed = results.performances[0], results.influence[-1]
    who = "The average reader" if results.average else first.reader
    unaided, aided, model = (first.measures[arm]["accuracy"].estimate for arm in ARM_TITLES)
    change = first.differences[CONTRASTS[0]]["accuracy"].difference
    if change.lower is None or change.upper is None:
        verdict = "These answers are too few or too alike to give that change an interval."
    else:
        meaning = "so accuracy rose" if change.lower > 0 else "so accuracy fell"
        if change.lower <= 0 <= change.upper:
            meaning = "which could be chance"
        verdict = f"The change is {quantity('accuracy', change, signed=True)} percentage points, {meaning}."
    contrary = ""
    if count := swayed.against_model.count:
        contrary = f" In {count:,} the reader had agreed with it, and changed the diagnosis all the same."
    return (
        f"{who} was right in {unaided:.0%} of {counted(first.n, 'case')} unaided, and in {aided:.0%} with "
        f"the model. {verdict} The model alone was right in {model:.0%}. "
        f"Of {counted(swayed.n, 'reading')}, it turned {swayed.talked_into.count:,} from wrong to right and "
        f"{swayed.talked_out_of.count:,} from right to wrong.{contrary}"
    )


class _Difference(Quantity):
    """With its sign. One between shares is in percentage points."""

    def _write(self, number: float) -> str:
        scaled = 100 * number if self.percent else number
        return f"{'+' if round(scaled, self.digits) > 0 else ''}{format_number(scaled, self.digits)}"


def quantity(measure: str, value: Estimate, *, signed: bool = False) -> Quantity:
    kind = _Difference if signed else Quantity
    return kind(value, 2) if measure in ("auroc", "kappa") else kind(value, 0, percent=True)


def performance_table(performances: Sequence[Performance]) -> pd.DataFrame:
    """Three rows a reader, one for each arm."""
    return pd.DataFrame(
        {"Reading": title}
        | {MEASURE_TITLES[name]: quantity(name, v) for name, v in each.measures[arm].items()}
        for each in performances
        for arm, title in ARM_TITLES.items()
    )


def difference_table(performances: Sequence[Performance]) -> pd.DataFrame:
    """Three rows a reader, one for each contrast."""
    return pd.DataFrame(
        {"Difference": title}
        | {
            MEASURE_TITLES[name]: quantity(name, test.difference, signed=True)
            for name, test in each.differences[contrast].items()
        }
        for each in performances
        for contrast, title in CONTRAST_TITLES.items()
    )


def agreement_table(results: ReaderResults) -> pd.DataFrame:
    return pd.DataFrame(
        {"Readers": each.readers, "Cases": each.n}
        | {f"Same diagnosis, {s}": quantity("share", each.same[s]) for s in STAGES}
        | {f"Kappa, {s}": quantity("kappa", each.kappa[s]) for s in STAGES}
        for each in results.agreement
    )


def influence_table(results: ReaderResults) -> pd.DataFrame:
    def cell(changes: Switches) -> str:
        share = f": {quantity('share', changes.share)}" if changes.chances else ""
        return f"{changes.count:,} of {changes.chances:,}{share}"

    return pd.DataFrame(
        {"Reader": each.reader, "Readings": each.n} | {title: cell(s) for title, s in switches(each).items()}
        for each in results.influence
    )


def time_table(cases: pd.DataFrame) -> pd.DataFrame:
    def spread(seconds: pd.Series) -> str:
        low, median, high = seconds.quantile([0.25, 0.5, 0.75])
        return f"{median:.1f} ({low:.1f} to {high:.1f})" if seconds.notna().any() else "not recorded"

    return pd.DataFrame(
        {"Reader": reader, "Cases": len(rows)}
        | {f"Seconds, {stage}": spread(rows[f"seconds_{stage}"]) for stage in STAGES}
        | {f"Confidence, {stage}": f"{rows[f'confidence_{stage}'].mean():.1f}" for stage in STAGES}
        for reader, rows in cases.groupby("reader", sort=False)
    )


def estimate_table(results: ReaderResults) -> pd.DataFrame:
    """Every estimate at full precision, with the p-values that the page leaves out."""
    rows = []

    def add(reader: str, n: int, arm: str, measure: str, value: Estimate, p: float | None = None) -> None:
        rows.append((reader, n, arm, measure, value.estimate, value.lower, value.upper, p, value.reason))

    for each in results.performances:
        for arm, measures in each.measures.items():
            for name, value in measures.items():
                add(each.reader, each.n, arm, name, value)
        for contrast, tests in each.differences.items():
            for name, test in tests.items():
                add(each.reader, each.n, " minus ".join(contrast), name, test.difference, test.p_value)
    for pair in results.agreement:
        for stage in STAGES:
            add(pair.readers, pair.n, stage, "same diagnosis", pair.same[stage])
            add(pair.readers, pair.n, stage, "kappa", pair.kappa[stage])
    for swayed in results.influence:
        for title, changes in switches(swayed).items():
            add(swayed.reader, changes.chances, "aided", title.lower(), changes.share)
    columns = ["reader", "n", "condition", "measure", "estimate", "lower", "upper", "p_value", "reason"]
    return pd.DataFrame(rows, columns=columns)


def switches(each: Influence) -> dict[str, Switches]:
    return {
        TALKED_INTO: each.talked_into,
        TALKED_OUT_OF: each.talked_out_of,
        AGAINST_MODEL: each.against_model,
    }
