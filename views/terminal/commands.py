"""Defines the `streamscope` command and its subcommands.

Dash and Rich are imported only by the commands that use them, so that the others start quickly.
"""

import atexit
import gc
import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from streamscope.profiler.errors import StreamscopeError
from streamscope.profiler.process_setup import tune_process
from streamscope.profiler.tables import saved
from streamscope.profiler.wording import counted
from streamscope.views.notices import with_messages
from streamscope.views.terminal import (
    calibrate_command,
    open_command,
    report_commands,
    run_command,
    what_if_command,
)
from streamscope.views.terminal.console import opened, say
from streamscope.views.terminal.options import (
    Cluster,
    Overwrite,
    Paths,
)
from streamscope.views.terminal.output import checked_output

cli = typer.Typer(
    help="A profiler and trace viewer for AI accelerators.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

cli.command("run", context_settings={"allow_interspersed_args": False})(run_command.run)
cli.command("demo")(run_command.demo)
cli.command("open")(open_command.open_dashboard)


@cli.command("import")
def import_profile(
    paths: Paths,
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder to save to.")],
    overwrite: Overwrite = False,
    cluster: Cluster = None,
) -> None:
    """Save as one profile: a folder of Arrow files that opens at once."""
    profile = saved.save_while_reading(
        lambda store: with_messages(opened(paths, cluster, store=store).profile), output, overwrite
    )
    say(f"Saved {counted(len(profile.slices), 'slice')} to {output}.")


cli.command("summary")(report_commands.summarise)
cli.command("export")(report_commands.export)
cli.command("compare")(report_commands.compare)
cli.command("what-if")(what_if_command.what_if)
cli.command("calibrate")(calibrate_command.calibrate)


def _with_default_command(words: list[str]) -> list[str]:
    """Return the arguments with `open` in front, unless they start with a command.

    A first word that is not a path is left alone, because it may be a mistyped command.
    """
    commands = {command.name for command in cli.registered_commands}
    if words and (words[0] in (*commands, "-h", "--help")):
        return words
    is_word = bool(words) and words[0].isalpha() and not Path(words[0]).exists()
    return words if is_word else ["open", *words]


def main() -> None:
    """Run the command line. An expected failure prints one message and exits with status 1."""
    if sys.argv[1:] == ["--version"]:
        from importlib.metadata import version

        print(f"streamscope {version('streamscope')}")
        return
    words = _with_default_command(sys.argv[1:])
    if words[0] != "run":
        tune_process()
        atexit.register(gc.freeze)  # or Python looks through every object once more, for nothing
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so as to tidy up
    try:
        with checked_output():
            cli(args=words, prog_name="streamscope")
    except StreamscopeError as error:
        say(f"streamscope: {error}")
        sys.exit(1)
