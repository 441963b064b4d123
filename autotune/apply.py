"""`python -m autotune.apply`."""

from autotune.cli import apply as main

if __name__ == "__main__":
    main()
