"""Each oversized input is read in a process that has too little memory to take it in."""

import json
import struct
import subprocess
import sys
import zipfile
import zlib

import pytest
from pydicom import uid

from milcore.imaging import Source, limits
from tests.imaging.builders import dicom, encoded, flat, header, read_all, saved, zipped

PNG = encoded(flat(9))
READ_UNDER_A_CAP = """
import json, pathlib, resource, sys
import milcore.imaging.dicom.reader
from milcore.imaging import Source
from tests.imaging.builders import read_all

used = int(pathlib.Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 200 * 1024**2,) * 2)
paths = pathlib.Path(sys.argv[1]).iterdir()
print(json.dumps({p.name: [s.reason for s in read_all([Source.from_path(p)], max_frames=20)] for p in paths}))
"""


def png_that_claims(width, height):
    chunk = b"IHDR" + struct.pack(">II", width, height) + PNG[24:29]
    return PNG[:12] + chunk + struct.pack(">I", zlib.crc32(chunk)) + PNG[33:]


def deflated_zeros(megabytes):
    packer = zlib.compressobj(wbits=-15)
    block = packer.compress(bytes(limits.MEGABYTE)) + packer.flush(zlib.Z_FULL_FLUSH)
    return block * megabytes + packer.flush()


def zip_that_claims(size, packed):
    data = bytearray(zipped({"a.dcm": packed}, method=zipfile.ZIP_STORED).data)
    index = data.rindex(b"PK\1\2")
    data[index + 10] = data[8] = zipfile.ZIP_DEFLATED
    data[index + 24 : index + 28] = struct.pack("<I", size)
    return data


@pytest.fixture(scope="module")
def reasons(tmp_path_factory):
    if sys.platform != "linux":
        pytest.skip("the memory cap needs Linux")
    folder = tmp_path_factory.mktemp("oversized")
    gigabyte = deflated_zeros(1024)
    deflated = dicom([flat(0)], syntax=uid.DeflatedExplicitVRLittleEndian).data
    files = {
        "sound.png": PNG,
        "large.png": png_that_claims(9_000, 9_000),
        "huge.png": png_that_claims(60_000, 60_000),
        "wide.dcm": saved(header(60_000, 60_000, PixelData=b"00")).data,
        "long.dcm": saved(header(16, 16, NumberOfFrames=2_000_000_000, PixelData=b"00")).data,
        "heavy.dcm": saved(header(7_000, 7_000, NumberOfFrames=20, PixelData=b"00")).data,
        "deflated.dcm": deflated[: 144 + int.from_bytes(deflated[140:144], "little")] + gigabyte,
        "swollen.zip": zip_that_claims(limits.GIGABYTE, gigabyte),
        "understated.zip": zip_that_claims(1000, gigabyte),
        "bzip2.zip": zipped({"a.png": PNG}, method=zipfile.ZIP_BZIP2).data,
        "crowded.zip": zipped(dict.fromkeys(map(str, range(2_001)), b"")).data,
        "nested.zip": zipped({"2.zip": zipped({"3.zip": zipped({"a.png": PNG}).data}).data}).data,
    }
    for name, data in files.items():
        (folder / name).write_bytes(data)
    with (folder / "sparse.dcm").open("wb") as file:
        file.truncate(limits.MAX_FILE_BYTES + 1)
    return json.loads(subprocess.check_output([sys.executable, "-c", READ_UNDER_A_CAP, folder]))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("large.png", "limit of 50 megapixels"),
        ("huge.png", "limit of 50 megapixels"),
        ("wide.dcm", "limit of 50 megapixels"),
        ("long.dcm", "limit of 20,000"),
        ("heavy.dcm", "limit of 400 megapixels"),
        ("sparse.dcm", "limit of 2.0 GB"),
        ("deflated.dcm", "more than 200 times"),
        ("swollen.zip", "more than 200 times"),
        ("understated.zip", "damaged"),
        ("bzip2.zip", "unusual compression"),
        ("crowded.zip", "more than 2,000 files"),
        ("nested.zip", "limit of 2 deep"),
    ],
)
def test_oversized_input_is_refused_before_it_takes_memory(reasons, name, words):
    [reason] = reasons[name]
    assert words in reason


@pytest.mark.slow
def test_the_cap_leaves_room_for_a_sound_file(reasons):
    assert reasons["sound.png"] == [""]


def test_too_many_loose_files_are_refused_whole():
    [scan] = read_all([Source.from_bytes(f"{n}.png", PNG) for n in range(4)], max_files=3)
    assert (scan.outcome, "more than 3 files" in scan.reason) == ("error", True)


def test_the_zips_of_one_upload_share_the_unpacked_limit(monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", len(PNG) + 1)
    first, second = read_all([zipped({"a.png": PNG}), zipped({"b.png": PNG})])
    assert (first.outcome, "unpacks to" in second.reason) == ("image", True)
