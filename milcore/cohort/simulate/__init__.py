"""The demo cohorts: simulated scans, generated on demand from a seed."""

from milcore.cohort.simulate.cohort import cohort_table, render, simulation_beside, write_cohort
from milcore.cohort.simulate.simulation import Simulation

__all__ = ["Simulation", "cohort_table", "render", "simulation_beside", "write_cohort"]
