"""Video files, decoded from disk or memory. A frame's index is its place among the frames that decode."""

import io
import os
import struct
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import BinaryIO, Literal

import cv2

from milcore.errors import MilcoreError
from milcore.imaging import limits
from milcore.imaging.scan import (
    Frame,
    FrameSampling,
    Scan,
    Source,
    check_index,
    plausible_aspect,
    plausible_rate,
)

# A bad clip is reported once, in words, not also by FFmpeg on the terminal.
os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_ERROR)

UNREADABLE = "The clip is damaged, cut short or in an unknown format. Export it again as MP4 (H.264) or AVI."
MAX_SHORTFALL = 3  # frames; a clip that has lost no more than these at its end is still used
WORTH_SEEKING = 48  # frames; nearer the start, playing through is as quick

# "counted" is a cut file whose header still gives the frame count of the whole, so that the loss is known.
Damage = Literal["counted", "uncounted"]

ASF_HEADER, ASF_DATA = b"\x30\x26\xb2\x75", b"\x36\x26\xb2\x75"
MATROSKA = b"\x1a\x45\xdf\xa3"
# A download that reserved its space and then broke off ends in zeros. Compressed frames never do.
ZEROS = bytes(256)


def read_video(source: Source, sampling: FrameSampling, *, stated: int | None = None) -> Scan:
    """Read a clip. `stated` is the frame count in the header of a DICOM file that wraps it."""
    with _capture(source) as capture:
        own_count = int(capture.get(cv2.CAP_PROP_FRAME_COUNT))
        rate, size = plausible_rate(capture.get(cv2.CAP_PROP_FPS)), _size(capture)
    stated = own_count if stated is None else stated
    # The stated count is usually right, and then the pass that counts also gathers the sample.
    if sampling.only is not None:
        likely = sorted(set(sampling.only))
    else:
        likely = sampling.indices(stated) if 0 < stated <= limits.MAX_FRAMES else []
    limits.check_frame_size(*size, frames=len(likely))
    gathered, total = _play_through(source, likely, max(stated, own_count), count=sampling.only is None)

    def decode(indices: list[int]) -> Iterator[Frame]:
        return iter(gathered) if indices == likely else _frames_at(source, indices)

    indices = sampling.indices(total, stated=stated)
    limits.check_frame_size(*size, frames=len(indices))
    scan = sampling.take(source.name, indices, total, decode)
    return replace(scan, is_clip=True, frame_rate=rate) if total > 1 else scan


def play_video(source: Source, start: int) -> Generator[Frame, None, None]:
    """Yield the frames from `start` on. A seek is trusted only if it lands on that frame's time stamp."""
    if start >= WORTH_SEEKING and (time := _time_of(source, start)) is not None:
        with _capture(source) as capture:
            capture.set(cv2.CAP_PROP_POS_MSEC, time)
            if capture.grab() and abs(capture.get(cv2.CAP_PROP_POS_MSEC) - time) < 0.5:
                yield from _rest(capture, start)
                return
    with _capture(source) as capture:
        check_index(start, sum(capture.grab() for _ in range(start + 1)))
        yield from _rest(capture, start)


def _rest(capture: cv2.VideoCapture, index: int) -> Iterator[Frame]:
    limits.check_frame_size(*_size(capture))
    yield _retrieve(capture, index)
    while capture.grab():
        index += 1
        yield _retrieve(capture, index)


def _time_of(source: Source, index: int) -> float | None:
    """Find a frame's time in milliseconds, from the packets' stamps alone. None if they do not tell."""
    times: list[float] = []
    with _capture(source, cv2.CAP_PROP_FORMAT, -1) as packets:
        while len(times) <= limits.MAX_FRAMES and packets.grab():
            times.append(packets.get(cv2.CAP_PROP_POS_MSEC))
    # The frames that trimming has hidden lie before time zero.
    shown = sorted(time for time in times if time >= 0)
    return shown[index] if index < len(shown) == len(set(shown)) else None


def _play_through(source: Source, wanted: list[int], stated: int, *, count: bool) -> tuple[list[Frame], int]:
    """Gather the wanted frames, and count those passed: all of the clip's if `count` is set."""
    frames: list[Frame] = []
    total = 0
    with _capture(source) as capture:
        while (count or len(frames) < len(wanted)) and capture.grab():
            if total in wanted:
                frames.append(_retrieve(capture, total))
            total += 1
            limits.check_frame_count(total)
        if not count:
            return frames, total
        missing = stated - total
        # The decoder stops at a broken frame as it does at the end, but goes on if asked again.
        broken = missing > MAX_SHORTFALL and any(capture.grab() for _ in range(min(missing, 1000)))
    with source.open() as stream:
        damage = _find_damage(stream)
    if not total or broken or damage == "uncounted" or (damage == "counted" and missing > MAX_SHORTFALL):
        raise MilcoreError(UNREADABLE)
    return frames, total


def _frames_at(source: Source, indices: list[int]) -> Iterator[Frame]:
    wanted = set(indices)
    with _capture(source) as capture:
        for index in range(indices[-1] + 1):
            if not capture.grab():
                raise MilcoreError(UNREADABLE)
            if index in wanted:
                yield _retrieve(capture, index)


def _retrieve(capture: cv2.VideoCapture, index: int) -> Frame:
    pixels = cv2.cvtColor(capture.retrieve()[1], cv2.COLOR_BGR2RGB)
    width, height = capture.get(cv2.CAP_PROP_SAR_NUM), capture.get(cv2.CAP_PROP_SAR_DEN)
    if capture.get(cv2.CAP_PROP_ORIENTATION_AUTO) and capture.get(cv2.CAP_PROP_ORIENTATION_META) % 180:
        width, height = height, width
    return Frame(pixels, index, aspect=plausible_aspect(height, width))


def _size(capture: cv2.VideoCapture) -> tuple[int, int]:
    return int(capture.get(cv2.CAP_PROP_FRAME_WIDTH)), int(capture.get(cv2.CAP_PROP_FRAME_HEIGHT))


@contextmanager
def _capture(source: Source, *options: int) -> Iterator[cv2.VideoCapture]:
    # A stream, not a path: uploads stay in memory, and any file name works on Windows.
    with source.open() as stream:
        capture = cv2.VideoCapture(stream, cv2.CAP_FFMPEG, list(options))  # type: ignore[call-overload]
        try:
            if not capture.isOpened():
                raise MilcoreError(UNREADABLE)
            yield capture
        finally:
            capture.release()


def _find_damage(stream: BinaryIO) -> Damage | None:
    """Tell whether the file is cut short, which FFmpeg does not. An MPEG stream states no length, and passes.

    The frame count cannot tell: a trimmed clip, or one with dropped frames, states more frames than it shows.
    But a container is a run of parts that each state their length, and those of a cut file do not add up.
    """
    size = stream.seek(0, io.SEEK_END)
    start = _read(stream, 0, 4)
    if start == b"RIFF":
        return None if _avi_is_whole(stream, size) else "counted"
    if start == ASF_HEADER:
        return None if _asf_is_whole(stream, size) else "uncounted"
    if start == MATROSKA:
        return None if _matroska_is_whole(stream, size) else "uncounted"
    boxes = list(_mp4_boxes(stream, size))
    # Cameras append notes of their own, which are no boxes: only those that hold the clip are judged.
    needed = [(kind, end) for kind, end in boxes if kind in (b"moov", b"moof", b"mdat")]
    if not needed:
        return None
    kind, end = needed[-1]
    if end > size or kind == b"moof" or (kind == b"mdat" and _ends_in_zeros(stream, end)):
        return "uncounted" if any(kind == b"moof" for kind, _ in boxes) else "counted"
    return None


def _mp4_boxes(stream: BinaryIO, size: int) -> Iterator[tuple[bytes, int]]:
    """Yield each outer box's type, and where it says that it ends."""
    place = 0
    while place + 8 <= size:
        length, kind = struct.unpack(">I4s", _read(stream, place, 8))
        if length == 1:
            length = int.from_bytes(stream.read(8))
        place = place + length if length >= 8 else size
        yield kind, place


def _avi_is_whole(stream: BinaryIO, size: int) -> bool:
    """Tell whether named chunks follow one another to the end that the file states."""
    place = stated_end = 0
    while place + 8 <= size:
        name, length = struct.unpack("<4sI", _read(stream, place, 8))
        if name == b"RIFF":
            # A recorder that could not go back to its header leaves the length unset.
            stated_end = place + 8 + length if 0 < length < 0xFFFFFFFF else size
        elif place >= stated_end:
            return True
        elif not name.replace(b" ", b"").isalnum():
            return False
        place += 12 if name in (b"RIFF", b"LIST") else 8 + length + length % 2
    return stated_end <= size and place <= size + 1


def _asf_is_whole(stream: BinaryIO, size: int) -> bool:
    header = int.from_bytes(_read(stream, 16, 8), "little")
    if header + 50 > size or _read(stream, header, 4) != ASF_DATA:
        return False
    length, packets = struct.unpack("<Q16xQ", _read(stream, header + 16, 32))
    end = header + length
    # Its packets are of one size, and are filled up with zeros: only the start of the last one tells.
    return end <= size and (not packets or any(_read(stream, end - (length - 50) // packets, 8)))


def _matroska_is_whole(stream: BinaryIO, size: int) -> bool:
    place = 0
    for _ in ("header", "segment"):
        digits = _read(stream, place + 4, 8)
        width = 9 - digits[0].bit_length()
        unknown = (1 << 7 * width) - 1  # as a browser's recorder writes it
        length = int.from_bytes(digits[:width]) & unknown
        place += 4 + width + (0 if length == unknown else length)
    return place <= size and not _ends_in_zeros(stream, place)


def _ends_in_zeros(stream: BinaryIO, end: int) -> bool:
    return _read(stream, max(end - len(ZEROS), 0), len(ZEROS)) == ZEROS


def _read(stream: BinaryIO, place: int, length: int) -> bytes:
    stream.seek(place)
    return stream.read(length)
