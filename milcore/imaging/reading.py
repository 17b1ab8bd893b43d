"""The one way in: training, the command line and the app all read files through these functions."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

from milcore.errors import MilcoreError
from milcore.imaging import limits
from milcore.imaging.containers import expand
from milcore.imaging.formats import IMAGE_SUFFIXES, identify
from milcore.imaging.names import is_clutter
from milcore.imaging.pictures import read_picture
from milcore.imaging.sampling import DEFAULT_MAX_FRAMES, Sampling
from milcore.imaging.scan import Frame, Scan
from milcore.imaging.source import Source
from milcore.imaging.video import read_video

# A decoder's warnings and errors may quote the header, and so the patient: neither is passed on.
warnings.filterwarnings("ignore", module=r"pydicom|PIL|milcore\.imaging")

READABLE = "DICOM, PNG, JPEG, TIFF, BMP, MP4 or AVI"


def read(source: Source, *, max_frames: int = DEFAULT_MAX_FRAMES) -> Scan:
    """Read up to `max_frames` evenly spaced frames. A bad file never raises: its scan says what is wrong."""
    return _read(source, Sampling(max_frames))


def read_all(
    sources: Iterable[Source], *, max_frames: int = DEFAULT_MAX_FRAMES, max_files: int = limits.MAX_CASE_FILES
) -> Iterator[Scan]:
    """Read one case's files, folders and zips: one scan for each file found."""
    for found in expand(sources, max_files=max_files):
        yield found if isinstance(found, Scan) else read(found, max_frames=max_frames)


def read_listed(root: Path, paths: Iterable[str], *, max_frames: int = DEFAULT_MAX_FRAMES) -> Iterator[Scan]:
    """The files that a cohort lists for one bag: a scan for each path, in their order."""
    sources = [Source.from_path(root / path, name=path) for path in paths]
    # A photograph is known for an OCT localiser only by the B-scans beside it.
    set_aside = {found.name: found for found in expand(sources) if isinstance(found, Scan)}
    for source in sources:
        yield set_aside.get(source.name) or read(source, max_frames=max_frames)


def read_frame(source: Source, index: int) -> Frame:
    """The frame at `index` in the file, exactly as `read` gives it."""
    scan = _read(source, Sampling(only=index))
    if scan.outcome != "image":
        raise MilcoreError(f"{source.name}: {scan.reason}")
    return scan.frames[0]


def patient_id(source: Source) -> str | None:
    """A DICOM file's patient id, from the header alone. None if it has none, or cannot be read."""
    with suppress(Exception):
        if identify(source) == "dicom":
            from milcore.imaging.dicom.reader import read_patient_id

            return read_patient_id(source)
    return None


def _read(source: Source, sampling: Sampling) -> Scan:
    try:
        return _decode(source, sampling)
    except MilcoreError as error:
        reason = str(error)
    except FileNotFoundError:
        reason = "The file does not exist. Check its name and folder."
    except PermissionError:
        reason = "The file cannot be opened. Check that you are allowed to read it."
    except MemoryError:
        reason = "There is not enough memory to read this file. Close other programs, or export it smaller."
    except Exception:  # Decoders raise anything at all, and one bad file must not lose the rest of a bag.
        reason = "The file is damaged or cut short. Export or copy it again."
    return Scan.failed(source.name, reason)


def _decode(source: Source, sampling: Sampling) -> Scan:
    if is_clutter(source.name):
        return Scan.skipped(source.name, "A system file, not a scan.")
    if source.path and source.path.exists() and not source.path.is_file():
        raise MilcoreError("This is not a file. Name the images themselves.")
    limits.check_file_size(source.size())
    match identify(source):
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
