"""`python -m autotune.query`."""

from autotune.cli import query as main

if __name__ == "__main__":
    main()
