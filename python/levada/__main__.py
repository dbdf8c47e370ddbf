"""`python -m levada` is the `levada` command."""

from _levada_command import main

if __name__ == "__main__":
    main()
