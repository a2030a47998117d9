"""The command line. Commands import what they need when they run, so that `--help` is quick."""

import os
import sys

import typer

from penchant.cli import importing, models, running, stored
from penchant.errors import Problem
from penchant.processes import collect_seldom

app = typer.Typer(
    help="A recommendation service whose lists reflect the click you just sent.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for commands in (running, models, stored):
    app.add_typer(commands.app)
app.add_typer(importing.app, name="import")


def main() -> None:
    collect_seldom()
    try:
        app(prog_name="penchant")
    except BrokenPipeError:
        # The reader has gone, as `head` does. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except OSError as error:
        sys.exit(f"Error: {error.strerror or error}{f': {error.filename}' if error.filename else ''}.")
    except Problem as problem:
        sys.exit(f"Error: {problem}")
