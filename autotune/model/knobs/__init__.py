"""Tunes the constants and the environment variables of a model, with a run of it as the trial."""
