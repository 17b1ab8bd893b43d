"""A cohort as the rest of milcore sees it: bags of images, each with a patient, a centre and a label."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from milcore.cohort.cells import fold
from milcore.errors import MilcoreError
from milcore.words import listing


@dataclass(frozen=True, eq=False)
class Cohort:
    bags: pd.DataFrame
    """One row per bag: `bag`, `patient`, `center`, `label` (0 or 1), then the columns that describe bags."""
    images: pd.DataFrame
    """One row per file, in bag order: `bag`, `path`, `angle`, then the columns that describe images."""
    root: Path
    """The folder to which `path` is relative. A file outside it has an absolute path."""
    table: Path
    label_names: tuple[str, str]
    """Negative, then positive."""

    def where(self, column: str, values: Iterable[str]) -> "Cohort":
        """The bags whose `column` holds one of `values`, whatever the case."""
        names = {fold(name): name for name in self.bags.columns}
        if fold(column) not in names:
            raise MilcoreError(
                f"{self.table.name} has no column '{column}' with one value per bag. "
                f"Filter on one of {listing(self.bags.columns, limit=30)}."
            )
        cells = self.bags[names[fold(column)]].astype(str)
        wanted = [values] if isinstance(values, str) else [str(value) for value in values]
        chosen = cells.map(fold).isin({fold(value) for value in wanted})
        if not chosen.any():
            raise MilcoreError(
                f"No bag of {self.table.name} has {listing(wanted)} in column '{column}'. "
                f"It holds {listing(cells.unique())}."
            )
        return self.keeping(self.images["bag"].isin(self.bags["bag"][chosen]))

    def keeping(self, images: pd.Series) -> "Cohort":
        """The images for which the mask is true, and the bags that still have one."""
        kept = self.images[images].reset_index(drop=True)
        return replace(
            self, bags=self.bags[self.bags["bag"].isin(kept["bag"])].reset_index(drop=True), images=kept
        )
