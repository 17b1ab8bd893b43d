"""`milcore inspect`: say what each file is."""

import re
from collections import Counter
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from milcore.cli.console import AsJson, err, out, print_json
from milcore.errors import MilcoreError

if TYPE_CHECKING:
    from milcore.imaging import Scan


def inspect(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Files, folders or zips.")],
    save_png: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Save the frames here, whole, before any crop.")
    ] = None,
    max_frames: Annotated[
        int, typer.Option(min=1, help="How many evenly spaced frames to take from a clip.")
    ] = 8,
    as_json: AsJson = False,
) -> None:
    """Say what each file is: an image, something to skip, or damaged."""
    from milcore.imaging import Source, limits, mixed_patient_warning, read_all

    for path in paths:
        if not path.exists():
            raise MilcoreError(f"{path} does not exist. Check its name and folder.")
    files, scans = [], []
    for scan in read_all(map(Source.from_path, paths), max_frames=max_frames, max_files=limits.MAX_FILES):
        files.append(_entry(scan) | {"png": _save(scan, save_png) if save_png else []})
        if not as_json:
            out.print(f"{scan.outcome:<6} {scan.name}: {scan.reason or _describe(scan)}", soft_wrap=True)
        scans.append(replace(scan, frames=()))
    warning = mixed_patient_warning(scans)
    if as_json:
        print_json({"files": files, "warnings": [warning] if warning else []})
        return
    counts = Counter(scan.outcome for scan in scans)
    out.print(f"\n{counts['image']:,} read, {counts['skip']:,} skipped, {counts['error']:,} unreadable.")
    if warning:
        err.print(warning, soft_wrap=True)


def _entry(scan: "Scan") -> dict[str, object]:
    from milcore.imaging import Preprocessing, crop_box

    entry: dict[str, object] = {
        "name": scan.name,
        "outcome": scan.outcome,
        "reason": scan.reason,
        "frames": scan.total_frames,
    }
    if not scan.frames:
        return entry
    first = scan.frames[0]
    return entry | {
        "rows": first.whole.bottom,
        "columns": first.whole.right,
        "modality": scan.modality,
        "spacing_mm": first.spacing_mm,
        "crop": crop_box(first, Preprocessing())._asdict(),
        "taken": [frame.index for frame in scan.frames],
        "angles": [frame.angle for frame in scan.frames],
    }


def _describe(scan: "Scan") -> str:
    first = scan.frames[0]
    facts = [scan.modality, f"{first.whole.right} × {first.whole.bottom} pixels"]
    if scan.total_frames > 1:
        facts.append(f"{len(scan.frames)} of {scan.total_frames:,} frames taken")
    if first.spacing_mm:
        facts.append(f"{first.spacing_mm[1]:.3g} × {first.spacing_mm[0]:.3g} mm a pixel")
    if first.angle is not None:
        facts.append("at " + " ".join(f"{frame.angle:g}°" for frame in scan.frames))
    return ", ".join(filter(None, facts))


def _save(scan: "Scan", folder: Path) -> list[str]:
    from PIL import Image

    stem = re.sub(r"[^\w-]+", "_", scan.name)[-60:]
    saved = []
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for frame in scan.frames:
            path = _unused(folder, f"{stem}_{frame.index + 1:04d}")
            Image.fromarray(frame.pixels).save(path, compress_level=1)
            saved.append(str(path.resolve()))
    except OSError as error:
        raise MilcoreError(f"Cannot save in {folder} ({error.strerror}). Choose another folder.") from None
    return saved


def _unused(folder: Path, stem: str) -> Path:
    """Files from different folders may share a name, and nothing already there is overwritten."""
    paths = (folder / f"{stem}{f'-{copy}' if copy > 1 else ''}.png" for copy in count(1))
    return next(path for path in paths if not path.exists())
