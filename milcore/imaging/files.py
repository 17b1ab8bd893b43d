"""The one way in: training, the command line and the app all read files through these functions."""

import os
import warnings
from collections.abc import Generator, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Literal

from milcore.errors import MilcoreError
from milcore.imaging import archives, limits
from milcore.imaging.blank import has_colour, is_mask
from milcore.imaging.formats import IMAGE_SUFFIXES, eye_role, identify, unread_format
from milcore.imaging.names import is_clutter
from milcore.imaging.pictures import play_picture, read_picture
from milcore.imaging.scan import DEFAULT_MAX_FRAMES, Frame, FrameSampling, Scan, Source
from milcore.imaging.video import play_video, read_video
from milcore.words import natural_key

# A decoder's warnings and errors may quote the header, and so the patient: neither is passed on.
warnings.filterwarnings("ignore", module=r"pydicom|PIL|milcore\.imaging")

READABLE = "DICOM, PNG, JPEG, TIFF, BMP, MP4 or AVI"

LOCALISER = "A photograph or map that came with the OCT scans. Only the B-scans are used."


def read(source: Source, *, max_frames: int = DEFAULT_MAX_FRAMES, skip_blank: bool = False) -> Scan:
    """Read up to `max_frames` evenly spaced frames. A bad file never raises: its scan says what is wrong.

    With `skip_blank`, the nearest frame that shows something stands in for a blank one, and a file that has
    none is skipped.
    """
    scan = _read(source, FrameSampling(max_frames, skip_blank=skip_blank))
    if scan.outcome == "image" and not scan.frames:
        subject = "The image is" if scan.total_frames == 1 else f"All {scan.total_frames:,} frames are"
        return replace(scan, outcome="skip", reason=f"{subject} blank: one flat colour, with no scan.")
    if not scan.frames:
        return scan
    pictures = [frame.pixels for frame in scan.frames]
    height, width = pictures[0].shape[:2]
    colour = any(map(has_colour, pictures))
    return replace(scan, is_mask=all(map(is_mask, pictures)), width=width, height=height, has_colour=colour)


def read_frames(source: Source, indices: Iterable[int]) -> list[Frame]:
    """Read the frames at `indices`, in that order and exactly as `read` gives them, in one pass."""
    wanted = tuple(indices)
    scan = _read(source, FrameSampling(only=wanted))
    if scan.outcome != "image":
        raise MilcoreError(f"{source.name}: {scan.reason}")
    frames = {frame.index: frame for frame in scan.frames}
    return [frames[index] for index in wanted]


def read_frame(source: Source, index: int) -> Frame:
    return read_frames(source, [index])[0]


def play(source: Source, start: int = 0) -> Generator[Frame, None, None]:
    """Decode every frame from `start` on, as it is asked for. The file is open until this is closed."""
    try:
        match identify(source):
            case "video":
                yield from play_video(source, start)
            case "dicom":
                from milcore.imaging.dicom.reader import play_dicom

                yield from play_dicom(source, start)
            case _:
                yield from play_picture(source, start)
    except Exception as error:
        raise MilcoreError(f"{source.name}: {failure_reason(error)}") from None


def read_from_header(source: Source, fact: Literal["patient_id", "side"]) -> str | None:
    """Read one fact of a DICOM file without its pixels. None if it has none, or cannot be read."""
    with suppress(Exception):
        if identify(source) == "dicom":
            from milcore.imaging.dicom import facts

            with source.open() as file:
                header, _ = facts.read_header(file)
            return facts.side(header) if fact == "side" else facts.text(header, "PatientID")
    return None


def _read(source: Source, sampling: FrameSampling) -> Scan:
    try:
        return _decode(source, sampling)
    except Exception as error:  # Decoders raise anything at all, and one bad file must not lose a bag.
        return Scan.failed(source.name, failure_reason(error))


def failure_reason(error: Exception) -> str:
    match error:
        case MilcoreError():
            return str(error)
        case FileNotFoundError():
            return "The file does not exist. Check its name and folder."
        case PermissionError():
            return "The file cannot be opened. Check that you are allowed to read it."
        case MemoryError():
            return "There is not enough memory to read this file. Close other programs, or export it smaller."
    return "The file is damaged or cut short. Export or copy it again."


def _decode(source: Source, sampling: FrameSampling) -> Scan:
    if is_clutter(source.name):
        return Scan.skipped(source.name, "A system file, not a scan.")
    if source.is_special:
        raise MilcoreError("This is not a file. Name the images themselves.")
    limits.check_file_size(source.size())
    match identify(source):
        case "unread" if unread := unread_format(source):
            return Scan(source.name, "error", unread.reason, unread_format=unread.name)
        case "picture":
            return read_picture(source, sampling)
        case "video":
            return read_video(source, sampling)
        case "dicom":
            # pydicom is slow to import, and many cohorts never need it.
            from milcore.imaging.dicom.reader import read_dicom

            return read_dicom(source, sampling)
    if PurePosixPath(source.name).suffix.lower() in IMAGE_SUFFIXES:
        problem = "is not what its name says" if source.size() else "is empty"
        raise MilcoreError(f"The file {problem}. Export or copy it again, as {READABLE}.")
    return Scan.skipped(source.name, f"Not an image that milcore reads ({READABLE}).")


def expand(sources: Iterable[Source], *, max_files: int = limits.MAX_FILES) -> Iterator[Source | Scan]:
    """Yield every file among and inside the sources. One that is not to be read comes as a scan saying why.

    A zip is unpacked in memory, one member at a time. Give one export's files together: a photograph of
    an eye is a localiser only if B-scans came with it.
    """
    sources = list(sources)

    @cache
    def has_b_scans() -> bool:
        files = (found for found in _walk(sources, max_files) if isinstance(found, Source))
        return "b-scan" in map(eye_role, files)

    for found in _walk(sources, max_files):
        if isinstance(found, Source) and eye_role(found) == "photograph" and has_b_scans():
            yield Scan.skipped(found.name, LOCALISER)
        else:
            yield found


def _walk(sources: list[Source], max_files: int) -> Iterator[Source | Scan]:
    budget = limits.Budget(max_files)
    # Everything is listed before anything is read, so that too large an upload is refused at once, and whole.
    listed: list[Source | Scan] = []
    for source in sources:
        is_folder = source.path is not None and os.path.isdir(source.path)  # noqa: PTH112 (never raises)
        try:
            for found in _list_folder(source, ancestors=()) if is_folder else [source]:
                budget.spend(files=1)
                listed.append(found)
        except MilcoreError as error:
            yield Scan.failed(source.name, str(error))
            return
    for found in listed:
        yield from _open(found, budget, depth=0) if isinstance(found, Source) else [found]


def _list_folder(folder: Source, *, ancestors: tuple[Path, ...]) -> Iterator[Source | Scan]:
    assert folder.path is not None
    real = folder.path.resolve()
    if real in ancestors:
        yield Scan.skipped(folder.name, "A link back to a folder above it.")
        return
    try:
        entries = sorted(os.scandir(folder.path), key=lambda entry: (natural_key(entry.name), entry.name))
    except OSError:
        yield Scan.failed(folder.name, "The folder cannot be opened. Check that you are allowed to read it.")
        return
    if not entries and not ancestors:
        yield Scan.skipped(folder.name, "The folder is empty.")
    for entry in entries:
        child = Source.from_path(entry.path, name=f"{folder.name}/{entry.name}")
        if os.path.isdir(entry):  # noqa: PTH112
            yield from _list_folder(child, ancestors=(*ancestors, real))
        else:
            yield child


def _open(source: Source, budget: limits.Budget, *, depth: int) -> Iterator[Source | Scan]:
    if is_clutter(source.name) or not archives.is_archive(source):
        yield source
        return
    try:
        limits.check_zip_depth(depth + 1)
        with archives.open_archive(source, budget) as archive:
            members = archives.members(archive)
            if not members:
                yield Scan.skipped(source.name, "The zip is empty.")
            for path, member in members:
                name = f"{source.name}!{path}"
                try:
                    inner = Source.from_bytes(name, archives.read_member(archive, member))
                except MilcoreError as error:
                    yield Scan.failed(name, str(error))
                else:
                    yield from _open(inner, budget, depth=depth + 1)
    except MilcoreError as error:
        yield Scan.failed(source.name, str(error))
