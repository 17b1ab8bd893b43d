"""Files to instances. Each file is decoded once, and only what the model sees of it is kept."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from milcore.errors import MilcoreError
from milcore.imaging import limits
from milcore.imaging.bags.model import Bag, BagFile, BagWarning, Instance, Kind
from milcore.imaging.files import expand, read, read_frames
from milcore.imaging.fingerprints import SIDE, thumbnail
from milcore.imaging.names import angle_from_name, side_from_word
from milcore.imaging.outlines import read_cell, read_outline
from milcore.imaging.preprocessing import Preprocessing, crop_box, prepare
from milcore.imaging.regions import Region
from milcore.imaging.scan import Frame, Scan, Source, check_index

MAX_BAG_PIXELS = 100_000_000
"""Of what the model sees of one bag: about 2,000 frames at 224 pixels, in 300 MB."""
MAX_BAG_BYTES = 2 * limits.GIGABYTE
"""Of one bag's files that are held in memory, as uploads and the members of a zip are."""
THUMBNAILS = Preprocessing(size=SIDE, crop="none")
"""For a caller with no model: the thumbnails, which are made anyway, stand for what it would see."""

Offered = BagFile | Scan
"""A scan stands for a file that is not to be read, and says why."""
_Read = tuple[Offered, Scan, list[Instance], list[BagWarning]]
Amend = Callable[[Scan], Scan]


def given_files(sources: Iterable[Source]) -> Iterator[Offered]:
    """Yield the files among and inside the files, folders and zips that a user gave for one case."""
    held = 0
    for found in expand(sources, max_files=limits.MAX_CASE_FILES):
        if isinstance(found, Source) and (held := held + len(found.data)) > MAX_BAG_BYTES:
            raise MilcoreError(
                f"With {found.name}, the case's files hold over {limits.describe_size(MAX_BAG_BYTES)}, "
                "which is the limit. Give fewer or shorter clips."
            )
        yield found if isinstance(found, Scan) else BagFile(found)


def listed_files(root: Path, rows: Iterable[Mapping[str, Any]]) -> Iterator[Offered]:
    """Give the files that a cohort lists for a bag, by `path` and the other columns of its `images`."""
    files = [
        BagFile(
            Source.from_path(root / row["path"], name=row["path"]),
            row.get("angle", np.nan),
            row.get("view", ""),
            side_from_word(row.get("side", "")),
            outline=partial(read_outline, row.get("region", ""), root),
            cell=row.get("region", ""),
        )
        for row in rows
    ]
    # A photograph is known for an OCT localiser only by the B-scans beside it.
    set_aside = {found.name: found for found in expand(f.source for f in files) if isinstance(found, Scan)}
    return (set_aside.get(file.source.name, file) for file in files)


def read_bag(
    files: Iterable[Offered],
    preprocessing: Preprocessing,
    *,
    amend: Amend = lambda scan: scan,
    keep_blank: bool = False,
    mapping: Callable[..., Iterable[_Read]] = map,
) -> Bag:
    """Read files into a bag. A bad file costs only itself: it is left out, and named among the warnings.

    `amend` adds what is known of a file from elsewhere, and `mapping` may be a parallel `map`.
    """
    skip_blank = preprocessing.skips_blank and not keep_blank
    first_with: dict[object, Scan] = {}
    saved: set[object] = set()
    kept: list[Instance] = []
    scans, notes, pixels = [], [], 0
    for file, scan, instances, on_outlines in mapping(
        partial(_read, preprocessing, amend, skip_blank), files
    ):
        scans.append(scan)
        notes += on_outlines
        picture = tuple((instance.digest, f"{instance.angle:.1f}") for instance in instances)
        first, saved_twice = first_with.setdefault(picture, scan), False
        if isinstance(file, BagFile) and file.saved_in is not None:
            saved_twice = (file.saved_in, picture) in saved
            saved.add((file.saved_in, picture))
        if scan.outcome != "image":
            message = f"{scan.name} was left out. {scan.reason}"
            skipped: Kind = "blank-file" if scan.blank_frames else "not-a-scan"
            kind: Kind = "unreadable" if scan.outcome == "error" else skipped
            notes.append(BagWarning(kind, message, file=scan.name))
        elif first is not scan and not saved_twice:
            message = f"{scan.name} is the same picture as {first.name}, and counts once."
            notes.append(BagWarning("duplicate", message, file=scan.name))
        else:
            kept += instances
            pixels += sum(instance.prepared[..., 0].size for instance in instances)
        if pixels > MAX_BAG_PIXELS:
            raise MilcoreError(
                f"With {scan.name}, the case has over {MAX_BAG_PIXELS // preprocessing.size**2:,} frames to "
                f"score, which is the limit at {preprocessing.size} pixels. Give fewer files."
            )
    return Bag(tuple(kept), tuple(scans), tuple(notes))


def _read(preprocessing: Preprocessing, amend: Amend, skip_blank: bool, file: Offered) -> _Read:
    if isinstance(file, Scan):
        return file, file, [], []
    skip_blank = skip_blank and file.saved_in is None
    scan = amend(read(file.source, max_frames=preprocessing.max_frames, skip_blank=skip_blank))
    bare, frames = replace(scan, frames=()), scan.frames
    is_clip = scan.is_clip and preprocessing.pools_clips
    own_angles = np.array([frame.angle for frame in frames], dtype=float)
    angles = _angles(own_angles, file)
    outlines, notes = _outlines(file, scan)
    instances = []
    for places in [range(len(frames))] if is_clip and frames else [[place] for place in range(len(frames))]:
        chosen = [frames[place] for place in places]
        crops = [(frame, crop_box(frame, preprocessing)) for frame in chosen]
        indices = tuple(frame.index for frame in chosen)
        name = scan.name if is_clip or scan.total_frames == 1 else f"{scan.name}, frame {indices[0] + 1}"
        thumbnails = np.stack([thumbnail(frame.pixels) for frame in chosen])
        if preprocessing is THUMBNAILS:
            prepared = thumbnails[..., None]
        else:
            prepared = np.stack([prepare(replace(frame, region=box), preprocessing) for frame, box in crops])
        instances.append(
            Instance(
                name=name,
                source=file.source,
                scan=bare,
                is_clip=is_clip,
                indices=indices,
                prepared=prepared,
                thumbnails=thumbnails,
                frames=partial(_frames_again, file.source, bare, indices, amend),
                crops=tuple(box for _, box in crops),
                outlines=tuple(outlines[place] for place in places),
                cropped=any(box != frame.whole for frame, box in crops),
                blank=all(frame.is_blank for frame in chosen),
                angle=float(angles[places[0]]),
                own_angle=float(own_angles[places[0]]),
                view=file.view,
                side=file.side or scan.side,
            )
        )
    return file, bare, instances, notes


def _outlines(file: BagFile, scan: Scan) -> tuple[list[Region | None], list[BagWarning]]:
    """Read the scored frames' outlines, and check those of the file's other frames."""
    if not (file.cell and scan.frames):
        return list(map(file.outline, scan.frames)), []
    scored = [frame.index for frame in scan.frames]
    try:
        others = [index for index in read_cell(file.cell) if index is not None and index not in scored]
        for index in others:
            check_index(index, scan.total_frames)
            file.outline(replace(scan.frames[0], index=index))
        outlines = list(map(file.outline, scan.frames))
    except MilcoreError as error:
        return [None] * len(scored), [BagWarning("faulty-outline", str(error), file=scan.name)]
    if not others:
        return outlines, []
    message = (
        f"{scan.name}: frame {others[0] + 1} is outlined, but is not among those that the model scores "
        f"({', '.join(str(index + 1) for index in scored)}). Outline one of these."
    )
    return outlines, [BagWarning("unscored-outline", message, file=scan.name)]


def _angles(own: np.ndarray, file: BagFile) -> np.ndarray:
    """An angle in the table, else in the name, is the first frame's. The other frames turn with it."""
    stated = angle_from_name(file.source.name) if np.isnan(file.angle) else file.angle
    return own if stated is None else (stated + np.nan_to_num(own - own[:1])) % 180


def _frames_again(source: Source, scan: Scan, indices: tuple[int, ...], amend: Amend) -> list[Frame]:
    return list(amend(replace(scan, frames=tuple(read_frames(source, indices)))).frames)
