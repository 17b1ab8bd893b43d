import math

import pytest
from pydicom import uid

from milcore.imaging import Box, angle_from_name, read
from tests.imaging.builders import dicom, flat, header, item, oct_scan, read_all, saved
from tests.imaging.builders import ultrasound_region as region

TISSUE = (20, 10, 139, 59)
BOX = Box(20, 10, 140, 60)
SPECTRUM = region((0, 60, 199, 99), spatial_format=3, data_type=3, units=4)
ECG = region((0, 80, 199, 99), spatial_format=4, data_type=10, units=4)


def star(angles):
    directions = [(math.sin(math.radians(angle)), math.cos(math.radians(angle))) for angle in angles]
    return [
        (300 + 200 * up, 400 - 200 * right, 300 - 200 * up, 400 + 200 * right) for up, right in directions
    ]


@pytest.mark.parametrize(
    ("regions", "box", "spacing"),
    [
        pytest.param([region(TISSUE)], BOX, (0.2, 0.2), id="plain"),
        pytest.param([SPECTRUM, ECG, region(TISSUE)], BOX, (0.2, 0.2), id="spectrum and ECG first"),
        pytest.param([SPECTRUM], None, None, id="spectrum only"),
        pytest.param([item(), region((0, 0, 0, 0)), region((90, 50, 10, 5))], None, None, id="empty"),
        pytest.param([region((20, 10, 200, 100))], Box(20, 10, 200, 100), (0.2, 0.2), id="one pixel over"),
        pytest.param([region((40, 20, 379, 189))], None, None, id="image was shrunk"),
        pytest.param([region(TISSUE, units=0)], BOX, None, id="no units"),
        pytest.param([region(TISSUE, centimetres=0.0)], BOX, None, id="no scale"),
        pytest.param(
            [region((0, 10, 99, 89)), region((100, 10, 199, 89), centimetres=0.01)],
            Box(0, 10, 200, 90),
            None,
            id="two views at different zooms",
        ),
    ],
)
def test_ultrasound_regions(regions, box, spacing):
    frame = read(dicom([flat(9, (100, 200))], SequenceOfUltrasoundRegions=regions)).frames[0]
    assert (frame.region, frame.spacing_mm) == (box, spacing)


@pytest.mark.parametrize(
    ("modality", "kind", "spacing"),
    [
        ("MR", uid.MRImageStorage, (0.5, 0.25)),
        ("MR", uid.SecondaryCaptureImageStorage, None),
        ("DX", uid.DigitalXRayImageStorageForPresentation, None),
    ],
)
def test_pixel_spacing_is_trusted_only_where_it_is_measured_in_the_patient(modality, kind, spacing):
    source = dicom([flat(9)], Modality=modality, SOPClassUID=kind, PixelSpacing=[0.5, 0.25])
    assert read(source).frames[0].spacing_mm == spacing


def test_a_radial_scan_keeps_every_frame_with_its_meridian():
    frames = read(oct_scan(star([180, 15, 90, 315, 112.5])), max_frames=2).frames
    assert [frame.angle for frame in frames] == [0, 15, 90, 135, 112.5]
    assert {(frame.region, frame.spacing_mm) for frame in frames} == {(frames[0].whole, (0.004, 0.012))}


def test_a_raster_scan_is_sampled_and_has_no_angles():
    frames = read(oct_scan([(20.0 * n, 0, 20.0 * n, 400) for n in range(9)]), max_frames=3).frames
    assert [(frame.index, frame.angle) for frame in frames] == [(0, None), (4, None), (8, None)]


def test_only_the_b_scans_of_an_oct_export_join_the_bag():
    kind = {"SOPClassUID": uid.OphthalmicPhotography8BitImageStorage, "Modality": "OP"}
    photograph = dicom([flat(9)], name="1.dcm", **kind)
    raw = saved(header(None, None, SOPClassUID=uid.RawDataStorage), "2.dcm")
    export = read_all([photograph, raw, oct_scan(star([0, 90]))])
    assert [scan.outcome for scan in export] == ["skip", "skip", "image"]
    assert [scan.outcome for scan in read_all([photograph])] == ["image"]
    assert read(dicom([flat(9)], ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"], **kind)).outcome == "skip"


@pytest.mark.parametrize(
    ("name", "angle"),
    [
        ("P12_OD_030deg.png", 30),
        ("eye 22.5°.png", 22.5),
        ("Angle-210.TIF", 30),
        ("7_deg150.png", 150),
        ("P12_angle_0_v2.png", 0),
        ("IM_030.png", None),
        ("triangle_30.png", None),
        ("1030deg.png", None),
        ("0deg-180deg.png", None),
        ("30deg/scan.png", None),
    ],
)
def test_angle_from_name(name, angle):
    assert angle_from_name(name) == angle
