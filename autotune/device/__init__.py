"""Runners: what the loop hands a config to, and gets an `Outcome` from."""
