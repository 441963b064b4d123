"""Runs studies.

`run` has `planning` make a plan for each space, and starts a `tuner` for each plan. It gives each turns on
the device, first for its `trials` and then for its `finals`.
"""
