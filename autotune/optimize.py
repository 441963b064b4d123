"""`python -m autotune.optimize`."""

from autotune.cli import optimize as main

if __name__ == "__main__":
    main()
