"""The prospective register: cases scored before their outcomes are known, kept in the review database."""
