import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from milcore.imaging import Source, read
from milcore.imaging.blank import is_blank
from tests.imaging.builders import dicom, encoded, flat, speckle, ultrasound_region


@pytest.mark.parametrize("colour", [(0, 0, 0), (16, 16, 16), (255, 255, 255), (0, 0, 250)])
def test_any_flat_colour_is_blank_in_spite_of_ripples_and_a_cursor(colour):
    pixels = (colour + np.random.default_rng(0).integers(-3, 4, (480, 640, 3))).clip(0, 255).astype(np.uint8)
    pixels[100:110, 100:110] = 128
    assert is_blank(pixels)


def test_a_small_dim_scan_on_black_is_not_blank():
    pixels = flat(0, (480, 640))
    pixels[200:240, 300:340] = speckle(40, 40) // 8
    assert not is_blank(pixels)


def test_writing_round_an_empty_region_is_no_scan():
    pixels = flat(0, (60, 80))
    pixels[:10] = speckle(10, 80)
    source = dicom([pixels], SequenceOfUltrasoundRegions=[ultrasound_region((0, 12, 79, 59))])
    assert read(source).blank_frames == 1


def test_a_blank_file_is_skipped_only_on_request():
    source = Source.from_bytes("black.png", encoded(flat(0)))
    assert read(source).outcome == "image"
    scan = read(source, skip_blank=True)
    assert (scan.outcome, scan.blank_frames, "blank" in scan.reason) == ("skip", 1, True)


@given(st.lists(st.booleans(), min_size=1, max_size=40), st.integers(1, 9))
def test_the_nearest_frames_that_show_something_stand_in(blank, max_frames):
    frames = [flat(0, (8, 8)) if empty else speckle(8, 8, seed) for seed, empty in enumerate(blank)]
    evenly = [frame.index for frame in read(dicom(frames), max_frames=max_frames).frames]
    scan = read(dicom(frames), max_frames=max_frames, skip_blank=True)
    taken, sound = [frame.index for frame in scan.frames], {i for i, empty in enumerate(blank) if not empty}

    assert taken == sorted(set(taken)) and len(taken) == min(max_frames, len(sound))
    assert sound & set(evenly) <= set(taken) <= sound
    assert all(np.array_equal(frame.pixels, frames[frame.index]) for frame in scan.frames)
    assert len(set(evenly) - sound) <= scan.blank_frames <= sum(blank)
    for index in evenly:
        nearest = min((abs(other - index) for other in sound), default=0)
        assert min((abs(other - index) for other in taken), default=0) == nearest
