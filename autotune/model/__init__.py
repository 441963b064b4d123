"""Finds a model's kernels, in its running process or its profile, and puts tuned configs into them."""
