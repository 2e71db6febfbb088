"""Starts the `streamscope` command."""

import gc
import signal
import sys


def main() -> None:
    # Ctrl+C during the imports ends the process at once, with no traceback. Nothing is open yet.
    handler = signal.signal(signal.SIGINT, signal.SIG_DFL)
    gc.disable()  # imports make many objects and no garbage
    from streamscope.profiler import workers
    from streamscope.views.terminal import head_start

    head_start.start_workers(sys.argv[1:])
    try:
        head_start.import_numpy(sys.argv[1:])
        from streamscope.views.terminal import commands

        gc.freeze()
        gc.enable()
        signal.signal(signal.SIGINT, handler)
        commands.main()
    except KeyboardInterrupt:  # before Typer is ready to catch it
        sys.exit(128 + signal.SIGINT)
    finally:
        workers.stop_early()


if __name__ == "__main__":
    main()
