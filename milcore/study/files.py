"""Reading one file of a study. Any fault in it becomes a message that names the file."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd
from safetensors import SafetensorError, safe_open

from milcore.errors import MilcoreError


def read_csv(path: Path, required: Iterable[str], numbers: Mapping[str, type]) -> pd.DataFrame:
    """Read every column as text, but for the `numbers`."""
    types = defaultdict(lambda: str, numbers)
    try:
        if not (data := path.read_bytes()).endswith(b"\n"):
            raise damaged(path, "it ends in the middle of a line")
        table = pd.read_csv(BytesIO(data), dtype=types, keep_default_na=False, na_values={"angle": [""]})
    except (OSError, ValueError) as error:
        raise damaged(path, error) from error
    if missing := [column for column in required if column not in table]:
        raise damaged(path, f"it has no column {missing[0]}")
    return table


def expect_rows(path: Path, found: int, expected: int) -> None:
    """Count a table against the others, since one that was cut at a line end still reads."""
    if found != expected:
        raise damaged(path, f"it has {found:,} rows where the study needs {expected:,}")


def read_tensors(path: Path, prefix: str = "") -> dict[str, np.ndarray]:
    try:
        with safe_open(path, "numpy") as file:
            return {name: file.get_tensor(name) for name in file.offset_keys() if name.startswith(prefix)}
    except (OSError, SafetensorError, TypeError, AttributeError) as error:  # NumPy has no bfloat16.
        raise damaged(path, error) from error


def expect_finite(path: Path, arrays: Mapping[str, np.ndarray]) -> None:
    for name, array in arrays.items():
        if not np.isfinite(array).all():
            raise damaged(path, f"{name} holds NaN or infinity")


def damaged(path: Path, cause: object) -> MilcoreError:
    detail = "it is missing" if isinstance(cause, FileNotFoundError) else cause
    return MilcoreError(
        f"The study file {path} is damaged ({detail}). Restore the study from a copy, or train it again."
    )
