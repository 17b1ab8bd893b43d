"""A cohort as the rest of milcore sees it: bags of images, each with a patient, a centre and a label."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd

from milcore.cohort.flow import BY_CHOICE, Flow
from milcore.errors import MilcoreError
from milcore.tables.cells import fold
from milcore.tables.column import read_column
from milcore.tables.headers import CARRIED
from milcore.tables.names import rejoined, split_option
from milcore.tables.numbers import AmbiguousError
from milcore.words import listing


@dataclass(frozen=True, eq=False)
class Cohort:
    bags: pd.DataFrame
    """One row per bag: `bag`, `patient`, `center`, `label` (0 or 1), then the columns that describe bags."""
    images: pd.DataFrame
    """One row per file, in bag order: `bag`, `path`, `angle`, then the columns that describe images.

    Among those are `view`, `side` (`left`, `right` or blank) and `image_label`, where they are known.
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

    def where(self, column: str, values: Iterable[str]) -> "Cohort":
        """Keep the bags whose `column` holds one of `values`, however they are spelled."""
        names = {fold(name.removesuffix(CARRIED)): name for name in self.bags.columns}
        names |= {fold(name): name for name in self.bags.columns}
        wanted = [values] if isinstance(values, str) else [str(value) for value in values]
        if fold(column) not in names and wanted:
            column, first = split_option(f"{column}={wanted[0]}", names)
            wanted[0] = first or ""
        if fold(column) not in names:
            raise MilcoreError(
                f"{self.table.name} has no column '{column}' with one value per bag. "
                f"Filter on one of {listing(self.bags.columns, limit=30)}."
            )
        name = names[fold(column)]
        cells = self.bags[name].astype(str)
        wanted = list(rejoined(wanted, set(cells)))
        chosen = cells.map(fold).isin({fold(value) for value in wanted})
        if name not in ("patient", "bag", "center"):  # where 7 and 007 may be two
            try:
                chosen |= read_column(cells).holds(wanted)
            except AmbiguousError as error:
                raise MilcoreError(f"{self.table.name}: {error}") from error
            except MilcoreError:  # such as free text, which matches as it is written
                pass
        if not chosen.any():
            raise MilcoreError(
                f"No bag of {self.table.name} has {listing(wanted)} in column '{column}'. "
                f"It holds {listing(cells.unique())}."
            )
        kept = " or ".join(cells[chosen].unique())
        reason = "Not among those selected" if name in ("patient", "bag") else f"'{name}' is not {kept}"
        return self.keeping(self.images["bag"].isin(self.bags["bag"][chosen]), "filter", reason)

    def keeping(self, images: pd.Series, kind: str = "left-out", reason: str = BY_CHOICE) -> "Cohort":
        """The images for which the mask is true, and the bags that still have one. `flow` says why."""
        patients = self.images["bag"].map(self.bags.set_index("bag")["patient"])
        flow = self.flow.without(self.images[["bag", "path"]].assign(patient=patients), ~images, kind, reason)
        kept = self.images[images].reset_index(drop=True)
        bags = self.bags[self.bags["bag"].isin(kept["bag"])].reset_index(drop=True)
        return replace(self, bags=bags, images=kept, flow=flow)
