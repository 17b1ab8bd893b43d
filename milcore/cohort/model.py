"""A cohort as the rest of milcore sees it: its bags, who was left out, and what was found wrong."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import pandas as pd

from milcore.errors import MilcoreError
from milcore.outcome import CLASS, Outcome
from milcore.tables.cells import fold
from milcore.tables.column import read_column
from milcore.tables.dictionary import Dictionary
from milcore.tables.headers import CARRIED
from milcore.tables.names import rejoined, split_option
from milcore.tables.numbers import AmbiguousError
from milcore.words import counted, listing

BY_CHOICE = "Left out by the investigator"
PENDING = "pending-outcome"
BAG_COLUMNS = ["bag", "patient", "center", "label"]
Severity = Literal["error", "warning", "note"]


@dataclass(frozen=True)
class Exclusion:
    kind: str
    """That of the audit's problem, or `other-outcome`, `left-out`, `left-out-file` or `filter`."""
    reason: str
    """Such as "No outcome recorded". It names no patient or file."""
    patients: int
    """Those who lost their last bag for this reason, so that nobody counts twice."""
    bags: int
    rows: int = 0
    """Of the table, for a reason that applies before rows are matched to files."""
    files: int = 0
    """For a reason that applies afterwards."""


@dataclass(frozen=True)
class Flow:
    """The table's patients and bags, less those of every exclusion, are the cohort's."""

    rows: int = 0
    patients: int = 0
    bags: int = 0
    exclusions: tuple[Exclusion, ...] = ()
    """In the order in which they applied."""
    format: Literal[1] = 1

    def worded(self, dictionary: Dictionary) -> "Flow":
        """Name the columns and values of its filters."""

        def reason(step: Exclusion) -> str:
            if step.kind != "filter" or not (found := re.fullmatch("'(.+)' is not (.+)", step.reason)):
                return step.reason
            return " is not ".join(dictionary.condition(found[1], found[2].split(" or ")))

        return replace(self, exclusions=tuple(replace(step, reason=reason(step)) for step in self.exclusions))

    @classmethod
    def of(cls, rows: pd.DataFrame) -> "Flow":
        return cls(len(rows), *_heads(rows))

    def without(self, listed: pd.DataFrame, dropped: pd.Series, kind: str, reason: str) -> "Flow":
        """`listed` has `patient` and `bag`, and a row for each file if it has a `path`."""
        count = int(dropped.sum())
        if not count:
            return self
        (patients, bags), (patients_left, bags_left) = _heads(listed), _heads(listed[~dropped])
        rows, files = (0, count) if "path" in listed else (count, 0)
        step = Exclusion(kind, reason, patients - patients_left, bags - bags_left, rows, files)
        return replace(self, exclusions=(*self.exclusions, step))


def _heads(rows: pd.DataFrame) -> tuple[int, int]:
    named = rows[rows["patient"] != ""]
    return named["patient"].nunique(), named["bag"].nunique()


@dataclass(frozen=True, eq=False)
class Cohort:
    bags: pd.DataFrame
    """One row per bag: `bag`, `patient`, `center`, `label` (0 or 1), then the columns that describe bags."""
    images: pd.DataFrame
    """One row per file, in bag order: `bag`, `path`, `angle`, then the columns that describe images.

    Among those are `view`, `side` (`left`, `right` or blank) and `image_label`, where they are known.
    `region` is there only if it holds outlines, as `imaging.outlines` reads them.
    """
    root: Path
    """The folder to which `path` is relative. A file outside it has an absolute path."""
    table: Path
    label_names: tuple[str, str]
    """Negative, then positive."""
    flow: Flow = field(default_factory=Flow)
    """Who was in the table, and who was left out on the way here."""
    notes: tuple[str, ...] = ()
    """What the user should hear of how the table was read. It may name patients and files."""
    matches: pd.DataFrame = field(default_factory=pd.DataFrame, repr=False)
    """As `Import.files`: which row of the table led to each file, and how."""
    dictionary: Dictionary = field(default_factory=Dictionary)
    """How the columns of both tables are worded."""
    classes: Outcome | None = None
    """Set if there are more than two. `bags` then has their column, and `label_names` are its sides."""

    @property
    def image_details(self) -> pd.DataFrame:
        """`images` with only `bag` and the table's own columns."""
        return without_copy(self.images.drop(columns=["path", "angle", "region"], errors="ignore"))

    @property
    def outcome(self) -> Outcome:
        return self.classes or Outcome.of(self.label_names)

    @property
    def class_counts(self) -> dict[str, int]:
        """The bags of each class, in order."""
        codes = self.outcome.codes(self.bags)
        return {name: int((codes == place).sum()) for place, name in enumerate(self.outcome.classes)}

    def where(self, column: str, values: Iterable[str]) -> "Cohort":
        """Keep the bags whose `column` holds one of `values`, however they are spelled."""
        headers = self.bags.columns.drop(CLASS, errors="ignore")
        name, wanted = filter_column(headers, column, values)
        if not name:
            raise not_of_bags(self.table.name, column, headers)
        chosen, reason = holding(self.bags[name], wanted, self.table.name)
        return self.keeping(self.images["bag"].isin(self.bags["bag"][chosen]), "filter", reason)

    @property
    def regions(self) -> pd.Series:
        """Each file's `region` cell."""
        return self.images.get("region", pd.Series("", self.images.index))

    def with_regions(self, cells: Mapping[str, str]) -> "Cohort":
        """Give some files, by their path, another `region` cell."""
        regions = list(map(cells.get, self.images["path"], self.regions))
        images = self.images.assign(region=regions)
        return replace(self, images=images if any(regions) else images.drop(columns="region"))

    def keeping(self, images: pd.Series, kind: str = "left-out", reason: str = BY_CHOICE) -> "Cohort":
        """The images for which the mask is true, and the bags that still have one. `flow` says why."""
        patients = self.images["bag"].map(self.bags.set_index("bag")["patient"])
        flow = self.flow.without(self.images[["bag", "path"]].assign(patient=patients), ~images, kind, reason)
        kept = self.images[images].reset_index(drop=True)
        bags = self.bags[self.bags["bag"].isin(kept["bag"])].reset_index(drop=True)
        return replace(self, bags=bags, images=kept, flow=flow)


def filter_column(headers: Collection[str], column: str, values: Iterable[str]) -> tuple[str, list[str]]:
    """Find a filter's header, or a blank, and its values. The header may itself hold an `=`."""
    names = {fold(name.removesuffix(CARRIED)): name for name in headers} | {
        fold(name): name for name in headers
    }
    wanted = [values] if isinstance(values, str) else [str(value) for value in values]
    if fold(column) not in names and wanted:
        column, first = split_option(f"{column}={wanted[0]}", names)
        wanted[0] = first or ""
    return names.get(fold(column), ""), wanted


def not_of_bags(table: str, column: str, others: Iterable[str]) -> MilcoreError:
    return MilcoreError(
        f"{table} has no column '{column}' with one value per bag. "
        f"Filter on one of {listing(others, limit=30)}."
    )


def holding(cells: pd.Series, values: Sequence[str], table: str) -> tuple[pd.Series, str]:
    """Find the cells that hold one of `values`, and word the reason for leaving out the rest."""
    name, cells = cells.name, cells.astype(str)
    wanted = list(rejoined(values, set(cells)))
    chosen = cells.map(fold).isin({fold(value) for value in wanted})
    if name not in ("patient", "bag", "center"):  # where 7 and 007 may be two
        try:
            chosen |= read_column(cells).holds(wanted)
        except AmbiguousError as error:
            raise MilcoreError(f"{table}: {error}") from error
        except MilcoreError:  # such as free text, which matches as it is written
            pass
    if not chosen.any():
        raise MilcoreError(
            f"No bag of {table} has {listing(wanted)} in column '{name}'. It holds {listing(cells.unique())}."
        )
    kept = " or ".join(cells[chosen].unique())
    return chosen, "Not among those selected" if name in ("patient", "bag") else f"'{name}' is not {kept}"


def image_label_source(images: pd.DataFrame) -> str:
    """Name the table's own column, such as `severity`, of which `image_label` is a copy, or else that."""
    others = images.columns.drop("image_label") if "image_label" in images else ()
    return next((name for name in others if images[name].equals(images["image_label"])), "image_label")


def without_copy(images: pd.DataFrame) -> pd.DataFrame:
    return images if image_label_source(images) == "image_label" else images.drop(columns="image_label")


@dataclass(frozen=True)
class Problem:
    kind: str
    message: str
    severity: Severity = "error"
    """An error costs the cohort a row or a file, or would make its results wrong."""
    leave_out: tuple[str, ...] = ()
    """Patients without whom the problem would be gone, where that is the user's decision."""
    leave_out_files: tuple[str, ...] = ()
    """Likewise, files."""


def briefly(problems: Sequence[Problem]) -> tuple[str, ...]:
    """The messages, but no more than three of a kind."""
    by_kind = defaultdict(list)
    for problem in problems:
        by_kind[problem.kind].append(problem.message)
    for messages in (messages for messages in by_kind.values() if len(messages) > 3):
        messages[3:] = [f"And {len(messages) - 3:,} more like it: `milcore check` lists them all."]
    return tuple(message for messages in by_kind.values() for message in messages)


def refuse_errors(problems: Sequence[Problem], *hints: str) -> None:
    errors = [problem.message for problem in problems if problem.severity == "error"]
    if len(errors) > 3:
        errors[3:] = [f"And {counted(len(errors) - 3, 'more problem')}: `milcore check` lists them all."]
    if errors:
        raise MilcoreError("\n".join([*errors, *hints]))
