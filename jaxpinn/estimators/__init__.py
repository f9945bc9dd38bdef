"""The error, the standard errors and the status of an answer, with no reference."""
