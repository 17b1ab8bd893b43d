"""Scoring and explaining a bag with a study's saved models."""
