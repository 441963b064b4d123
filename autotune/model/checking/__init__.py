"""Holds a table against the model itself, by running the model with and without it."""
