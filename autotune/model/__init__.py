"""Finds a model's calls, in its running process or its profile, and puts tuned configs into them."""
