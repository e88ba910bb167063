"""Graphs and models, in a job and in Zarr."""
