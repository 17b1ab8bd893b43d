"""Finding what would spoil a study before it is trained."""
