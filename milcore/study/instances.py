"""An instance as a row of `images.csv`, and back."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from milcore.imaging.bags import Instance


@dataclass(frozen=True)
class StoredInstance:
    """What a study remembers of a still or a clip."""

    path: str
    name: str
    is_clip: bool
    indices: tuple[int, ...]
    """The scored frames' places in the file. A still has one."""
    total_frames: int
    """Of a clip."""
    frame_rate: float | None
    digest: str
    fingerprints: tuple[str, ...]
    """One for each scored frame; none in a study of format 1."""

    @classmethod
    def from_row(cls, row: Mapping[str, Any]) -> Self:
        frames, rate = row.get("frames", ""), row.get("frame_rate", "")
        return cls(
            path=row["path"],
            name=row["name"],
            is_clip=bool(frames),
            indices=tuple(map(int, frames.split())) or (int(row["frame"]),),
            total_frames=int(row.get("total_frames") or 1),
            frame_rate=float(rate) if rate else None,
            digest=row["digest"],
            fingerprints=tuple(row.get("fingerprint", "").split()),
        )


def instance_row(instance: Instance) -> dict[str, object]:
    """A column that has nothing to say is left out, so that a cohort of stills has none for clips."""
    row: dict[str, object] = {
        "frame": shown_frame(instance.indices),
        "angle": instance.angle,
        "digest": instance.digest,
        "cropped": int(instance.cropped),
        "fingerprint": " ".join(instance.fingerprints),
    }
    if instance.is_clip:
        rate = instance.scan.frame_rate
        row["frames"] = " ".join(map(str, instance.indices))
        row["total_frames"] = str(instance.scan.total_frames)
        row["frame_rate"] = np.format_float_positional(rate, 3, trim="-") if rate else ""
    return row | {name: value for name, value in (("view", instance.view), ("side", instance.side)) if value}


def shown_frame(indices: tuple[int, ...]) -> int:
    """The frame that stands for a clip: its middle, since a sweep starts and ends beside its subject."""
    return indices[len(indices) // 2]
