import pytest


@pytest.fixture(autouse=True)
def own_home(tmp_path, monkeypatch):
    monkeypatch.setenv("MILCORE_HOME", str(tmp_path / "home"))
    return tmp_path / "home"
