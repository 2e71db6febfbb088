"""The entry point: `python app.py` and the `streamscope` command."""

from views.terminal.commands import main

__all__ = ["main"]

if __name__ == "__main__":
    main()
