"""`python -m autotune.export`."""

from autotune.cli import export as main

if __name__ == "__main__":
    main()
