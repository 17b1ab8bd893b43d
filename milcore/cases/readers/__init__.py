"""Blinded reader studies: their protocol, their readers' answers and their results."""
