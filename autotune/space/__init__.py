"""Declaring a search space, binding it to a problem, and listing its valid configs."""
