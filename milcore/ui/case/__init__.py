"""The parts of the Cases and New case pages."""
