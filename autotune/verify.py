"""`python -m autotune.verify`."""

from autotune.cli import verify as main

if __name__ == "__main__":
    main()
