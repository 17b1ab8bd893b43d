"""The one way in: training, the command line and the app all read files through these functions."""

import warnings
from collections.abc import Generator, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import PurePosixPath

from milcore.errors import MilcoreError
from milcore.imaging import limits
from milcore.imaging.blank import is_mask
from milcore.imaging.containers import expand
from milcore.imaging.formats import IMAGE_SUFFIXES, identify, unread_format
from milcore.imaging.names import is_clutter
from milcore.imaging.pictures import play_picture, read_picture
from milcore.imaging.sampling import DEFAULT_MAX_FRAMES, FrameSampling
from milcore.imaging.scan import Frame, Scan
from milcore.imaging.sides import Side
from milcore.imaging.source import Source
from milcore.imaging.video import play_video, read_video

# A decoder's warnings and errors may quote the header, and so the patient: neither is passed on.
warnings.filterwarnings("ignore", module=r"pydicom|PIL|milcore\.imaging")

READABLE = "DICOM, PNG, JPEG, TIFF, BMP, MP4 or AVI"


def read(source: Source, *, max_frames: int = DEFAULT_MAX_FRAMES, skip_blank: bool = False) -> Scan:
    """Read up to `max_frames` evenly spaced frames. A bad file never raises: its scan says what is wrong.

    With `skip_blank`, the nearest frame that shows something stands in for a blank one, and a file that has
    none is skipped.
    """
    scan = _read(source, FrameSampling(max_frames, skip_blank=skip_blank))
    if scan.outcome == "image" and not scan.frames:
        subject = "The image is" if scan.total_frames == 1 else f"All {scan.total_frames:,} frames are"
        return replace(scan, outcome="skip", reason=f"{subject} blank: one flat colour, with no scan.")
    if scan.frames and all(is_mask(frame.pixels) for frame in scan.frames):
        return replace(scan, is_mask=True)
    return scan


def read_all(
    sources: Iterable[Source],
    *,
    max_frames: int = DEFAULT_MAX_FRAMES,
    max_files: int = limits.MAX_CASE_FILES,
    skip_blank: bool = False,
) -> Iterator[Scan]:
    """Read one case's files, folders and zips: one scan for each file found."""
    for found in expand(sources, max_files=max_files):
        yield found if isinstance(found, Scan) else read(found, max_frames=max_frames, skip_blank=skip_blank)


def read_frames(source: Source, indices: Iterable[int]) -> list[Frame]:
    """The frames at `indices`, in that order and exactly as `read` gives them, in one pass."""
    wanted = tuple(indices)
    scan = _read(source, FrameSampling(only=wanted))
    if scan.outcome != "image":
        raise MilcoreError(f"{source.name}: {scan.reason}")
    frames = {frame.index: frame for frame in scan.frames}
    return [frames[index] for index in wanted]


def read_frame(source: Source, index: int) -> Frame:
    return read_frames(source, [index])[0]


def play(source: Source, start: int = 0) -> Generator[Frame, None, None]:
    """Every frame from `start` on, each decoded when asked for. The file is open until this is closed."""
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
        raise MilcoreError(f"{source.name}: {_reason(error)}") from None


def patient_id(source: Source) -> str | None:
    """A DICOM file's patient id, from the header alone. None if it has none, or cannot be read."""
    with suppress(Exception):
        if identify(source) == "dicom":
            from milcore.imaging.dicom.reader import read_patient_id

            return read_patient_id(source)
    return None


def side(source: Source) -> Side | None:
    """A DICOM file's laterality, from the header alone. None if it has none, or cannot be read."""
    with suppress(Exception):
        if identify(source) == "dicom":
            from milcore.imaging.dicom.reader import read_side

            return read_side(source)
    return None


def _read(source: Source, sampling: FrameSampling) -> Scan:
    try:
        return _decode(source, sampling)
    except Exception as error:  # Decoders raise anything at all, and one bad file must not lose a bag.
        return Scan.failed(source.name, _reason(error))


def _reason(error: Exception) -> str:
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
    if source.path and not source.path.is_file() and source.path.exists():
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
