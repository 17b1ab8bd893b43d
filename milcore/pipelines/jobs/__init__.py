"""Training and validation in a process of their own, which outlives the browser and the app."""
