from dataclasses import replace

import pytest

from milcore.cohort.archives import fetch, keep_zip, kept_folders, scans_home
from milcore.errors import MilcoreError
from tests.cohort.files import published, zipped


@pytest.fixture(autouse=True)
def own_home(tmp_path, monkeypatch):
    monkeypatch.setenv("MILCORE_HOME", str(tmp_path / "home"))


@pytest.fixture
def archive(tmp_path):
    with published(tmp_path, {"BrEaST/case001.png": b"scan", "BrEaST/case001_tumor.png": b"mask"}) as served:
        yield served


def test_a_download_is_verified_and_unpacked(archive):
    shares = []
    folder = fetch(archive, shares.append)
    assert (folder / "BrEaST/case001.png").read_bytes() == b"scan"
    assert kept_folders() == [folder]
    assert 0 < shares[-1] <= 1


def test_a_download_that_differs_is_discarded(archive):
    with pytest.raises(MilcoreError, match=r"SHA-256 differs.*yourself from the publisher"):
        fetch(replace(archive, sha256="0" * 64), print)
    assert kept_folders() == []


def test_a_failed_download_explains_the_manual_way(archive):
    with pytest.raises(MilcoreError, match=r"download failed.*yourself from the publisher"):
        fetch(replace(archive, url=archive.url + ".moved"), print)


def test_a_zip_is_kept_once_and_inside_the_home_folder():
    data = zipped({"a.png": b"scan", "../b.png": b"outside"})
    folder, left_out = keep_zip("../My export.zip", data)
    assert folder.parent == scans_home()
    assert [path.name for path in scans_home().rglob("*.png")] == ["a.png"]
    assert len(left_out) == 1
    assert keep_zip("../My export.zip", data)[0] == folder


@pytest.mark.parametrize("data", [b"not a zip", zipped({})], ids=["not a zip", "empty"])
def test_a_useless_upload_leaves_nothing_behind(data):
    with pytest.raises(MilcoreError, match=r"^scans\.zip"):
        keep_zip("scans.zip", data)
    assert list(scans_home().glob("*")) == []
