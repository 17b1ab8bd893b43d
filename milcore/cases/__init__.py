"""Cases as a clinician reviews them: the worklist, one case's risks, their context, and its report."""
