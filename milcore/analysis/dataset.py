"""What is being analysed: a study's held-out predictions, or anyone's predictions table."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from milcore.analysis.evaluation import Summary
from milcore.cohort import read_predictions

if TYPE_CHECKING:
    from milcore.study import Study

BAG_SIZE = "images in the case"
CLASS_WEIGHTS_NOTE = (
    "This study was trained with class weights, which shift predicted risks upward. Expect risks that are "
    "too high on average; an intercept update mends that."
)


@dataclass(frozen=True, eq=False)
class Dataset:
    name: str
    predictions: pd.DataFrame
    label_names: tuple[str, str]
    """Negative, positive."""
    notes: tuple[str, ...] = ()
    """What was assumed in reading it."""
    study: "Study | None" = None

    @classmethod
    def from_study(cls, study: "Study") -> "Dataset":
        sizes = study.predictions["id"].map(study.bag_sizes).astype(str)
        return cls(
            study.name, study.predictions.assign(**{BAG_SIZE: sizes}), study.manifest.label_names, (), study
        )

    @classmethod
    def from_table(
        cls, path: str | Path, data: bytes | None = None, *, positive: str | None = None
    ) -> "Dataset":
        """With `data`, `path` only names the table."""
        predictions = read_predictions(path, data, positive=positive)
        negative_name, positive_name = predictions.attrs["label_names"]
        return cls(
            Path(path).name, predictions, (negative_name, positive_name), tuple(predictions.attrs["notes"])
        )

    @property
    def summary(self) -> Summary:
        return self.study.manifest.summary if self.study else "pooled"

    @property
    def warnings(self) -> tuple[str, ...]:
        """Reasons to doubt the results."""
        return self.study.manifest.warnings if self.study else ()

    @property
    def class_weights(self) -> bool:
        return self.study is not None and self.study.manifest.recipe.class_weights

    @property
    def simulated(self) -> bool:
        return self.study is not None and self.study.manifest.simulation is not None


def open_dataset(study_or_table: str | Path, *, positive: str | None = None) -> Dataset:
    path = Path(study_or_table)
    if path.is_file() or (not path.is_dir() and path.suffix.lower() in (".csv", ".tsv", ".txt", ".xlsx")):
        return Dataset.from_table(path, positive=positive)
    # A table needs none of the imaging libraries that a study brings in.
    from milcore.study import open_study

    return Dataset.from_study(open_study(study_or_table))
