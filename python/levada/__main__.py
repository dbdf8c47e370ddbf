"""`python -m levada` is the `levada` command."""

from ._command import main

if __name__ == "__main__":
    main()
