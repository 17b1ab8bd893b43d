import gc
import os
import sys
from functools import cache
from pathlib import Path

import pytest
from hypothesis import settings

import milcore
from milcore import doors
from tests.tiny import write_cohort, write_encoder

SHARED = Path(__file__).resolve().parents[2] / "shared"

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")

# With torch, pandas and Streamlit loaded, each full collection walks a million objects that never go.
gc.set_threshold(50_000)
# Containers often set this, and then every server, job and reader that a test starts compiles milcore again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Mark the slow kinds of test, and start on their files so that the workers end together."""
    for item in filter(_is_of_a_slow_kind, items):
        item.add_marker("slow")
    browser, slow = ({item.path for item in items if item.get_closest_marker(m)} for m in ("browser", "slow"))
    items.sort(key=lambda item: (item.path not in browser, item.path not in slow))
    gc.freeze()


def _is_of_a_slow_kind(item):
    trains, runs_a_page = "tiny_settings" in item.fixturenames, hasattr(item.module, "AppTest")
    draws_reports = item.path.parent.name == "report"
    return trains or runs_a_page or draws_reports or any(map(item.get_closest_marker, ("browser", "network")))


@pytest.fixture(scope="session")
def shared():
    """The folder of public data and reference results that lies beside the checkout."""
    if not (SHARED / "data").is_dir():
        reason = "needs the public data and reference files in ../shared"
        if os.environ.get("CI"):
            pytest.fail(reason)
        pytest.skip(reason)
    return SHARED


@pytest.fixture(scope="session", autouse=True)
def home(tmp_path_factory):
    """No test touches the real home folder."""
    folder = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MILCORE_HOME", str(folder))
        yield folder


@pytest.fixture(scope="session", autouse=True)
def one_search_for_components():
    """Each `AppTest` would read the metadata of every installed package, which takes longer than its page."""
    if "streamlit" in sys.modules:
        from streamlit.components.v2 import manifest_scanner

        manifest_scanner.scan_component_manifests = cache(manifest_scanner.scan_component_manifests)


@pytest.fixture(autouse=True)
def python_door():
    """A command or a page that a test runs in this process leaves its wording behind."""
    yield
    doors.enter("python")


@pytest.fixture(scope="session")
def tiny_cohort(tmp_path_factory):
    """The table of 36 patients at two centres, with 1 to 4 small images each."""
    return write_cohort(tmp_path_factory.mktemp("cohort"))


@pytest.fixture(scope="session")
def tiny_settings(tmp_path_factory):
    """Recipe settings that train in seconds and download nothing: a very small ViT from a local file."""
    weights = write_encoder(tmp_path_factory.mktemp("encoder"), "test_vit")
    return {"encoder": "test_vit", "encoder_weights": str(weights), "preprocessing.size": 64, "folds": 3}


@pytest.fixture(scope="session")
def tiny_study(tiny_cohort, tiny_settings, home):
    """All seven methods under both validations. The app lists it as `tiny`."""
    return milcore.train(tiny_cohort, home / "studies" / "tiny", settings=tiny_settings | {"epochs": 20})


@pytest.fixture(scope="session")
def outlined_study(tiny_settings, home, tmp_path_factory):
    """The tiny cohort with a box round each bright square. The app lists it as `outlined`."""
    table = write_cohort(tmp_path_factory.mktemp("outlined"), outlines="boxes")
    settings = tiny_settings | {"epochs": 2, "validation": "kfold"}
    return milcore.train(table, home / "studies" / "outlined", settings=settings)


@pytest.fixture(scope="session")
def three_class_study(tiny_settings, home, tmp_path_factory):
    """Benign, borderline and malignant, 12 patients each, with boxes. The app lists it as `three`."""
    table = write_cohort(tmp_path_factory.mktemp("three"), outlines="boxes", classes=3)
    settings = tiny_settings | {"epochs": 2, "validation": "kfold", "classes": "benign,borderline,malignant"}
    return milcore.train(table, home / "studies" / "three", settings=settings)
