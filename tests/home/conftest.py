import json
import shutil

import pytest

from milcore import locations
from milcore.home.exporting import prepare_export
from milcore.study import ImageLibrary, Study
from tests.home.zips import members


@pytest.fixture
def move_to(tmp_path, monkeypatch):
    return lambda home: monkeypatch.setenv("MILCORE_HOME", str(tmp_path / home))


@pytest.fixture
def study(tiny_study, tmp_path, move_to):
    """A copy, in a home of its own, that names patients and paths wherever a study can."""
    move_to("sender")
    folder = shutil.copytree(tiny_study.folder, locations.user_studies() / "ours")
    images = ImageLibrary(tiny_study).folder
    (folder / "image-folder.txt").write_text(str(images))
    manifest = json.loads((folder / "study.json").read_bytes())
    manifest["left_out"] = ["images/Jane_Doe_report.dcm: It holds no picture."]
    manifest["warnings"] = ["Patients 'P003' and 'P004' share an image.", "Only 12 events."]
    manifest["recipe"]["where"] = {"patient": ["P001", "P002"]}
    (folder / "study.json").write_text(json.dumps(manifest))
    with (folder / "README.md").open("a") as card:
        card.write(f"\n- P003\\_0.png is odd.\n- From {images}.\n- Credit is due to the hospital.\n")
    return Study(folder)


@pytest.fixture(scope="module")
def model(tiny_study):
    return members(prepare_export(tiny_study, model_only=True).zipped())
