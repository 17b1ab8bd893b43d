"""Shared widgets, the image viewer, caching and the request guard."""
