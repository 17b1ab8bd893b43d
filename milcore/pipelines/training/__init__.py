"""From a cohort to a study: reading, encoding, fitting and cross-validating."""
