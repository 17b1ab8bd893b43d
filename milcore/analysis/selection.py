"""Narrowing the predictions to some centres and folds, and listing the cases behind a number."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from milcore.analysis.series import NOT_RECORDED, Series, natural_order
from milcore.stats.classification import is_positive


def choices(predictions: pd.DataFrame, column: str) -> list[str]:
    """The values to choose among; none where every row has the same."""
    values = natural_order(predictions[column].unique())
    return [value or NOT_RECORDED for value in values] if len(values) > 1 else []


def fold_title(fold: str) -> str:
    """Leaving one centre out names its folds after the centres."""
    return f"Fold {fold}" if fold.isdigit() else fold


def narrow(
    series: Sequence[Series], *, centres: Collection[str] = (), folds: Collection[str] = ()
) -> list[Series]:
    """An empty choice keeps all. Folds narrow only the validation schemes that have one of them."""
    narrowed = []
    for each in series:
        keep = _among(each, "center", centres)
        in_folds = _among(each, "fold", folds)
        keep = keep & in_folds if in_folds.any() else keep
        if keep.any():
            narrowed.append(each if keep.all() else each.where(keep))
    return narrowed


def _among(series: Series, column: str, values: Collection[str]) -> np.ndarray:
    if not values:
        return np.ones(len(series.rows), dtype=bool)
    return series.rows[column].replace("", NOT_RECORDED).isin(values).to_numpy()


def in_cell(series: Series, *, event: bool, called_positive: bool) -> pd.DataFrame:
    """The rows in one cell of the confusion matrix."""
    called = is_positive(series.rows["probability"], series.thresholds)
    return series.rows[(series.rows["label"] == event) & (called == called_positive)]


def case_table(rows: pd.DataFrame, label_names: tuple[str, str]) -> pd.DataFrame:
    """The most surprising cases first: those whose risk was furthest from their outcome."""
    rows = rows.iloc[np.argsort(-(rows["probability"] - rows["label"]).abs().to_numpy(), kind="stable")]
    table = pd.DataFrame(
        {
            "Case": rows["id"],
            "Centre": rows["center"],
            "Outcome": np.array(label_names)[rows["label"]],
            "Risk": rows["probability"],
        }
    )
    return table if table["Centre"].ne("").any() else table.drop(columns="Centre")
