"""Benchmarks, run from the checkout as `python -m experiments.NAME --output=DIR`."""
