"""The residual vector on a cell, and its weights."""
