"""A new case: from its files to its risks, with every reason to doubt them."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from milcore.errors import MilcoreError
from milcore.imaging import Frame, Scan, Source, angle_from_name, mixed_patient_warning, prepare, read_all
from milcore.inference.doubts import doubts
from milcore.inference.scorer import Encoded, Scorer
from milcore.scores import BagScores
from milcore.study import Study
from milcore.study.layout import frame_name


@dataclass(frozen=True)
class CaseImages:
    names: tuple[str, ...]
    frames: tuple[Frame, ...]
    prepared: np.ndarray
    """(images, S, S, 3): what the model sees."""
    angles: np.ndarray
    notes: tuple[str, ...]
    """On files that were left out, sampled or seem to be another patient's."""


@dataclass(frozen=True)
class ScoredCase:
    images: CaseImages
    encoded: Encoded
    scores: BagScores
    warnings: tuple[str, ...]


def read_case(study: Study, sources: Iterable[Source]) -> CaseImages:
    """Files, folders and zips as one bag. A bad file is named in the notes, and the rest are kept."""
    preprocessing = study.manifest.recipe.preprocessing
    scans = list(read_all(sources, max_frames=preprocessing.max_frames))
    notes = [note for scan in scans if (note := _note(scan))]
    found = [(scan, frame) for scan in scans for frame in scan.frames]
    if not found:
        raise MilcoreError(
            " ".join(["There is no image to score.", *notes[:5], "Give the scans of one patient."])
        )
    if mixed := mixed_patient_warning(scans):
        notes.append(mixed)
    return CaseImages(
        names=tuple(frame_name(scan.name, scan, frame) for scan, frame in found),
        frames=tuple(frame for _, frame in found),
        prepared=np.stack([prepare(frame, preprocessing) for _, frame in found]),
        angles=np.array(
            [angle_from_name(s.name) if f.angle is None else f.angle for s, f in found], dtype=float
        ),
        notes=tuple(notes),
    )


def score_case(scorer: Scorer, images: CaseImages) -> ScoredCase:
    encoded = scorer.encode(images.prepared, images.angles)
    found = doubts(scorer.study, images.names, images.prepared, encoded)
    return ScoredCase(images, encoded, scorer.score(encoded), (*images.notes, *found))


def _note(scan: Scan) -> str | None:
    if scan.outcome != "image":
        return f"{scan.name} was left out. {scan.reason}"
    if scan.total_frames > len(scan.frames):
        return (
            f"{scan.name} has {scan.total_frames} frames; {len(scan.frames)} evenly spaced ones were scored."
        )
    return None
