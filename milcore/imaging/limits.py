"""How much milcore will read. Each limit lies well above real use; past it, a file is refused unread."""

from milcore.errors import MilcoreError

MEGABYTE = 1024**2
GIGABYTE = 1024**3

MAX_FILE_BYTES = 2 * GIGABYTE
MAX_FRAME_PIXELS = 50_000_000
MAX_FRAMES = 20_000
MAX_DECODED_PIXELS = 400_000_000  # over the frames taken from one file
MAX_FILES = 50_000
MAX_UNPACKED_BYTES = 20 * GIGABYTE


def describe_size(size: int) -> str:
    return f"{size / GIGABYTE:,.1f} GB" if size >= GIGABYTE else f"{size / MEGABYTE:,.1f} MB"


def check_file_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise MilcoreError(
            f"The file holds {describe_size(size)}, over the limit of {describe_size(MAX_FILE_BYTES)}. "
            "Export a shorter clip or single frames."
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
