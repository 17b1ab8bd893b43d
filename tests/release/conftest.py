import json
import shutil

import pytest

from tests.release.fixtures import FIXTURES, RELEASES


@pytest.fixture(params=RELEASES)
def release(request):
    return request.param


@pytest.fixture
def expected(release):
    """What the release made of its own files."""
    return json.loads((FIXTURES / release / "expected.json").read_bytes())


@pytest.fixture
def root(release, expected, tmp_path, monkeypatch):
    """A copy of the release's files, with its home folder in use and its absolute paths pointing into it."""
    copy = shutil.copytree(FIXTURES / "inputs", tmp_path / "release")
    shutil.copytree(FIXTURES / release, copy, dirs_exist_ok=True)
    for file in [*copy.glob("home/links/*/*.txt"), *copy.glob("home/jobs/*/job.json")]:
        file.write_text(file.read_text().replace(expected["root"], copy.as_posix()))
    monkeypatch.setenv("MILCORE_HOME", str(copy / "home"))
    return copy


@pytest.fixture
def another_home(root, monkeypatch):
    """A function that moves to a colleague's home folder, which holds only the published encoder."""

    def move():
        shutil.copytree(root / "home" / "encoders", root / "another-home" / "encoders")
        monkeypatch.setenv("MILCORE_HOME", str(root / "another-home"))

    return move
