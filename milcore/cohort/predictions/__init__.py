"""Reading a table of predictions that was made elsewhere."""
