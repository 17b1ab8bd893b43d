import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw

from milcore.imaging import Preprocessing, Source, read
from milcore.imaging.bags import given_files, read_bag
from milcore.imaging.blank import is_blank, is_mask
from tests.cohort.files import speckle
from tests.imaging.builders import encoded

COLOURS = st.sampled_from(["white", "lime", "red", "maroon", "grey"])


def painted(colours, radius=30):
    mask = Image.new("RGB", (400, 300))
    for place, colour in enumerate(colours):
        ImageDraw.Draw(mask).circle((80 + 120 * place, 100 + 40 * place), radius, colour)
    return mask


@given(st.lists(COLOURS, min_size=1, max_size=3), st.integers(25, 90), st.floats(0.6, 1.5), st.booleans())
def test_a_mask_is_known_though_resized_and_compressed(colours, radius, zoom, lossy):
    mask = painted(colours, radius).resize((round(400 * zoom), round(300 * zoom)))
    assert is_mask(np.asarray(Image.open(io.BytesIO(encoded(mask, "JPEG" if lossy else "PNG")))))


@pytest.mark.parametrize(
    "tissue",
    [speckle(1, 80), speckle(1, 80) // 5, speckle(1, 80) // 17 * 17, np.add.outer(range(80), range(80))],
    ids=["speckle", "dark", "16 greys", "smooth"],
)
def test_a_small_scan_under_a_flat_banner_is_no_mask(tissue):
    screen = np.zeros((300, 400), np.uint8)
    screen[:40], screen[120:200, 160:240] = 200, tissue
    assert not is_mask(screen)


def test_a_mask_among_a_new_cases_files_is_named():
    files = {"scan.png": Image.fromarray(speckle(1)), "outline.png": painted(["white"])}
    sources = [Source.from_bytes(name, encoded(picture)) for name, picture in files.items()]
    [warning] = read_bag(given_files(sources), Preprocessing()).warnings
    assert (warning.kind, warning.instances, warning.is_note) == ("mask", (1,), False)


@pytest.mark.slow
@pytest.mark.parametrize("folder", ["breast-outlines/masks", "ovarian-tumours/masks"])
def test_a_published_mask_is_a_mask_or_blank(shared, folder):
    scans = [read(Source.from_path(path)) for path in sorted((shared / "data" / folder).iterdir())[::20]]
    assert len(scans) > 40
    assert all(scan.is_mask != is_blank(scan.frames[0].pixels) for scan in scans)


@pytest.mark.slow
@pytest.mark.parametrize("folder", ["breast-ultrasound", "ovarian-tumours/images", "biliary-atresia"])
def test_a_published_scan_is_no_mask(shared, folder):
    paths = sorted((shared / "data" / folder).rglob("*.jpg"))[::20]
    assert len(paths) > 40
    assert not any(read(Source.from_path(path)).is_mask for path in paths)
