"""The long work: training, scoring, and the jobs that run them."""
