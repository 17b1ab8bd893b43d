import pytest

from milcore.cohort.simulate import Simulation, cohort_table


@pytest.fixture(scope="session")
def ovarian():
    return cohort_table(Simulation(kind="ovarian"))


@pytest.fixture(scope="session")
def cornea():
    return cohort_table(Simulation(kind="cornea"))
