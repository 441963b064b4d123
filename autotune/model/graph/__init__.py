"""The graph of a model: which call makes each tensor, and what follows from that across calls."""
