"""The demo cohorts: simulated scans, generated on demand from a seed."""

from milcore.simulate.cohort import cohort_table, render, simulation_beside, write_cohort
from milcore.simulate.simulation import Simulation

__all__ = ["Simulation", "cohort_table", "render", "simulation_beside", "write_cohort"]
