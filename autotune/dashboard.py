"""`python -m autotune.dashboard`."""

from autotune.cli import dashboard as main

if __name__ == "__main__":
    main()
