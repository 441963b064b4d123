"""A stand-in for the model: its signatures, built on ttnn's own ops."""
