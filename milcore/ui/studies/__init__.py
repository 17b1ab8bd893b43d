"""The parts of the Studies page, one module for each step."""
