import pytest

from milcore.study import ImageLibrary


@pytest.fixture(autouse=True)
def own_home(tmp_path, monkeypatch):
    """An empty database for each test."""
    monkeypatch.setenv("MILCORE_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture
def library(tiny_study):
    return ImageLibrary(tiny_study)
