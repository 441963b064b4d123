"""The devices that run configs: a card or the simulator behind a worker, and the estimate."""
