"""What the commands share."""

import codecs
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from penchant.errors import Invalid, shown

if TYPE_CHECKING:
    from penchant.deployment import Deployment

Model = Annotated[str | None, typer.Option(help="Which model. Without one, the default.")]
Encoding = Annotated[str, typer.Option(help="The text's encoding, such as cp1252.")]
Sheet = Annotated[str | None, typer.Option(help="Which sheet of a workbook.")]
Columns = Annotated[
    list[str] | None,
    typer.Option(metavar="FIELD=COLUMN", help="Names a field's column, or numbers it from 1."),
]


def deployment() -> AbstractContextManager[Deployment]:
    from penchant.deployment import open_deployment
    from penchant.settings import Settings

    return open_deployment(Settings.load())


def pairs(flag: str, given: Sequence[str] | None) -> dict[str, str]:
    """The values of a flag that is repeated as NAME=VALUE."""
    for pair in given or ():
        if "=" not in pair:
            raise Invalid(f'{flag} takes NAME=VALUE, not "{shown(pair)}".')
    return {name.strip(): value for name, _, value in (pair.partition("=") for pair in given or ())}


def codec(encoding: str) -> str:
    try:
        "".encode(encoding)
        return "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
    except LookupError as error:
        raise Invalid(
            f'--encoding: "{shown(encoding)}" is unknown. Common ones are cp1252 and utf-16.'
        ) from error


@contextmanager
def progress_bar() -> Iterator[Callable[..., None]]:
    """Gives a function that takes what is being done, how much is done, and how much there is if known."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    console = Console(stderr=True)
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
    )
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("Starting", total=None)

        def show(doing: str, done: float, total: float | None = 1) -> None:
            bar.update(
                task, description=doing if total else f"{doing}: {done:,} rows", completed=done, total=total
            )

        yield show


def print_table(rows: Sequence[Sequence[object]]) -> None:
    """Plain columns, safe for users' text."""
    cells = [[shown(str(cell), 300) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())
