"""How much milcore will read. Each limit lies well above real use; past it, a file is refused unread."""

from dataclasses import dataclass

from milcore.errors import MilcoreError

MEGABYTE = 1024**2
GIGABYTE = 1024**3

MAX_FILE_BYTES = 2 * GIGABYTE
MAX_FRAME_PIXELS = 50_000_000
MAX_FRAMES = 20_000
MAX_DECODED_PIXELS = 400_000_000  # over the frames taken from one file
MAX_CASE_FILES = 2_000
MAX_FILES = 100_000  # in a whole cohort
MAX_UNPACKED_BYTES = 20 * GIGABYTE
MAX_ZIP_DEPTH = 2
# Scans shrink some tens of times at best. Small files are spared the test: they may well be blank.
MAX_COMPRESSION = 200
SMALL_BYTES = 100 * MEGABYTE


@dataclass
class Budget:
    """What one upload has used so far, over all its folders and zips."""

    max_files: int = MAX_FILES
    files: int = 0
    unpacked: int = 0

    def spend(self, *, files: int, unpacked: int = 0) -> None:
        if self.files + files > self.max_files:
            raise MilcoreError(
                f"The upload holds more than {self.max_files:,} files, which is the limit. "
                "Give only the files that are needed."
            )
        if self.unpacked + unpacked > MAX_UNPACKED_BYTES:
            raise MilcoreError(
                f"The upload unpacks to {describe_size(self.unpacked + unpacked)}, over the limit of "
                f"{describe_size(MAX_UNPACKED_BYTES)}. Unpack it yourself and choose its folder."
            )
        self.files += files
        self.unpacked += unpacked


def describe_size(size: int) -> str:
    return f"{size / GIGABYTE:,.1f} GB" if size >= GIGABYTE else f"{size / MEGABYTE:,.1f} MB"


def check_file_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise MilcoreError(
            f"The file holds {describe_size(size)}, over the limit of {describe_size(MAX_FILE_BYTES)}. "
            "Export a shorter clip or single frames."
        )


def check_unpacked_size(unpacked: int, *, packed: int) -> None:
    if unpacked > max(SMALL_BYTES, MAX_COMPRESSION * packed):
        raise MilcoreError(
            f"The file unpacks to more than {MAX_COMPRESSION} times its size, which is the limit: "
            "scans do not shrink that far. Check what it holds, and give the scans uncompressed."
        )


def check_zip_depth(depth: int) -> None:
    if depth > MAX_ZIP_DEPTH:
        raise MilcoreError(
            f"Zips are nested over the limit of {MAX_ZIP_DEPTH} deep. Unpack the outer ones first."
        )


def check_frame_size(width: int, height: int, *, frames: int = 1) -> None:
    """Refuse to decode `frames` frames of this size if they would not fit in a laptop's memory."""
    if width * height > MAX_FRAME_PIXELS:
        raise MilcoreError(
            f"The image has {width:,} × {height:,} pixels, over the limit of "
            f"{MAX_FRAME_PIXELS // 10**6} megapixels. Export it at a lower resolution."
        )
    if width * height * frames > MAX_DECODED_PIXELS:
        raise MilcoreError(
            f"{frames:,} frames of {width:,} × {height:,} pixels are over the limit of "
            f"{MAX_DECODED_PIXELS // 10**6} megapixels from one file. Take fewer frames."
        )


def check_frame_count(frames: int) -> None:
    if frames > MAX_FRAMES:
        raise MilcoreError(
            f"The file has {frames:,} frames, over the limit of {MAX_FRAMES:,}. Export a shorter clip."
        )
