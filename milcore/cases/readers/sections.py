"""A closed reader study's results as sections."""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import chain

import pandas as pd
import plotly.graph_objects as go

from milcore.analysis.blocks import Answer, Download, FigureBlock, Note, Section, TableBlock
from milcore.analysis.figures.grid import GREY, SHARE_AXIS, PanelGrid, hover, markers, safe
from milcore.analysis.measures import Quantity, format_number
from milcore.cases.readers import results
from milcore.cases.readers.protocol import Protocol
from milcore.cases.readers.results import ARMS, AVERAGE, CONTRASTS, MEASURES, STAGES, Result
from milcore.mil.methods import ALL_METHODS
from milcore.stats.estimate import Estimate
from milcore.words import counted

_TITLES = {"unaided": "Unaided", "aided": "With the model", "model": "Model alone", "auroc": "AUROC"}
_TITLES |= {name: f"{_TITLES[a]} − {_TITLES[b].lower()}" for name, (a, b) in CONTRASTS.items()}
_MEANINGS = {
    "accuracy": "The share of cases diagnosed correctly.",
    "sensitivity": "Of the cases with the outcome, the share diagnosed as having it.",
    "specificity": "Of the cases without the outcome, the share diagnosed as not having it.",
    "auroc": "How often a case with the outcome is ranked above one without. A reader's ranking is their "
    "diagnosis and confidence on one ten-point scale. 0.5 is chance.",
    results.TALKED_INTO: "Of the cases where the reader was wrong and the model right, how often the "
    "reader changed the diagnosis.",
    results.TALKED_OUT_OF: "Of the cases where the reader was right and the model wrong, how often the "
    "reader changed the diagnosis.",
    results.AGAINST_MODEL: "Of the cases where the model agreed with the reader, how often the reader "
    "changed the diagnosis all the same.",
}
_NOTES = {
    "performance": "95% intervals: Wilson's for shares and DeLong's for the AUROC. The average reader's "
    "allow for new readers as well as new cases (Obuchowski–Rockette), and are rough when readers are few.",
    "differences": "An interval that includes 0 leaves the direction open. Newcombe's 95% intervals for "
    "shares, DeLong's for the AUROC and Obuchowski and Rockette's for the average reader, not adjusted for "
    "there being many.",
    "influence": "Each count is out of the cases where it could have happened, with its 95% interval. A "
    "second look may change a mind even without a model, and this design cannot tell the two apart.",
    "agreement": "Kappa is agreement beyond chance: 0 is none and 1 is complete. It is Cohen's for a pair "
    "and Fleiss's for all readers, with 95% intervals from resampling the cases.",
    "time": "Median seconds a case with quartiles, and mean confidence from 1 (guessing) to 5 (certain).",
}
_AIDED_COLOUR = "#2E9E6B"
_ROW_HEIGHT = 56


class ReaderResults:
    """The results of some rows of `finished_cases`, at least one."""

    def __init__(self, protocol: Protocol, cases: pd.DataFrame) -> None:
        self.protocol, self.cases = protocol, cases
        self.performance = list(results.performance(cases))
        self.agreement, self.influence = list(results.agreement(cases)), list(results.influence(cases))

    def overview(self) -> Section:
        caption = "Each reader unaided and with the model, beside the model alone."
        figure = _figure(self.performance, ALL_METHODS[self.protocol.method].colour)
        return Section("Overview", [Answer("", self._headline()), FigureBlock("readers", caption, figure)])

    def details(self) -> list[Section]:
        contrasts = [result for result in self.performance if result.condition in CONTRASTS]
        paired = "Differences, paired on the same cases. Shares are in percentage points."
        agreement = self._by_reader("agreement", "How often readers agreed with each other.", self.agreement)
        return [
            Section("Performance", [self.performance_table()]),
            Section("Differences", [self._by_reader("differences", paired, contrasts)]),
            Section("Influence of the model", [self._influence_table()]),
            Section("Agreement", [agreement if self.agreement else Note("Agreement needs two readers.")]),
            Section("Time and confidence", [self._time_table()]),
        ]

    def performance_table(self) -> TableBlock:
        arms = [result for result in self.performance if result.condition in ARMS]
        return self._by_reader("performance", "How well each reader did, and the model alone.", arms)

    def estimates(self) -> Download:
        """Offer every estimate at full precision, with the p-values that the tables leave out."""
        rows = [
            {"reader": result.reader, "n": result.n, "condition": result.condition, "measure": measure}
            | {"estimate": value.estimate, "lower": value.lower, "upper": value.upper}
            | {"p_value": result.p_values.get(measure), "reason": value.reason}
            for result in chain(self.performance, self.agreement, *self.influence)
            for measure, value in result.values.items()
        ]
        table = partial(pd.DataFrame(rows).assign, **self.protocol.about)
        return Download("reader-study-estimates", "Every estimate (CSV)", table)

    def _headline(self) -> str:
        """Give the answer in a few sentences, claiming no more than the interval allows."""
        first, (into, out_of, against) = self.performance[0], self.influence[-1]
        who = "The average reader" if first.reader == AVERAGE else first.reader
        unaided, aided, model, change = (result.values["accuracy"] for result in self.performance[:4])
        verdict = "These answers are too few or too alike to give that change an interval."
        if change.lower is not None and change.upper is not None:
            meaning = "so accuracy rose" if change.lower > 0 else "so accuracy fell"
            if change.lower <= 0 <= change.upper:
                meaning = "which could be chance"
            verdict = f"The change is {_cell('accuracy', change, signed=True)} percentage points, {meaning}."
        contrary = ""
        if count := against.events:
            contrary = f" In {count:,} the reader had agreed with it, and changed the diagnosis all the same."
        return (
            f"{who} was right in {unaided.estimate:.0%} of {counted(first.n, 'case')} unaided, and in "
            f"{aided.estimate:.0%} with the model. {verdict} The model alone was right in "
            f"{model.estimate:.0%}. Of {counted(len(self.cases), 'reading')}, it turned {into.events:,} from "
            f"wrong to right and {out_of.events:,} from right to wrong.{contrary}"
        )

    def _by_reader(self, name: str, caption: str, shown: Sequence[Result]) -> TableBlock:
        positive, signed = self.protocol.label_names[1], name == "differences"
        rows = [
            {"Reader": f"{result.reader} · {counted(result.n, 'case')}, {result.events:,} {positive}"}
            | {"Difference" if signed else "Reading": _title(result.condition)}
            | {_title(measure): _cell(measure, v, signed=signed) for measure, v in result.values.items()}
            for result in shown
        ]
        return self._table(name, caption, rows, shown)

    def _influence_table(self) -> TableBlock:
        rows = [
            {"Reader": f"{result.reader} · {counted(sum(other.n for other in kinds), 'reading')}"}
            | {"Change": _title(kind), "Count": f"{result.events:,} of {result.n:,}"}
            | {"Share": _cell(kind, share) if result.n else ""}
            for kinds in self.influence
            for result in kinds
            for kind, share in result.values.items()
        ]
        possible = [result for result in chain(*self.influence) if result.n]
        return self._table("influence", "How often a diagnosis changed with the model.", rows, possible)

    def _time_table(self) -> TableBlock:
        def spread(seconds: pd.Series) -> str:
            low, median, high = seconds.quantile([0.25, 0.5, 0.75])
            return f"{median:.1f} ({low:.1f} to {high:.1f})" if seconds.notna().any() else "not recorded"

        rows = [
            {"Name": reader, "Cases": len(own)}
            | {f"Seconds, {stage}": spread(own[f"seconds_{stage}"]) for stage in STAGES}
            | {f"Confidence, {stage}": f"{own[f'confidence_{stage}'].mean():.1f}" for stage in STAGES}
            for reader, own in self.cases.groupby("reader", sort=False)
        ]
        return self._table("time", "How long readers took, and how sure they were.", rows, ())

    def _table(self, name: str, caption: str, rows: Sequence[object], shown: Iterable[Result]) -> TableBlock:
        reasons = [value.reason for result in shown for value in result.values.values() if value.reason]
        return TableBlock(
            f"reader-study-{name}",
            caption,
            pd.DataFrame(rows),
            [_NOTES[name], *reasons],
            heading="Reader",
            meanings={_title(measure): meaning for measure, meaning in _MEANINGS.items()},
            about=self.protocol.about,
        )


class _Difference(Quantity):
    """A difference with its sign. One between shares is in percentage points."""

    def _write(self, number: float) -> str:
        scaled = 100 * number if self.percent else number
        return f"{'+' if round(scaled, self.digits) > 0 else ''}{format_number(scaled, self.digits)}"


def _cell(measure: str, value: Estimate, *, signed: bool = False) -> Quantity:
    kind = _Difference if signed else Quantity
    return kind(value, 2) if measure in ("auroc", "kappa") else kind(value, 0, percent=True)


def _title(name: str) -> str:
    return _TITLES.get(name, name.capitalize())


def _figure(performance: Sequence[Result], model_colour: str) -> go.Figure:
    readers = [safe(result.reader) for result in performance if result.condition == "model"]
    rows = range(len(readers))
    y = {"tickvals": list(rows), "ticktext": readers, "showgrid": False}
    y |= {"range": [len(rows) - 0.5, -0.5], "tickfont": {"size": 12}}
    height = max(_ROW_HEIGHT * len(rows), 90)
    grid = PanelGrid(list(map(_title, MEASURES)), x=SHARE_AXIS, y=y, columns=4, height=height, gap=0.04)
    grid.axis("x", MEASURES.index("auroc"))["tickformat"] = ".2~f"
    marks = [(GREY, "circle-open", -0.22), (_AIDED_COLOUR, "circle", 0), (model_colour, "diamond", 0.22)]
    for panel, measure in enumerate(MEASURES):
        for arm, (colour, symbol, offset) in zip(ARMS, marks, strict=True):
            values = [result.values[measure] for result in performance if result.condition == arm]
            outline = {"width": 1.5, "color": colour}
            trace = markers(values, [row + offset for row in rows], colour, symbol=symbol, line=outline)
            texts = [f"{_title(arm)}: {_cell(measure, value)}" for value in values]
            grid.add(panel, trace | hover(texts) | {"cliponaxis": False}, legend=_title(arm))
    return grid.figure()
