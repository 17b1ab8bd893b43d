"""A study's cases as a list to search, filter and sort by a `Selection`, and links to such a list."""

import base64
import zlib
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any
from urllib.parse import urlencode

import numpy as np
import pandas as pd

from milcore.analysis.image_outputs import misses
from milcore.analysis.selection import Selection
from milcore.analysis.series import NOT_RECORDED
from milcore.errors import MilcoreError
from milcore.outcome import CLASS
from milcore.stats.classification import is_positive
from milcore.stats.triage import Thresholds
from milcore.study import Study, layout
from milcore.tables.column import read_column
from milcore.words import natural_key

OWN_COLUMN = "column."
"""Before the name of one of the cohort's own columns, in an order."""
SHORTCUTS = {
    "wrong": "Model wrong",
    "disagree": "Methods disagree",
    "unreviewed": "Not reviewed",
    "reviewed": "Reviewed",
}
_FILTERS = ("centres", "folds", "outcomes", "zones", "search", "only", "where", "ranges")
_OF_A_LINK = ("among", "among_title", "misses")
NO_FILTERS = {name: getattr(Selection, name) for name in (*_FILTERS, *_OF_A_LINK, "order")}
_SORTABLE = ("case", "risk", "error", "spread", "images", "label", "wrong", "disagree", "center", "fold")
_MOST_CHOICES = 12
_COHORT_DIGITS = 6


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
    zones: Thresholds | None = None
    """The method's saved thresholds for triage. Unless `threshold` is set, they make its calls."""

    @property
    def calls_at(self) -> float | None:
        """The threshold of the method's calls, where that is not the study's own."""
        return self.threshold or (self.zones.lowest if self.zones else None)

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
        threshold = self.calls_at or main["threshold"]
        zone = pd.Series(self.zones.zones(main["probability"]) if self.zones else "", main.index)
        referred = zone.eq("refer") & (self.threshold is None)
        return main[["patient", "center", "fold", "label"]].assign(
            outcome=pd.Series(study.manifest.outcome.codes(study.bags), study.bags["bag"]),
            threshold=threshold,
            zone=zone,
            referred=referred,
            case=range(len(main)),
            images=study.bag_sizes,
            risk=main["probability"],
            wrong=(main["label"].astype(bool) != is_positive(main["probability"], threshold)) & ~referred,
            error=(main["probability"] - main["label"]).abs(),
            disagree=by_bag["call"].nunique() > 1,
            spread=by_bag["probability"].max() - by_bag["probability"].min(),
        )

    @cached_property
    def columns(self) -> pd.DataFrame:
        """The cohort's own columns, as text, in the order of `cases`."""
        own = self.study.bags.set_index("bag").drop(columns=[*layout.BAG_COLUMNS, CLASS], errors="ignore")
        return own.loc[self.cases.index]

    @cached_property
    def named(self) -> pd.DataFrame:
        """`columns`, with the dictionary's names for their values."""
        entries = {name: self.study.dictionary[name] for name in self.columns}
        return self.columns.assign(
            **{n: self.columns[n].map(e.value) for n, e in entries.items() if e.values}
        )

    @cached_property
    def numbers(self) -> pd.DataFrame:
        """Those of `columns` that are better filtered by a range than by a list."""
        numeric = {name: values for name, values in self._numeric.items() if values.nunique() > _MOST_CHOICES}
        return pd.DataFrame(numeric, index=self.cases.index)

    @cached_property
    def choices(self) -> dict[str, pd.Series]:
        """By the field of a selection that filters on it, each case's value."""
        outcome = self.study.manifest.outcome
        names = outcome.classes if outcome.has_many else ("negative", "positive")
        return {
            "centres": self.cases["center"].replace("", NOT_RECORDED),
            "folds": self.cases["fold"],
            "outcomes": self.cases["outcome"].map(dict(enumerate(names))),
            "zones": self.cases["zone"],
        }

    def select(self, selection: Selection, reviewed: Collection[str] = ()) -> pd.DataFrame:
        cases, order = self.cases, selection.order
        wanted = cases[list({"wrong", "disagree"}.intersection(selection.only))].all(axis=1)
        for name, values in self.choices.items():
            if allowed := getattr(selection, name):
                wanted &= values.isin(allowed)
        for name, allowed in selection.where:
            wanted &= self.columns[name].isin(allowed)
        for name, text in selection.ranges:
            wanted &= self.numbers[name].between(*limits(text))
        for word in selection.search.casefold().split():
            wanted &= self._searchable.str.contains(word, regex=False)
        if selection.among:
            wanted &= cases.index.isin(unpack(self.study, selection.among) or ())
        if filters_reviews(selection):
            wanted &= cases.index.isin(list(reviewed)) == ("reviewed" in selection.only)
        key = self._sort_key(order.removeprefix("-"))[wanted]
        return cases.loc[key.sort_values(ascending=not order.startswith("-"), kind="stable").index]

    def place(self, selection: Selection, reviewed: Collection[str] = ()) -> Place:
        listed = ordered = self.select(selection, reviewed).index
        if filters_reviews(selection):
            others = tuple(name for name in selection.only if name not in ("reviewed", "unreviewed"))
            ordered = self.select(replace(selection, only=others)).index
        return Place(selection.case, listed, ordered)

    def opening(self, selection: Selection, bag: str) -> Selection:
        """Go on to another case, without what was chosen within the last one."""
        image, frame = self._worst_misses.get(bag, (0, 0)) if selection.misses else (0, 0)
        return replace(selection, case=bag, image=image, frame=frame, explain=())

    def applicable(self, selection: Selection) -> tuple[Selection, list[str]]:
        """Drop the choices that this worklist has no use for, and name what was dropped."""
        dropped: list[str] = []

        def keep(kind: str, asked: Sequence[str], known: Iterable[str]) -> tuple[str, ...]:
            present = set(known) if asked else set()
            dropped.extend(f"{kind} '{name}'" for name in asked if name not in present)
            return tuple(name for name in asked if name in present)

        kept: dict[str, Any] = {"only": keep("filter", selection.only, SHORTCUTS)}
        for name, values in self.choices.items():
            kept[name] = keep(name.removesuffix("s"), getattr(selection, name), values)
        where = ((name, keep(name, asked, self.columns.get(name, ()))) for name, asked in selection.where)
        kept["where"] = tuple((name, allowed) for name, allowed in where if allowed)
        ranges = dict(selection.ranges)
        usable = (name for name, text in ranges.items() if name in self.numbers and limits(text))
        kept["ranges"] = tuple((name, ranges[name]) for name in keep("range of", list(ranges), usable))
        sortable = (*_SORTABLE, *(OWN_COLUMN + name for name in self.columns))
        if not keep("order", [selection.order.removeprefix("-")], sortable):
            kept["order"] = Selection.order
        outcome = self.study.manifest.outcome
        explainable = outcome.classes if outcome.has_many else ()
        kept["explain"] = keep("explanation of", selection.explain, explainable)[:2]
        if selection.image > (size := self.cases["images"].get(selection.case, 0)):
            dropped += [f"image {selection.image} in case {selection.case}"] if size else []
            kept |= {"image": 0, "frame": 0}
        if selection.among and unpack(self.study, selection.among) is None:
            title = selection.among_title
            dropped.append(f"list '{title}'" if title else "such list of cases")
            kept |= {name: NO_FILTERS[name] for name in _OF_A_LINK}
        return replace(selection, **kept), dropped

    def _sort_key(self, column: str) -> pd.Series:
        """Numbers by value, and text as people sort it. Blanks are NaN, which comes last either way."""
        if column == "label":
            return self.cases["outcome"]
        name = column.removeprefix(OWN_COLUMN)
        values = self.cases[name] if name == column else self._numeric.get(name, self.columns[name])
        if pd.api.types.is_numeric_dtype(values):
            return values
        return values.map({text: rank for rank, text in enumerate(sorted({*values} - {""}, key=natural_key))})

    @cached_property
    def _worst_misses(self) -> dict[str, tuple[int, int]]:
        if not self.study.manifest.finds_lesions:
            return {}
        worst = misses(self.study, self.validation).drop_duplicates("bag")
        return {bag: (image, frame) for bag, image, frame in worst[["bag", "image", "frame"]].to_numpy()}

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
        fields = [self.cases["patient"], self.cases["center"], *(text for _, text in self.named.items())]
        return self.cases.index.to_series().str.cat(fields, sep="\n").str.casefold()


def is_filtered(selection: Selection) -> bool:
    return selection != replace(selection, **NO_FILTERS)


def filters_reviews(selection: Selection) -> bool:
    return ("reviewed" in selection.only) != ("unreviewed" in selection.only)


def limits(text: str) -> tuple[float, ...]:
    """Read a range such as "40~60". Empty if it is none."""
    with suppress(ValueError):
        low, high = map(float, text.split("~"))
        if low <= high:
            return low, high
    return ()


def among(study: Study, bags: Collection[str], shown: Selection, *, title: str = "") -> Selection:
    """Select `bags`, so that previous and next stay among them, the largest error first."""
    return replace(shown, study=study.name, among=pack(study, bags), among_title=title, order="-error")


def case_links(study: Study, bags: Sequence[str], shown: Selection, *, title: str = "") -> list[str]:
    """Link to each of `bags`, `among` the others."""
    address = among(study, bags, shown, title=title).address()
    return [f"{address}&{urlencode({'case': bag})}" for bag in bags]


def pack(study: Study, bags: Collection[str]) -> str:
    """Write any set of cases in a text fit for an address: the cohort's hash, then a bit for each case."""
    bits = zlib.compress(np.packbits(study.bags["bag"].isin(bags)).tobytes())
    return study.manifest.data_sha256[:_COHORT_DIGITS] + base64.urlsafe_b64encode(bits).decode().rstrip("=")


def unpack(study: Study, text: str) -> list[str] | None:
    """Return None if the text is cut short, or was made for another cohort."""
    count, size = len(study.bags), (len(study.bags) + 7) // 8
    cohort, stream = study.manifest.data_sha256[:_COHORT_DIGITS], zlib.decompressobj()
    try:
        bits = stream.decompress(base64.urlsafe_b64decode(text[_COHORT_DIGITS:] + "=="), size + 1)
    except (ValueError, zlib.error):
        return None
    if not text.startswith(cohort) or len(bits) != size or not stream.eof:
        return None
    return study.bags["bag"][np.unpackbits(np.frombuffer(bits, np.uint8), count=count) == 1].tolist()
