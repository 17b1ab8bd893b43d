"""What is being looked at, and its address."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlencode

from pydantic import Field, TypeAdapter

from milcore.analysis.evaluation import Intervals, Summary
from milcore.stats.bootstrap import RESAMPLES
from milcore.stats.calibration import Binning
from milcore.stats.flexible import Smoother
from milcore.stats.pooling import PoolingIntervals
from milcore.stats.recalibration import Kind

Layout = Literal["geysels", "rhode", "all"]
CurveKind = Literal["logistic"] | Smoother
Parts = Literal["fold", "center", "none"]
Risk = Annotated[float, Field(gt=0, lt=1)]
Target = Annotated[float, Field(gt=0, le=1)]
ByColumn = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Selection:
    """Every choice that shapes a page or a report. What is empty or None takes the data's default."""

    study: str = ""
    uploaded: bool = False
    """Whether a user's own table stands in for the study."""
    register: Literal["", "own", "simulated"] = ""
    """The study's register, or its simulated year, if that stands in for its cohort."""
    case: str = ""
    image: Annotated[int, Field(ge=0)] = 0
    """The one of the case's images that opens, from 1."""
    frame: Annotated[int, Field(ge=0)] = 0
    """Where that image opens if it is a clip, from 1."""
    explain: tuple[str, ...] = ()
    """Of more than two classes, the one that the case's explanation follows, and the one set against it."""
    positive: tuple[str, ...] = ()
    """The view of more than two classes: those that count as positive, against the rest."""

    # Which risks
    lead: str = ""
    """The method that stands alone where only one can, and with which the others are compared."""
    methods: tuple[str, ...] = ()
    all_methods: bool = False
    """Whether, with no `methods` chosen, those are shown too that differ little from the main ones."""
    scores: tuple[str, ...] | None = None
    """The columns of existing scores that stand beside the methods."""
    cutoffs: ByColumn = ()
    validations: tuple[str, ...] = ()
    recalibration: Kind | None = None
    """Cross-fitted on the selected cases."""

    # Which cases
    centres: tuple[str, ...] = ()
    folds: tuple[str, ...] = ()
    subgroup: ByColumn = ()
    """Columns, each with the one group of it that is kept."""
    splits: tuple[str, ...] | None = None
    """The columns whose groups are set side by side."""
    cuts: ByColumn = ()
    """The cut-points of numeric columns, as typed."""

    # How they are measured
    threshold: Risk | None = None
    """None stands for the lead's saved threshold, or else those that came with the risks."""
    act_at: Risk | None = None
    summary: Summary | None = None
    intervals: Intervals = "bootstrap"
    pooling: PoolingIntervals = "hartung-knapp"
    resamples: int = RESAMPLES

    # Triage. With no target or risk here, the saved thresholds apply, or else the usual targets
    sensitivity: Target | None = None
    specificity: Target | None = None
    rule_out: Risk | None = None
    rule_in: Risk | None = None
    prevalence: Risk | None = None
    scale: str = ""
    """The saved recalibration that the thresholds are for, or "none"."""

    # What single sections show
    layout: Layout | None = None
    curve: CurveKind = "logistic"
    parts: Parts | None = None
    bins: Annotated[int, Field(ge=2, le=20)] = 10
    binning: Binning = "width"
    trial: Kind = "logistic"
    """The recalibration that is judged beside the raw risks."""
    studies: tuple[str, ...] | None = None
    measure: str = "auroc"
    """The one on which `studies` are compared."""

    # What the worklist shows of the chosen centres and folds
    search: str = ""
    outcomes: tuple[str, ...] = ()
    zones: tuple[str, ...] = ()
    only: tuple[str, ...] = ()
    where: tuple[tuple[str, tuple[str, ...]], ...] = ()
    """The cohort's own columns, each with the values that are kept."""
    ranges: ByColumn = ()
    """Numeric columns, each with its limits, such as "40~60"."""
    among: str = ""
    """The cases behind a number on another page, packed."""
    among_title: str = ""
    misses: bool = False
    """Whether each further case opens where the model missed its outline."""
    order: Annotated[str, Field(min_length=1)] = "case"
    """A column, after a minus sign if it descends."""

    @property
    def smoother(self) -> Smoother:
        """The flexible curve from which the ICI and its kin are measured."""
        return "lowess" if self.curve == "logistic" else self.curve

    def viewing(self, positive: Iterable[str]) -> Self:
        """Take another view. What was chosen on the scale of the earlier one's risk goes."""
        return replace(
            self, positive=tuple(positive), **{name: getattr(Selection, name) for name in _OF_VIEW}
        )

    @classmethod
    def from_query(cls, query: Mapping[str, Sequence[str]]) -> Self:
        """Read a query as `urllib.parse.parse_qs` gives it. A value that is not valid takes its default."""
        values = {}
        for name, (key, adapter) in _FIELDS.items():
            with suppress(ValueError, LookupError):
                values[name] = adapter.validate_python(_read(name, key, query))
        return cls(**values)

    @property
    def query(self) -> dict[str, list[str]]:
        """The choices that differ from the defaults, by their keys in an address."""
        query: dict[str, list[str]] = {}
        for name, (key, _) in _FIELDS.items():
            if (value := getattr(self, name)) == getattr(Selection, name):
                continue
            if name in _BY_COLUMN:
                query |= {f"{key}.{column}": [*v] if name == "where" else [v] for column, v in value}
            elif name in _LISTS:
                query[key] = list(value) or [""]
            else:
                query[key] = [f"{100 * value:.10g}" if name in _PERCENTAGES else str(value)]
        return query

    def address(self, page: str = "") -> str:
        """A link from any page to `page`, such as "calibration". The front page shows a case."""
        return f"./{page}?{urlencode(self.query, doseq=True)}"


_KEYS = {"lead": "method", "validations": "scheme", "centres": "centre", "folds": "fold"}
_KEYS |= {"outcomes": "outcome", "zones": "zone", "ranges": "range", "among_title": "list"}
_FIELDS: dict[str, tuple[str, TypeAdapter[Any]]] = {
    name: (_KEYS.get(name, name), TypeAdapter(kind))
    for name, kind in Selection.__annotations__.items()
    if name != "resamples"
}
_LISTS = {"methods", "scores", "validations", "centres", "folds", "splits", "studies"}
_LISTS |= {"explain", "positive", "outcomes", "zones", "only"}
_OF_VIEW = ("threshold", "act_at", "rule_out", "rule_in", "prevalence", "zones")
_BY_COLUMN = {"cutoffs", "subgroup", "cuts", "where", "ranges"}
_PERCENTAGES = {"threshold", "act_at", "sensitivity", "specificity", "rule_out", "rule_in", "prevalence"}


def _read(name: str, key: str, query: Mapping[str, Sequence[str]]) -> object:
    if name in _BY_COLUMN:
        prefix = f"{key}."
        columns = {k.removeprefix(prefix): texts for k, texts in query.items() if k.startswith(prefix)}
        return [(column, texts if name == "where" else texts[-1]) for column, texts in columns.items()]
    if name in _LISTS:
        return list(dict.fromkeys(filter(None, query[key])))
    return round(float(query[key][-1]) / 100, 12) if name in _PERCENTAGES else query[key][-1]
