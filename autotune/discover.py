"""`python -m autotune.discover`."""

from autotune.cli import discover as main

if __name__ == "__main__":
    main()
