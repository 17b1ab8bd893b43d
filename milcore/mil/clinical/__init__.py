"""What the clinician already knows: a table's columns as variables, and the models fitted on them."""
