"""Case reviews and blinded reader studies, kept in one SQLite database in the home folder."""
