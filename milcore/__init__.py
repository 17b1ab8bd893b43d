"""Multiple-instance learning on small bags of medical images, with calibration analysis."""
