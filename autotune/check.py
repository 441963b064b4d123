"""`python -m autotune.check`."""

from autotune.cli import check as main

if __name__ == "__main__":
    main()
