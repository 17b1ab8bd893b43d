"""Sound videos whose headers miscount, damaged ones, and playback."""

import tracemalloc
from fractions import Fraction
from functools import cache
from itertools import islice

import numpy as np
import pytest
from PIL import Image
from pydicom import uid

from milcore.errors import MilcoreError
from milcore.imaging import Source, play, read, read_frames
from milcore.imaging import video as reader
from tests.imaging.builders import compressed, dicom, encoded, flat, number_of, numbered, video

FRAMES = [numbered(number) for number in range(100)]
GAPS = [number + number // 4 for number in range(100)]
KINDS = {
    "MP4": {},
    "index first": {"movflags": "faststart"},
    "trimmed": {"format": "mov", "movflags": "faststart", "stamps": range(-20, 80)},
    "fragmented": {"movflags": "frag_keyframe+empty_moov"},
    "fragments after a first part": {"movflags": "frag_keyframe"},
    "varying rate": {"stamps": GAPS},
    "dropped frames": {"format": "avi", "codec": "mjpeg", "stamps": GAPS},
    "H.264 in AVI": {"format": "avi"},
    "WMV": {"format": "asf", "codec": "wmv2", "packet_size": "200"},
    "Matroska": {"format": "matroska"},
    "MPEG-2": {"format": "mpeg", "codec": "mpeg2video"},
    "transport stream": {"format": "mpegts"},
}


@cache
def made(kind):
    return Source.from_bytes("clip", video(FRAMES, **KINDS[kind]))


@pytest.mark.parametrize("kind", KINDS)
def test_a_sound_video_is_counted_sampled_and_played_by_what_it_shows(kind):
    shown = list(range(20 if kind == "trimmed" else 0, 100))
    scan = read(made(kind), max_frames=2, skip_blank=True)
    assert (scan.total_frames, scan.is_clip) == (len(shown), True)
    assert [number_of(frame) for frame in scan.frames] == [shown[0], 99]
    whole = list(play(made(kind)))
    assert [(frame.index, number_of(frame)) for frame in whole] == list(enumerate(shown))
    for start in (3, 49, 50, 51, len(shown) - 1):
        run = list(islice(play(made(kind), start), 3))
        assert [frame.index for frame in run] == list(range(len(shown)))[start : start + 3]
        assert all(np.array_equal(frame.pixels, whole[frame.index].pixels) for frame in run)
    assert [number_of(frame) for frame in read_frames(made(kind), [70, 2])] == [shown[70], shown[2]]
    with pytest.raises(MilcoreError, match=f"clip: There is no frame 101: the file has {len(shown)}"):
        next(play(made(kind), 100))


def test_a_clip_trimmed_at_its_end():
    data = bytearray(made("index first").data)
    duration = data.index(b"elst") + 12
    data[duration : duration + 4] = (int.from_bytes(data[duration : duration + 4]) * 3 // 5).to_bytes(4)
    scan = read(Source.from_bytes("clip", data))
    assert (scan.total_frames, number_of(scan.frames[-1])) == (60, 59)


def test_older_studies_keep_the_frames_within_a_count_that_is_too_low():
    source = compressed([made("MP4").data], 48, 64, syntax=uid.MPEG4HP41, NumberOfFrames=25)
    scan = read(source, max_frames=3)
    assert (scan.total_frames, [number_of(frame) for frame in scan.frames]) == (100, [0, 12, 24])


# An MPEG stream states no length, so a cut one is a shorter clip.
@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind not in ("MPEG-2", "transport stream")])
def test_a_broken_transfer_is_an_error(kind):
    data = made(kind).data
    for kept in (len(data) * share // 100 for share in (31, 52, 73)):
        assert "cut short" in read(Source.from_bytes("clip", data[:kept])).reason
        assert "cut short" in read(Source.from_bytes("clip", data[:kept].ljust(len(data), b"\0"))).reason


@pytest.mark.parametrize("kind", ["MP4", "trimmed", "dropped frames"])
def test_a_hole_is_not_taken_for_dropped_frames(kind):
    data = bytearray(made(kind).data)
    start, length = len(data) * 6 // 10, len(data) // 8
    data[start : start + length] = bytes(length)
    assert read(Source.from_bytes("clip", data)).outcome == "error"


def test_a_late_run_is_reached_by_seeking(monkeypatch):
    monkeypatch.setattr(reader, "check_index", lambda *_: pytest.fail("played from the start"))
    for kind, number in [("MP4", 75), ("trimmed", 95), ("fragmented", 75), ("WMV", 75)]:
        assert number_of(next(play(made(kind), 75))) == number


@pytest.mark.parametrize("stated", [1, 60, 101, 150])
def test_a_video_in_dicom_is_counted_whatever_the_header_says(stated):
    source = compressed(
        [made("MP4").data], 48, 64, syntax=uid.MPEG4HP41, NumberOfFrames=stated, Laterality="L"
    )
    scan = read(source, skip_blank=True)
    assert (scan.total_frames, number_of(scan.frames[-1]), scan.frame_rate, scan.side) == (
        100,
        99,
        25,
        "left",
    )
    assert number_of(next(play(source, 77))) == 77


def test_a_cut_video_in_a_whole_dicom_file_is_an_error():
    data = made("index first").data
    source = compressed([data[: len(data) * 3 // 4]], 48, 64, syntax=uid.MPEG4HP41, NumberOfFrames=100)
    assert "cut short" in read(source).reason


@pytest.mark.parametrize(("turn", "shape", "aspect"), [(0, (48, 64), 0.5), (90, (64, 48), 2)])
def test_wide_pixels_turn_with_the_picture(turn, shape, aspect):
    [frame] = read(Source.from_bytes("clip", video(FRAMES[:1], aspect=Fraction(2), turn=turn))).frames
    assert (frame.pixels.shape[:2], frame.aspect) == (shape, aspect)


@pytest.mark.slow
def test_a_long_cine_plays_in_the_memory_of_a_few_frames(tmp_path):
    path = tmp_path / "cine.dcm"
    path.write_bytes(dicom([numbered(number % 256, (96, 128)) for number in range(3000)]).data)
    next(play(Source.from_path(path)))
    tracemalloc.start()
    numbers = [number_of(frame) for frame in play(Source.from_path(path), 2700)]
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert numbers == [number % 256 for number in range(2700, 3000)]
    assert peak < 100 * 96 * 128


@pytest.mark.parametrize(("format", "is_clip", "rate"), [("GIF", True, 20), ("TIFF", False, None)])
def test_an_animation_is_a_clip_and_pages_are_not(format, is_clip, rate):
    rest = [Image.fromarray(frame) for frame in FRAMES[1:4]]
    source = Source.from_bytes(
        "file", encoded(FRAMES[0], format, save_all=True, append_images=rest, duration=50)
    )
    scan = read(source)
    assert (scan.is_clip, scan.frame_rate) == (is_clip, rate)
    assert [number_of(frame) for frame in play(source, 2)] == [2, 3]


def test_a_videos_black_ends_are_passed_over():
    black = [flat(0, (48, 64))]
    source = Source.from_bytes("clip", video(black * 5 + FRAMES[5:20] + black))
    assert [frame.index for frame in read(source, max_frames=3).frames] == [0, 10, 20]
    scan = read(source, max_frames=3, skip_blank=True)
    assert [(frame.index, number_of(frame)) for frame in scan.frames] == [(5, 5), (10, 10), (19, 19)]
    assert scan.blank_frames == 6
