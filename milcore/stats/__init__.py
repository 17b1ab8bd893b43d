"""Metrics, calibration, the bootstrap and pooling over centres: arrays in, frozen dataclasses out.

Each measure is written once, for count weights of shape (resamples, bags). A point estimate is the case of
one row of ones, so an estimate and its interval cannot drift apart.
"""
