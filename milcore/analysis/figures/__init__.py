"""Results in, Plotly figures out, for the pages and the report.

Backgrounds are transparent and greys translucent, so that a figure reads on a light page and a dark one.
"""
