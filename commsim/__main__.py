"""`python -m commsim` is the `commsim` command."""

from .cli import main

if __name__ == "__main__":
    main()
