"""The `streamscope` command. Dash and Rich are imported only by the commands that use them."""

import json
import sys
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

import typer

from profiler.analysis.summary import summary
from profiler.errors import StreamscopeError
from profiler.formats import exports
from profiler.tables import saved
from profiler.wording import counted
from views.terminal import run_command
from views.terminal.console import opened, say
from views.terminal.options import PATH_HELP, AsJson, Browser, Overwrite, Paths, Port

cli = typer.Typer(
    help="A profiler and trace viewer for AI accelerators.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

cli.command("run", context_settings={"allow_interspersed_args": False})(run_command.run)
cli.command("demo")(run_command.demo)


@cli.command("open")
def open_dashboard(
    paths: Annotated[list[Path] | None, typer.Argument(metavar="[PATH...]", help=PATH_HELP)] = None,
    port: Port = None,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    browser: Browser = True,
) -> None:
    """Show profiles in the browser, one for each PATH. This is the default command."""
    profiles = [opened([path]) for path in paths or []]
    from views.dashboard.server import serve

    serve(profiles, host, port, browser)


@cli.command("import")
def import_profile(
    paths: Paths,
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder to save to.")],
    overwrite: Overwrite = False,
) -> None:
    """Save as one profile: a folder of Arrow files that opens at once."""
    saved.check_target(output, overwrite)
    profile = opened(paths).profile
    saved.save(profile, output, overwrite)
    say(f"Saved {counted(len(profile.slices), 'slice')} to {output}.")


@cli.command("summary")
def summarise(paths: Paths, as_json: AsJson = False) -> None:
    """Print the kernels, copies and device time."""
    profile = opened(paths).profile
    if as_json:
        print(json.dumps(summary(profile), indent=2))
    else:
        from views.terminal.report import print_summary

        print_summary(profile)


@cli.command("export")
def export(
    paths: Paths,
    output: Annotated[Path, typer.Option("--output", "-o", help="The file to write, or -.")],
    format: Annotated[
        str | None,
        typer.Option(metavar="|".join(exports.FORMATS), help="Default: by the file's ending."),
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Write every slice as CSV, a Chrome trace or Parquet."""
    if output.resolve() in [path.resolve() for path in paths]:
        raise StreamscopeError(f"{output} is the input. Choose another name for the export.")
    chosen = exports.format_for(output, format)
    if str(output) == "-":
        sys.stdout.buffer.writelines(exports.whole(opened(paths).profile, chosen))
        return
    exports.check_file_target(output, overwrite)
    exports.write_file(exports.whole(opened(paths).profile, chosen), output)
    say(f"Wrote {output}.")


def _with_default_command(words: list[str]) -> list[str]:
    """`streamscope trace.json` means `open`; a word that is no path may be a mistyped command."""
    commands = {command.name for command in cli.registered_commands}
    if words and (words[0] in (*commands, "-h", "--help")):
        return words
    is_word = bool(words) and words[0].isalpha() and not Path(words[0]).exists()
    return words if is_word else ["open", *words]


def main() -> None:
    if sys.argv[1:] == ["--version"]:
        print(f"streamscope {version('streamscope')}")
        return
    try:
        cli(args=_with_default_command(sys.argv[1:]), prog_name="streamscope")
    except StreamscopeError as error:
        say(f"streamscope: {error}")
        sys.exit(1)
