import io

import numpy as np
import pytest
from PIL import Image

from milcore.imaging.duplicates import duplicate_groups, signature
from milcore.imaging.fingerprints import thumbnail
from tests.cohort.files import speckle


def scan(seed):
    """The same banner, fan and lesion every time. Only the speckle is the seed's."""
    rows, columns = np.indices((256, 256))
    tissue = speckle(seed, 256) * 0.25 + 120
    tissue[np.hypot(rows - 150, columns - 128) < 40] *= 0.3
    pixels = np.where(abs(columns - 128) < rows * 0.6, tissue, 0).astype(np.uint8)
    pixels[:30] = speckle(0, 256)[:30]
    return pixels


def resaved(pixels, side=256, **options):
    stream = io.BytesIO()
    Image.fromarray(pixels).convert("RGB").resize((side, side)).save(stream, **options)
    return np.asarray(Image.open(stream))


def groups(pictures):
    thumbnails = list(map(thumbnail, pictures))
    return duplicate_groups(list(map(signature, thumbnails)), thumbnails.__getitem__)


@pytest.mark.parametrize(
    "options",
    [{"format": "BMP"}, {"format": "JPEG", "quality": 60}, {"format": "JPEG", "side": 180}],
    ids=["lossless", "lossy", "smaller"],
)
def test_a_resaved_copy_is_found_among_similar_scans(options):
    pictures = [*map(scan, range(1, 9)), resaved(scan(3), **options)]
    assert signature(thumbnail(pictures[0])) @ signature(thumbnail(pictures[1])) > 0.95
    assert groups(pictures) == [[2, 8]]


@pytest.mark.parametrize("axes", [1, 0, (0, 1)])
def test_a_mirrored_copy_is_found_though_resaved(axes):
    copy = resaved(np.flip(scan(3), axes), format="JPEG", side=200)
    assert groups([*map(scan, range(1, 9)), np.flip(scan(9), axes), copy]) == [[2, 9]]


def test_a_copy_with_calipers_is_found():
    marked = scan(1)
    marked[146:155, 90] = marked[150, 86:95] = marked[146:155, 166] = marked[150, 162:171] = 255
    assert groups([scan(1), scan(2), marked]) == [[0, 2]]


def test_in_a_large_cohort_every_likely_pair_is_opened_again_and_no_other():
    layouts = np.random.default_rng(0).normal(size=(3000, 256)).astype(np.float32)
    layouts[-50:] = layouts[:50] + 0.25 * layouts[-50:]  # they agree by 0.97, less than real copies do
    layouts /= np.linalg.norm(layouts, axis=1, keepdims=True)
    opened, picture = [], thumbnail(scan(1))
    found = duplicate_groups(list(layouts), lambda position: opened.append(position) or picture)
    assert found == [[n, 2950 + n] for n in range(50)]
    assert len(opened) == 100


def test_no_pictures_have_no_duplicates():
    assert groups([]) == []
