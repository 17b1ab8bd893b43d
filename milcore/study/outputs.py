"""The held-out values of a study's images, as `outputs.safetensors` holds them."""

import zlib
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from milcore.mil.finder import FINDER
from milcore.mil.methods import HeadName
from milcore.mil.scores import HeadOutput
from milcore.study import layout
from milcore.study.files import damaged, read_tensors
from milcore.study.findings import Findings


class Outputs:
    def __init__(self, path: Path) -> None:
        self._path, self._arrays = path, read_tensors(path)
        self._findings: dict[str, Findings] = {}
        if "embeddings" not in self._arrays:
            raise damaged(path, "it has no embeddings")
        self.embeddings = self._arrays["embeddings"]

    def head(self, validation: str, name: HeadName) -> HeadOutput:
        try:
            return HeadOutput.from_stored(self._under(validation, name))
        except (TypeError, KeyError):
            raise damaged(self._path, f"it lacks the values of {name}") from None

    def findings(self, validation: str, frames: int) -> Findings:
        if validation not in self._findings:
            try:
                self._findings[validation] = Findings.from_stored(self._under(validation, FINDER), frames)
            except (KeyError, ValueError, zlib.error) as error:
                raise damaged(self._path, "its regions do not fit its images") from error
        return self._findings[validation]

    def _under(self, validation: str, part: str) -> dict[str, np.ndarray]:
        prefix = layout.output_key(validation, part, "")
        return {n.removeprefix(prefix): array for n, array in self._arrays.items() if n.startswith(prefix)}


def stored_outputs(
    embeddings: np.ndarray,
    heads: Mapping[tuple[str, HeadName], HeadOutput],
    findings: Mapping[str, Findings],
) -> dict[str, np.ndarray]:
    """Name the arrays as `Outputs` reads them."""
    arrays = {"embeddings": embeddings.astype(np.float16)}
    for (validation, head), output in heads.items():
        for name, array in output.arrays().items():
            arrays[layout.output_key(validation, head, name)] = np.ascontiguousarray(array, np.float32)
    for validation, found in findings.items():
        arrays |= {layout.output_key(validation, FINDER, n): array for n, array in found.stored().items()}
    return arrays
