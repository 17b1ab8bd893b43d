"""What the Cases page shows, as its address: the case, the method in charge and the worklist's filters."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import urlencode

from milcore.analysis.selection import Selection
from milcore.cases import subset
from milcore.cases.query import ORDERS, Query
from milcore.study import Study

_VALUES, _RANGE = "where.", "range."
_LABELS = ("negative", "positive")


@dataclass(frozen=True)
class Address:
    """An empty field stands for the study's default."""

    case: str = ""
    validation: str = ""
    method: str = ""
    threshold: float | None = None
    query: Query = field(default_factory=Query)

    @classmethod
    def parse(cls, parameters: Mapping[str, Sequence[str]]) -> Self:
        """Whether the study has what the address names is not checked here."""

        def several(key: str) -> tuple[str, ...]:
            return tuple(dict.fromkeys(parameters.get(key, ())))

        def one(key: str) -> str:
            return parameters[key][-1] if parameters.get(key) else ""

        def columns(prefix: str) -> list[str]:
            return [key.removeprefix(prefix) for key in parameters if key.startswith(prefix)]

        def limits(column: str) -> tuple[float, float]:
            low, _, high = one(_RANGE + column).partition("~")
            return _number(low), _number(high)

        query = Query(
            text=one("search"),
            centres=several("centre"),
            folds=several("fold"),
            labels=tuple(_LABELS.index(name) for name in several("outcome") if name in _LABELS),
            only=several("only"),
            values={column: several(_VALUES + column) for column in columns(_VALUES)},
            ranges={column: limits(column) for column in columns(_RANGE)},
            among=one("among"),
            title=one("list"),
            order=one("order") or Query.order,
        )
        asked = Selection.from_query(parameters)
        return cls(one("case"), one("scheme"), asked.lead, asked.threshold, query)

    @property
    def parameters(self) -> dict[str, str | list[str]]:
        query = self.query
        everything: dict[str, str | list[str]] = {
            "case": self.case,
            "scheme": self.validation,
            **Selection(lead=self.method, threshold=self.threshold).query,
            "search": query.text,
            "centre": list(query.centres),
            "fold": list(query.folds),
            "outcome": [_LABELS[label] for label in query.labels],
            "only": list(query.only),
            **{_VALUES + column: list(values) for column, values in query.values.items()},
            **{_RANGE + column: f"{low}~{high}" for column, (low, high) in query.ranges.items()},
            "order": "" if query.order == Query.order else query.order,
            "list": query.title,
            "among": query.among,
        }
        return {key: value for key, value in everything.items() if value}


def case_links(
    study: Study,
    bags: Sequence[str],
    *,
    validation: str,
    method: str,
    threshold: float | None = None,
    title: str = "",
) -> list[str]:
    """A link to each of `bags`. Previous and next then stay among them, the largest error first."""
    query = Query(among=subset.pack(study, bags), title=title, order=ORDERS["Largest error"])
    rest = urlencode(Address("", validation, method, threshold, query).parameters, doseq=True)
    return [f"./?{urlencode({'study': study.name, 'case': bag})}&{rest}" for bag in bags]


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan
