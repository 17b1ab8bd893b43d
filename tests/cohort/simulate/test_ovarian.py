import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_predict

from milcore.cohort.simulate.ovarian.anatomy import FLUID_LOSS, scene
from milcore.cohort.simulate.ovarian.patients import PATTERNS, patient
from milcore.cohort.simulate.ovarian.scanner import SCANNERS, b_mode, beams
from milcore.cohort.simulate.painting import speckled, stream


def test_the_cohort_has_the_shape_of_the_papers(ovarian):
    patients = ovarian.groupby("patient").agg(
        centre=("center", "first"), label=("label", "first"), images=("image", "nunique")
    )
    malignant = patients["label"] == "malignant"
    shares = patients["centre"].value_counts(normalize=True)
    assert (len(patients), len(shares), (shares < 0.05).sum()) == (1457, 11, 5)
    assert malignant.mean() == pytest.approx(0.37, abs=0.005)
    assert np.ptp(malignant.groupby(patients["centre"]).mean()) > 0.2
    assert (patients["images"].min(), patients["images"].max()) == (1, 30)
    assert patients["images"].mean() == pytest.approx(6.06, abs=0.05)
    assert patients["images"].std() == pytest.approx(5.3, abs=0.2)


def test_a_fifth_of_the_malignant_masses_are_borderline_cysts_with_nodules(ovarian):
    patients = ovarian.drop_duplicates("patient")
    borderline = patients["diagnosis"] == "borderline"
    assert patients["diagnosis"].replace("borderline", "malignant").equals(patients["label"])
    assert patients["lesion"][borderline].str.endswith("locular-solid").all()
    assert borderline[patients["label"] == "malignant"].mean() == pytest.approx(0.2, abs=0.03)


def test_nodules_show_in_only_some_views(ovarian):
    suspicious = ovarian["image_label"] == "malignant"
    assert not suspicious[ovarian["label"] == "benign"].any()
    nodular = (ovarian["label"] == "malignant") & ovarian["lesion"].str.endswith("-solid")
    assert 0.4 < suspicious[nodular].mean() < 0.75


@pytest.mark.slow
def test_the_classes_overlap_even_given_the_true_morphology():
    features, outcomes = [], []
    for case in (patient(0, number) for number in range(1, 1458)):
        mass = case.lesion
        aggressiveness = np.log(mass.irregularity / (1 - mass.irregularity))
        patterns = [mass.pattern == pattern for pattern in PATTERNS]
        features.append([*patterns, aggressiveness, mass.ascites, mass.shadowing, np.log(mass.radius)])
        outcomes.append(case.malignant)
    model = LogisticRegression(C=10, max_iter=1000)
    scores = cross_val_predict(model, np.array(features), outcomes, cv=10, method="decision_function")
    assert 0.92 < roc_auc_score(outcomes, scores) < 0.95


def test_a_view_that_shows_solid_tissue_has_more_of_it_in_the_cyst():
    case = next(
        case
        for case in (patient(0, number) for number in range(1, 200))
        if case.lesion.pattern.name == "unilocular-solid"
        and not case.lesion.ascites
        and len({view.shows_solid_tissue for view in case.views}) == 2
    )
    solid = {False: [], True: []}
    for view in case.views:
        tissue = scene(stream(1), beams(SCANNERS[0], view.depth), case.lesion, view)
        solid[view.shows_solid_tissue].append(np.isclose(tissue.vascular, 1, atol=1e-3).sum())
    assert min(solid[True]) > max(solid[False])


def test_fluid_brightens_what_lies_behind_it_and_an_absorber_darkens_it():
    grid = beams(SCANNERS[0], 80)
    echo = np.ones_like(grid.x)
    layer = ((grid.reach > 10) & (grid.reach < 40)).astype(np.float32)
    shadowed, plain, enhanced = (
        b_mode(stream(1), grid, echo, layer * loss, gain=0) for loss in (0.5, 0.0, FLUID_LOSS)
    )
    behind, before = grid.reach > 45, grid.reach < 8
    assert shadowed[behind].mean() + 0.05 < plain[behind].mean() < enhanced[behind].mean() - 0.05
    np.testing.assert_allclose(shadowed[before], plain[before], atol=0.01)


@pytest.mark.parametrize("looks", [1, 3])
def test_speckle_has_the_statistics_of_coherent_imaging(looks):
    intensity = speckled(stream(1), np.full((400, 400), 2, np.float32), across=1.2, down=0.8, looks=looks)
    assert intensity.mean() == pytest.approx(4, rel=0.04)
    assert intensity.std() / intensity.mean() == pytest.approx(looks**-0.5, rel=0.04)
