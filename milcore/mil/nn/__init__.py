"""Encoders, pooling heads and the bag model."""
