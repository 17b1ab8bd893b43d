"""The register in the app: keeping a new case, the lists, batches and the watch."""
