"""Files as hospitals hand them over."""

import struct
import zipfile
import zlib

import inflate64
import numpy as np
import pytest

from milcore.imaging import Source, unpack
from tests.imaging.builders import read_all, zipped


def only_scan(shared, name):
    [scan] = read_all([Source.from_path(shared / "reference" / "clinical" / name)])
    return scan


def deflate64_zip(data, *, size=None, checksum=None):
    deflater = inflate64.Deflater()
    packed = deflater.deflate(data) + deflater.flush()
    file = bytearray(zipped({"a.bin": packed}, method=zipfile.ZIP_STORED).data)
    index = file.rindex(b"PK\1\2")
    file[index + 10] = file[8] = 9
    struct.pack_into("<3I", file, index + 16, checksum or zlib.crc32(data), len(packed), size or len(data))
    return Source.from_bytes("scans.zip", file)


def test_a_zip_from_windows_explorer(shared):
    assert [frame.pixels.shape[:2] for frame in only_scan(shared, "deflate64.zip").frames] == [(48, 48)]


def test_deflate64_unpacks_exactly_or_is_called_damaged(tmp_path):
    # The repeat lies further back than plain Deflate can reach.
    data = np.random.default_rng(0).bytes(50_000) * 5 + bytes(2_000_000)
    assert unpack(deflate64_zip(data), tmp_path / "sound") == []
    assert (tmp_path / "sound" / "a.bin").read_bytes() == data
    for wrong in ({"size": 1000}, {"size": len(data) + 1}, {"checksum": 1}):
        [left_out] = unpack(deflate64_zip(data, **wrong), tmp_path / "damaged")
        assert "damaged" in left_out.reason
        assert not list((tmp_path / "damaged").iterdir())


def test_a_philips_volume_is_named(shared):
    reason = only_scan(shared, "philips_cartesian.dcm").reason
    assert "Philips 3D/4D volume" in reason
    assert "2D clips" in reason


@pytest.mark.parametrize("first_packet", [0, 1])
def test_a_camcorder_clip_may_open_on_any_table(shared, first_packet):
    data = (shared / "reference" / "clinical" / "interlaced.mts").read_bytes()
    [scan] = read_all([Source.from_bytes("00001.MTS", data[192 * first_packet :])])
    assert (scan.is_clip, scan.total_frames, scan.frames[0].pixels.shape) == (True, 24, (240, 320, 3))
