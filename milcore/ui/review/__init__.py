"""Widgets for recording reviews, and for organising and taking part in reader studies."""
