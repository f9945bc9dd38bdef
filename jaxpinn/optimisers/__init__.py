"""Interchangeable optimisers over one residual vector."""
