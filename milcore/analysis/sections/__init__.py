"""One section for each question: a function from the selected predictions to blocks."""
