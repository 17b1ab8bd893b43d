"""A study's cases as a list to search, filter and sort."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from milcore.cases import subset
from milcore.cases.query import OWN_COLUMN, SHORTCUTS, Query
from milcore.errors import MilcoreError
from milcore.stats.classification import is_positive
from milcore.study import Study, layout
from milcore.tables.column import read_column
from milcore.words import natural_key

_MOST_CHOICES = 12
_SORTABLE = ("case", "risk", "error", "spread", "images", "label", "wrong", "disagree", "center", "fold")


@dataclass(frozen=True)
class Place:
    """Where the open case stands in the worklist."""

    bag: str
    listed: pd.Index
    ordered: pd.Index
    """`listed`, and in their places the cases that only the filter on reviews hides."""

    def neighbour(self, by: int) -> str | None:
        """A case that leaves the list by being reviewed keeps its neighbours. From any other case that is
        not listed, the next one is the first."""
        first = self.listed[0] if by > 0 and len(self.listed) and self.bag not in self.listed else None
        if self.bag not in self.ordered:
            return first
        at = self.ordered.get_loc(self.bag)
        beyond = self.ordered[at + 1 :] if by > 0 else self.ordered[:at][::-1]
        return next((bag for bag in beyond if bag in self.listed), first)


@dataclass(frozen=True, eq=False)
class Worklist:
    study: Study
    validation: str
    method: str
    threshold: float | None = None
    """In place of the study's own."""

    @cached_property
    def cases(self) -> pd.DataFrame:
        """By bag. `risk`, `threshold`, `wrong` and `error` are `method`'s; `spread` is the methods' range."""
        study = self.study
        rows = study.predictions[study.predictions["validation"] == self.validation]
        own = rows["threshold"] if "threshold" in rows else rows["method"].map(study.manifest.thresholds)
        rows = rows[layout.PREDICTION_COLUMNS].assign(threshold=self.threshold or own)
        rows["call"] = is_positive(rows["probability"], rows["threshold"])
        by_bag = rows.groupby("id", sort=False)
        main = rows[rows["method"] == self.method].set_index("id")
        main = main.loc[sorted(main.index, key=natural_key)]
        return main[["patient", "center", "fold", "label", "threshold"]].assign(
            case=range(len(main)),
            images=study.bag_sizes,
            risk=main["probability"],
            wrong=main["call"] != main["label"].astype(bool),
            error=(main["probability"] - main["label"]).abs(),
            disagree=by_bag["call"].nunique() > 1,
            spread=by_bag["probability"].max() - by_bag["probability"].min(),
        )

    @cached_property
    def columns(self) -> pd.DataFrame:
        """The cohort's own columns, as text, in the order of `cases`."""
        return self.study.bags.set_index("bag").drop(columns=layout.BAG_COLUMNS[1:]).loc[self.cases.index]

    @cached_property
    def numbers(self) -> pd.DataFrame:
        """Those of `columns` that are better filtered by a range than by a list."""
        numeric = {name: values for name, values in self._numeric.items() if values.nunique() > _MOST_CHOICES}
        return pd.DataFrame(numeric, index=self.cases.index)

    def select(self, query: Query, reviewed: Collection[str] = ()) -> pd.DataFrame:
        cases = self.cases
        wanted = pd.Series(True, cases.index)
        for flag in {"wrong", "disagree"}.intersection(query.only):
            wanted &= cases[flag]
        choices = [
            (cases["center"], query.centres),
            (cases["fold"], query.folds),
            (cases["label"], query.labels),
        ]
        for column, allowed in [*choices, *((self.columns[name], v) for name, v in query.values.items())]:
            if allowed:
                wanted &= column.isin(allowed)
        for name, (low, high) in query.ranges.items():
            wanted &= self.numbers[name].between(low, high)
        for word in query.text.casefold().split():
            wanted &= self._searchable.str.contains(word, regex=False)
        if query.among:
            wanted &= cases.index.isin(subset.unpack(self.study, query.among) or ())
        if query.reviewed is not None:
            wanted &= cases.index.isin(list(reviewed)) == query.reviewed
        key = self._sort_key(query.order.removeprefix("-"))[wanted]
        return cases.loc[key.sort_values(ascending=not query.order.startswith("-"), kind="stable").index]

    def place(self, bag: str, query: Query, reviewed: Collection[str] = ()) -> Place:
        listed = self.select(query, reviewed).index
        if query.reviewed is None:
            return Place(bag, listed, listed)
        others = tuple(name for name in query.only if name not in ("reviewed", "unreviewed"))
        return Place(bag, listed, self.select(replace(query, only=others)).index)

    def applicable(self, query: Query) -> tuple[Query, list[str]]:
        """`query` less what this worklist does not have, and a name for each thing that was dropped."""
        dropped: list[str] = []

        def keep(kind: str, asked: tuple[str, ...], known: Iterable[str]) -> tuple[str, ...]:
            present = set(known) if asked else set()
            dropped.extend(f"{kind} '{name}'" for name in asked if name not in present)
            return tuple(name for name in asked if name in present)

        values = {name: keep(name, asked, self.columns.get(name, ())) for name, asked in query.values.items()}
        usable = (name for name, (low, high) in query.ranges.items() if name in self.numbers and low <= high)
        ranges = {name: query.ranges[name] for name in keep("range of", tuple(query.ranges), usable)}
        sortable = (*_SORTABLE, *(OWN_COLUMN + name for name in self.columns))
        if not keep("order", (query.order.removeprefix("-"),), sortable):
            query = replace(query, order=Query.order)
        if query.among and subset.unpack(self.study, query.among) is None:
            dropped.append(f"list '{query.title}'" if query.title else "such list of cases")
            query = replace(query, among="", title="")
        query = replace(
            query,
            centres=keep("centre", query.centres, self.cases["center"]),
            folds=keep("fold", query.folds, self.cases["fold"]),
            only=keep("filter", query.only, SHORTCUTS),
            values={name: allowed for name, allowed in values.items() if allowed},
            ranges=ranges,
        )
        return query, dropped

    def _sort_key(self, column: str) -> pd.Series:
        """Numbers by value, and text as people sort it. Blanks are NaN, which comes last either way."""
        name = column.removeprefix(OWN_COLUMN)
        values = self.cases[name] if name == column else self._numeric.get(name, self.columns[name])
        if pd.api.types.is_numeric_dtype(values):
            return values
        return values.map({text: rank for rank, text in enumerate(sorted({*values} - {""}, key=natural_key))})

    @cached_property
    def _numeric(self) -> dict[str, pd.Series]:
        found = {}
        for name, cells in self.columns.items():
            with suppress(MilcoreError):
                if (column := read_column(cells)).coding.kind == "number":
                    found[str(name)] = pd.Series(column.numbers, cells.index)
        return found

    @cached_property
    def _searchable(self) -> pd.Series:
        fields = [self.cases["patient"], self.cases["center"], *(text for _, text in self.columns.items())]
        return self.cases.index.to_series().str.cat(fields, sep="\n").str.casefold()
