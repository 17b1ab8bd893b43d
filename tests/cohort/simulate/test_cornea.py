import numpy as np
import pytest

from milcore.cohort.simulate import Simulation, cohort_table
from milcore.cohort.simulate.cornea.anatomy import surfaces
from milcore.cohort.simulate.cornea.eyes import eyes
from milcore.cohort.simulate.painting import stream
from milcore.imaging import angle_from_name


@pytest.mark.parametrize("seed", [0, 1])
def test_the_cohort_has_the_shape_of_the_papers(seed):
    table = cohort_table(Simulation(kind="cornea", seed=seed))
    counts = table.groupby(["status", "label"])["bag"].nunique().to_dict()
    assert 100 < counts.pop(("healthy", "intact")) < 150
    assert counts == {("infected", "intact"): 126, ("infected", "perforated"): 24}
    scans = table.groupby("bag")["angle"].nunique()
    assert set(scans) == {5, 6}
    assert (scans == 6).mean() > 0.9

    showing = (table["image_label"] == "perforated").groupby([table["label"], table["bag"]]).sum()
    assert showing["intact"].eq(0).all()
    assert showing["perforated"].between(1, 2).all()


def test_file_names_carry_the_angle(cornea):
    assert cornea["image"].map(angle_from_name).tolist() == cornea["angle"].tolist()


def test_the_cornea_is_broken_in_exactly_the_scans_labelled_perforated(cornea):
    for row in cornea[cornea["status"] == "infected"].itertuples():
        infected = eyes(0, int(row.patient.removeprefix("SIM")))[0]
        shape = surfaces(stream(1), infected, row.angle)
        assert (shape.hole.max() > 0.9) == (row.image_label == "perforated")
        assert (shape.back > shape.front).all()


def test_a_descemetocele_is_a_thin_membrane_and_a_healthy_cornea_is_not(cornea):
    for row in (
        cornea[cornea["finding"].isin(["descemetocele", "healthy"])].drop_duplicates("bag").itertuples()
    ):
        eye = next(eye for eye in eyes(0, int(row.patient.removeprefix("SIM"))) if eye.side == row.eye)
        shape = surfaces(stream(1), eye, round(eye.ulcer.bearing))
        thinnest = np.min(shape.back - shape.front)
        assert 0.44 < thinnest < 0.64 if row.finding == "healthy" else thinnest < 0.13
