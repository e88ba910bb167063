"""Matrices of a graph that are never held whole, and their factorisation."""
