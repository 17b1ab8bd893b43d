import io
import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pydicom import uid

from milcore.errors import MilcoreError
from milcore.imaging import Source, mixed_patient_warning, read, read_frame
from milcore.imaging.files import read_from_header
from tests.imaging.builders import (
    BIRTH_DATE,
    NAME,
    clip,
    compressed,
    dicom,
    encoded,
    flat,
    header,
    item,
    saved,
    speckle,
)

pytestmark = pytest.mark.filterwarnings("ignore:::pydicom")

# A lossless JPEG of 2 × 2 pixels. Every difference from the first prediction, 128, is coded as zero.
LOSSLESS_JPEG = bytes.fromhex(
    "ffd8 ffc3000b080002000201011100 ffc400140001" + "00" * 15 + "00 ffda0008010100010000 0f ffd9"
)


def shown(source):
    scan = read(source)
    assert scan.outcome == "image", scan.reason
    return scan.frames[0].pixels


def row(values, dtype, **attributes):
    return shown(dicom(np.array([[values]], dtype), **attributes))[0].tolist()


def test_ybr_is_converted_once():
    red = np.full((1, 2, 2, 3), (76, 85, 255), np.uint8)
    assert shown(dicom(red, PhotometricInterpretation="YBR_FULL"))[0, 0].tolist() == pytest.approx(
        [255, 0, 0], abs=1
    )


def test_ybr_jpeg_is_converted_once():
    jpeg = encoded(np.full((16, 16, 3), (200, 40, 90), np.uint8), "JPEG", quality=95)
    colour = {"SamplesPerPixel": 3, "PlanarConfiguration": 0, "PhotometricInterpretation": "YBR_FULL_422"}
    assert shown(compressed([jpeg], 16, 16, **colour))[0, 0].tolist() == pytest.approx([200, 40, 90], abs=3)


@pytest.mark.parametrize("scale", [257, 1], ids=["16-bit entries", "8-bit values in 16-bit entries"])
def test_palette_is_applied(scale):
    tables = {"Red": np.arange(256), "Green": 255 - np.arange(256), "Blue": np.full(256, 7)}
    palette = {"PhotometricInterpretation": "PALETTE COLOR"}
    for colour, table in tables.items():
        palette[f"{colour}PaletteColorLookupTableDescriptor"] = [256, 0, 16]
        palette[f"{colour}PaletteColorLookupTableData"] = (table * scale).astype("<u2").tobytes()
    assert row([0, 200], np.uint8, **palette) == [[0, 255, 7], [200, 55, 7]]


@pytest.mark.parametrize("shape", [None, "INVERSE"])
def test_monochrome1_is_inverted_once(shape):
    assert row([0, 55], np.uint8, PhotometricInterpretation="MONOCHROME1", PresentationLUTShape=shape) == [
        255,
        200,
    ]


def test_rescale_comes_before_the_first_window():
    view = {"RescaleSlope": 2, "RescaleIntercept": -100, "WindowCenter": [128, 0], "WindowWidth": [256, 10]}
    assert row([-500, 50, 100, 900], np.int16, **view) == [0, 0, 100, 255]


def test_sigmoid_window():
    view = {"WindowCenter": 100, "WindowWidth": 40, "VOILUTFunction": "SIGMOID"}
    assert row([90, 110], np.uint16, **view) == [round(255 / (1 + np.e)), round(255 / (1 + 1 / np.e))]


def test_look_up_table():
    table = item(LUTDescriptor=[4, 10, 8])
    table.add_new("LUTData", "US", [5, 50, 150, 250])
    assert row([0, 11, 12, 99], np.uint16, VOILUTSequence=[table]) == [5, 50, 150, 250]


def test_each_frame_of_an_enhanced_file_has_its_own_window():
    groups = [item(FrameVOILUTSequence=[item(WindowCenter=centre, WindowWidth=256)]) for centre in (128, 178)]
    scan = read(dicom(np.full((2, 2, 2), 100, np.uint16), PerFrameFunctionalGroupsSequence=groups))
    assert [frame.pixels[0, 0] for frame in scan.frames] == [100, 50]


def test_without_a_window_deep_values_are_stretched_and_8_bit_values_are_kept():
    assert row([1000, 1200, 1400, 2000], np.uint16) == [0, 51, 102, 255]
    assert row([10, 20], np.uint8) == [10, 20]


@pytest.mark.parametrize("count", [3, 4])
def test_a_short_cine_is_frames_not_channels(count):
    scan = read(dicom([flat(10 * index) for index in range(count)]))
    assert [frame.pixels.tolist() for frame in scan.frames] == [flat(10 * i).tolist() for i in range(count)]


def test_only_the_sampled_frames_of_a_long_cine_are_decoded():
    taken = [0, 400, 799, 1199]
    fragments = [encoded(flat(i // 10), "JPEG") if i in taken else b"not a JPEG" for i in range(1200)]
    source = compressed(fragments, 16, 24)
    scan = read(source, max_frames=4)
    assert scan.total_frames == 1200
    assert [(frame.index, frame.pixels[0, 0]) for frame in scan.frames] == [(i, i // 10) for i in taken]
    assert read_frame(source, 799).pixels[0, 0] == 79
    with pytest.raises(MilcoreError, match=r"scan\.dcm: There is no frame 1201"):
        read_frame(source, 1200)


@pytest.mark.parametrize("jpeg", [True, False])
def test_a_cine_cut_short_anywhere_is_an_error(jpeg):
    frames = [speckle(16, 24, seed) for seed in range(5)]
    data = (compressed([encoded(f, "JPEG") for f in frames], 16, 24) if jpeg else dicom(frames)).data
    cuts = range(132, len(data) - 8, 7)
    assert {read(Source.from_bytes("IM1", data[:cut]), max_frames=1).outcome for cut in cuts} == {"error"}


@pytest.mark.parametrize("syntax", [uid.ImplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian])
def test_uncompressed_syntaxes(syntax):
    assert np.array_equal(shown(dicom([speckle(8, 6)], syntax=syntax)), speckle(8, 6))


def test_a_bare_data_set_without_preamble_or_extension():
    file, dataset = io.BytesIO(), header(8, 6, PixelData=speckle(8, 6).tobytes())
    del dataset.file_meta
    dataset.save_as(file, implicit_vr=True)
    assert np.array_equal(shown(Source.from_bytes("IM1", file.getvalue())), speckle(8, 6))


def test_jpeg_2000():
    frame = encoded(Image.fromarray(speckle(32, 32)), "JPEG2000", no_jp2=True)
    assert np.array_equal(shown(compressed([frame], 32, 32, syntax=uid.JPEG2000Lossless)), speckle(32, 32))


def test_lossless_jpeg_is_still_read_after_a_damaged_frame():
    source = compressed([LOSSLESS_JPEG] * 2, 2, 2, syntax=uid.JPEGLosslessSV1)
    assert [frame.pixels.tolist() for frame in read(source).frames] == [[[128, 128], [128, 128]]] * 2
    assert read(compressed([LOSSLESS_JPEG[:20]], 2, 2, syntax=uid.JPEGLosslessSV1)).outcome == "error"
    assert read(source).outcome == "image"


def test_a_clip_wrapped_in_dicom(tmp_path):
    video = clip(tmp_path / "clip.mp4", "mp4v", 21)
    scan = read(compressed([video], 48, 64, syntax=uid.MPEG4HP41, NumberOfFrames=21), max_frames=3)
    assert [int(frame.pixels[0, 0, 0]) for frame in scan.frames] == pytest.approx([0, 50, 100], abs=5)


def test_an_unknown_compression_is_named():
    scan = read(compressed([b"data"], 4, 4, syntax=uid.HTJ2KLossless))
    assert scan.outcome == "error"
    assert "High-Throughput JPEG 2000" in scan.reason


def test_reports_and_masks_are_skipped():
    report = read(saved(header(None, None, SOPClassUID=uid.ComprehensiveSRStorage)))
    assert (report.outcome, report.reason) == ("skip", "A DICOM file that holds no scan (Comprehensive SR).")
    assert read(dicom([flat(1)], SOPClassUID=uid.SegmentationStorage)).outcome == "skip"


def test_several_patients_raise_a_warning_without_their_ids():
    scans = [
        read(dicom([flat(1)], name=f"{n}.dcm", PatientID=id_)) for n, id_ in enumerate(["X17", "X17", "Y4"])
    ]
    assert mixed_patient_warning(scans[:2]) is None
    warning = mixed_patient_warning(scans)
    assert "2 different patients" in warning
    assert "0.dcm with 2.dcm" in warning
    assert "X17" not in warning + repr(scans)


def test_the_patient_id_keeps_its_zeros_and_needs_only_the_header():
    assert read_from_header(Source.from_bytes("IM1", dicom([flat(1)]).data[:-100]), "patient_id") == "007"
    assert read_from_header(Source.from_bytes("a.png", encoded(flat(1))), "patient_id") is None


@given(st.lists(st.tuples(st.integers(132, 480), st.integers(0, 255)), max_size=4))
def test_a_damaged_header_never_raises_or_gives_away_the_patient(changes):
    data = bytearray(dicom([flat(9)]).data)
    for place, value in changes:
        data[place] = value
    scan = read(Source.from_bytes("scan.dcm", data))
    assert bool(scan.frames) == (scan.outcome == "image") == (not scan.reason)
    assert NAME[:4] not in repr(scan)
    assert BIRTH_DATE not in repr(scan)


@pytest.mark.slow
def test_pydicom_is_loaded_late_survives_a_folder_named_dl_and_prints_no_header_value(tmp_path):
    (tmp_path / "dl").mkdir()
    odd = compressed([LOSSLESS_JPEG], 2, 2, syntax=uid.JPEGLosslessSV1, SOPClassUID=NAME)
    (tmp_path / "IM1").write_bytes(odd.data)
    script = (
        "import logging, sys; logging.basicConfig(); from milcore.imaging import Source, read;"
        "assert not {'pydicom', 'torch'} & set(sys.modules);"
        "assert read(Source.from_path('IM1')).outcome == 'image'; import dl"
    )
    environment = {**os.environ, "PYTHONPATH": str(tmp_path)}
    run = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, capture_output=True)
    assert (run.returncode, run.stderr) == (0, b"")
