"""The command line. Commands import what they need when they run, so that `--help` is quick."""

import sys

import typer

from penchant.cli import evaluating, exporting, importing, keys, models, running, status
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
for commands in (running, models, evaluating, status):
    app.add_typer(commands.app)
for name, group in (("import", importing), ("export", exporting), ("keys", keys)):
    app.add_typer(group.app, name=name)


def main() -> None:
    collect_seldom()
    try:
        sys.exit(app(prog_name="penchant", standalone_mode=False))
    except typer.TyperException as error:
        said = error.format_message()
        # A command that is given no arguments has its help as the message.
        print(said if said.startswith("Usage:") else f"Error: {' '.join(said.split())}", file=sys.stderr)
        sys.exit(2)
    except OSError as error:
        sys.exit(f"Error: {error.strerror or error}{f': {error.filename}' if error.filename else ''}.")
    except Problem as problem:
        sys.exit(f"Error: {problem}")
