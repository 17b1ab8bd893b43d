"""Bringing an older study up to the current format, in memory. Its folder is never changed."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from milcore.study import layout
from milcore.tables.writing import as_written

Document = dict[str, Any]

# What timm stated for the built-in encoders when format 1 left the question to it.
_PIXEL_STATISTICS = {
    "facebook/dinov2-small": {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)},
    "google/vit-base-patch16-224": {"mean": (0.5, 0.5, 0.5), "std": (0.5, 0.5, 0.5)},
}


def _to_format_2(document: Document) -> Document:
    encoder = document["encoder"] | _PIXEL_STATISTICS.get(document["encoder"]["name"], {})
    return document | {"encoder": encoder, "build": document.get("trained_on") or document["id"]}


def _to_format_3(document: Document) -> Document:
    return document


_STEPS: tuple[Callable[[Document], Document], ...] = (_to_format_2, _to_format_3)
"""Step n takes format n to n + 1. To change the format, append a step; never edit one."""
FORMAT = len(_STEPS) + 1


def upgraded(document: Document) -> Document:
    """The manifest. Its `format` goes on saying what is on disk."""
    for step in _STEPS[document["format"] - 1 :]:
        document = step(document)
    return document


def upgraded_cells(table: pd.DataFrame, stored_format: int) -> pd.DataFrame:
    """Before format 3, text that opens like a formula was stored bare."""
    return table if stored_format < 3 else as_written(table)


def upgraded_images(table: pd.DataFrame, stored_format: int) -> pd.DataFrame:
    """In format 1, a column that is named like one of format 2's is the cohort's own."""
    taken = layout.ADDED_IMAGE_COLUMNS if stored_format == 1 else []
    return table.rename(columns={name: f"{name} (table)" for name in taken})
