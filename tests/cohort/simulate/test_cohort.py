import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import typer
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from typer.testing import CliRunner

from milcore.cli.cohorts import simulate
from milcore.cohort import read_cohort
from milcore.cohort.simulate import (
    Simulation,
    cohort_table,
    render,
    simulation_beside,
    true_outline,
    write_cohort,
)
from milcore.errors import MilcoreError

KINDS = ["ovarian", "cornea"]


def first_image(simulation):
    return render(simulation, Path(cohort_table(simulation)["image"].iloc[0]).stem)


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_a_smaller_cohort_is_the_start_of_the_whole(kind, request):
    few = Simulation(kind=kind, patients=3)
    table = cohort_table(few)
    assert table["patient"].nunique() == 3
    pd.testing.assert_frame_equal(table, request.getfixturevalue(kind).head(len(table)))
    stem = Path(table["image"].iloc[-1]).stem
    np.testing.assert_array_equal(render(few, stem), render(Simulation(kind=kind), stem))


@pytest.mark.filterwarnings("error")
@settings(max_examples=8)
@given(kind=st.sampled_from(KINDS), seed=st.integers(0, 2**40))
def test_every_seed_gives_a_picture_of_its_own(kind, seed):
    image, other = (first_image(Simulation(kind=kind, seed=s, patients=1)) for s in (seed, seed + 1))
    assert image.dtype == np.uint8
    assert 10 < image.mean() < 128
    assert not np.array_equal(image, other)


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_a_written_cohort_reads_back_as_it_was_drawn(kind, tmp_path):
    simulation = Simulation(kind=kind, seed=4, patients=1)
    progress = []
    table = write_cohort(simulation, tmp_path / "é", lambda *step: progress.append(step))
    assert simulation_beside(table) == simulation
    cohort = read_cohort(table)
    assert progress == [(done + 1, len(cohort.images)) for done in range(len(cohort.images))]
    path = cohort.root / cohort.images["path"].iloc[-1]
    np.testing.assert_array_equal(np.array(Image.open(path)), render(simulation, path.stem))
    masks = [np.array(Image.open(cohort.root / cell)) for cell in cohort.images["region"]]
    np.testing.assert_array_equal(masks[-1], true_outline(simulation, path.stem))
    healthy = cohort_table(simulation).get("status", pd.Series("", cohort.images.index)) == "healthy"
    assert not any(mask.any() for mask, is_healthy in zip(masks, healthy, strict=True) if is_healthy)
    assert any(mask.any() for mask in masks)


@pytest.mark.slow
def test_an_interrupted_run_leaves_no_table_and_can_be_repeated(tmp_path):
    def interrupt(done, total):
        raise KeyboardInterrupt

    simulation = Simulation(kind="ovarian", patients=1)
    with pytest.raises(KeyboardInterrupt):
        write_cohort(simulation, tmp_path, interrupt)
    assert not (tmp_path / "cohort.csv").exists()
    assert write_cohort(simulation, tmp_path).is_file()


def test_a_real_cohort_is_never_overwritten_or_called_simulated(tmp_path):
    table = tmp_path / "cohort.csv"
    table.write_text("mine")
    with pytest.raises(MilcoreError, match="already holds other files"):
        write_cohort(Simulation(kind="ovarian", patients=1), tmp_path)
    with pytest.raises(MilcoreError, match="Cannot write to"):
        write_cohort(Simulation(kind="ovarian", patients=1), table)
    assert table.read_text() == "mine"
    assert simulation_beside(table) is None


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ("{", r"simulation\.json does not describe"),
        ('{"kind": "liver"}', r"simulation\.json does not describe"),
        ('{"kind": "ovarian", "version": 2}', "version 2 of the ovarian generator"),
        ('{"kind": "cornea", "patients": 151}', "Ask for 1 to 150"),
        ('{"kind": "ovarian", "patients": 0}', "Ask for 1 to 1457"),
        ('{"kind": "ovarian", "seed": -1}', "Use 0 or more"),
    ],
)
def test_a_bad_record_is_explained(record, message, tmp_path):
    (tmp_path / "simulation.json").write_text(record)
    with pytest.raises(MilcoreError, match=message):
        simulation_beside(tmp_path / "cohort.csv")


@pytest.mark.parametrize("stem", ["", "scan", "SIM0000_01", "SIM0003_01", "SIM0001_31", "SIM001-OD_000deg"])
def test_an_unknown_image_is_refused(stem):
    with pytest.raises(MilcoreError, match="has no image named"):
        render(Simulation(kind="ovarian", patients=2), stem)


@pytest.mark.slow
def test_the_command_passes_on_its_options(tmp_path):
    app = typer.Typer()
    app.command()(simulate)
    result = CliRunner().invoke(app, ["ovarian", "--out", str(tmp_path), "--patients", "1", "--seed", "7"])
    assert result.exit_code == 0
    assert str(tmp_path / "cohort.csv") in result.stdout
    assert simulation_beside(tmp_path / "cohort.csv") == Simulation(kind="ovarian", seed=7, patients=1)


@pytest.mark.slow
def test_its_command_loads_no_heavy_library_until_it_runs_and_never_torch():
    code = "import sys, milcore.cli.cohorts; assert not {'cv2', 'torch'} & set(sys.modules)\n"
    code += "import milcore.cohort.simulate; assert 'torch' not in sys.modules"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
