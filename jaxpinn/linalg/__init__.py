"""Factorisations of a linearised least-squares problem."""
