"""`python -m autotune.simulator`."""

from autotune.cli import simulator as main

if __name__ == "__main__":
    main()
