"""Runs studies.

`run` makes a `plan` for each space, and a `tuner` for each plan. The `schedule` gives them turns on the
device, first for the `loop` of trials and then for the `finals`.
"""
