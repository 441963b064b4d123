"""Recorded sweeps: a CSV file with a column per parameter, `status` and `latency_us`."""

from autotune.replay_file.rows import Recorded
from autotune.replay_file.sweep import Sweep, read_replay
from autotune.replay_file.writing import write_replay

__all__ = ["Recorded", "Sweep", "read_replay", "write_replay"]
