"""`milcore inspect`: say what each file is."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from milcore.atomic import make_folder
from milcore.cli.console import AsJson, err, out, print_json
from milcore.errors import MilcoreError, explained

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
    from milcore.imaging import mixed_patient_warning

    for path in paths:
        if not path.exists():
            raise MilcoreError(f"{path} does not exist. Check its name and folder.")
    files, scans = [], []
    for scan in _read(paths, max_frames):
        files.append(_entry(scan) | {"png": _save(scan, save_png) if save_png else []})
        if not as_json:
            out.print(f"{scan.outcome:<6} {scan.name}: {scan.reason or _describe(scan)}")
        scans.append(replace(scan, frames=()))
    warning = mixed_patient_warning(scans)
    if as_json:
        print_json({"files": files, "warnings": [warning] if warning else []})
        return
    counts = Counter(scan.outcome for scan in scans)
    out.print(f"\n{counts['image']:,} read, {counts['skip']:,} skipped, {counts['error']:,} unreadable.")
    if warning:
        err.print(warning)


def _read(paths: list[Path], max_frames: int) -> Iterator["Scan"]:
    """Read the frames that a new study would take. A wholly blank file shows its frames all the same."""
    from milcore.imaging import Scan, Source, expand, read

    for found in expand(map(Source.from_path, paths)):
        if isinstance(found, Scan):
            yield found
            continue
        scan = read(found, max_frames=max_frames, skip_blank=True)
        yield read(found, max_frames=max_frames) if scan.blank_frames and not scan.frames else scan


def _entry(scan: "Scan") -> dict[str, object]:
    from milcore.imaging import Preprocessing, crop_box

    entry: dict[str, object] = {
        "name": scan.name,
        "outcome": scan.outcome,
        "reason": scan.reason,
        "frames": scan.total_frames,
        "unread_format": scan.unread_format,
    }
    if not scan.frames:
        return entry
    first = scan.frames[0]
    return entry | {
        "rows": first.whole.bottom,
        "columns": first.whole.right,
        "modality": scan.modality,
        "side": scan.side,
        "is_clip": scan.is_clip,
        "is_mask": scan.is_mask,
        "frame_rate": scan.frame_rate,
        "blank_frames": scan.blank_frames,
        "aspect": first.aspect,
        "spacing_mm": first.spacing_mm,
        "crop": crop_box(first, Preprocessing())._asdict(),
        "taken": [frame.index for frame in scan.frames],
        "angles": [frame.angle for frame in scan.frames],
    }


def _describe(scan: "Scan") -> str:
    first = scan.frames[0]
    facts = [scan.modality, scan.side, f"{first.whole.right} × {first.whole.bottom} pixels"]
    if scan.total_frames > 1:
        facts.append(f"{len(scan.frames)} of {scan.total_frames:,} frames taken")
    if scan.is_clip:
        facts.append(f"a clip at {scan.frame_rate:.3g} frames a second" if scan.frame_rate else "a clip")
    if scan.is_mask:
        facts.append("a mask or a drawing, not a scan")
    if first.is_blank:
        facts.append("blank")
    elif scan.blank_frames:
        facts.append(f"{scan.blank_frames:,} blank passed over")
    if first.aspect != 1:
        facts.append(f"pixels {first.aspect:.3g} times as high as wide")
    if first.spacing_mm:
        facts.append(f"{first.spacing_mm[1]:.3g} × {first.spacing_mm[0]:.3g} mm a pixel")
    if first.angle is not None:
        facts.append("at " + " ".join(f"{frame.angle:g}°" for frame in scan.frames))
    return ", ".join(filter(None, facts))


def _save(scan: "Scan", folder: Path) -> list[str]:
    from PIL import Image

    stem = re.sub(r"[^\w-]+", "_", scan.name)[-60:]
    saved = []
    with explained(f"Cannot save in {folder}"):
        make_folder(folder)
        for frame in scan.frames:
            # Files from different folders may share a name, and nothing already there is overwritten.
            endings = chain([""], (f"-{copy}" for copy in count(2)))
            paths = (folder / f"{stem}_{frame.index + 1:04d}{ending}.png" for ending in endings)
            path = next(path for path in paths if not path.exists())
            Image.fromarray(frame.pixels).save(path, compress_level=1)
            saved.append(str(path.resolve()))
    return saved
