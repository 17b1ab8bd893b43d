"""Every section of a selection as one report: HTML, Word and JSON, with its figures and tables as files."""
