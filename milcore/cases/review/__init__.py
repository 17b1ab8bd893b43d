"""Case reviews, and the SQLite database in the home folder that also holds the reader studies."""
