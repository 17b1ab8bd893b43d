"""The widgets and sections of the analysis pages."""
