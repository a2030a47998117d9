"""The import commands."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from penchant.cli.common import Columns, Encoding, Sheet, codec, deployment, pairs, print_table, progress_bar
from penchant.errors import Invalid, shown
from penchant.files.options import DateOrder, Kind, Options, Progress, Report

if TYPE_CHECKING:
    from penchant.files.importer import Checked

app = typer.Typer(help="Load events, items or users from files.", no_args_is_help=True)
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show how the file is read, and store nothing.")]


def _add_command(kind: Kind, summary: str) -> None:
    @app.command(kind, help=f"{summary} CSV, TSV, JSON, JSON Lines, Parquet or xlsx, gzipped or not.")
    def command(
        file: Path,
        column: Columns = None,
        ignore: Annotated[
            list[str] | None, typer.Option(metavar="COLUMN", help="Leaves a column out.")
        ] = None,
        event_type: Annotated[
            str | None, typer.Option("--type", hidden=kind != "events", help="The type of every event.")
        ] = None,
        encoding: Encoding = "utf-8",
        sheet: Sheet = None,
        dates: Annotated[DateOrder | None, typer.Option(help="How to read 03/04/24.")] = None,
        decimal: Annotated[Literal["point", "comma"] | None, typer.Option(help="How to read 1,234.")] = None,
        dry_run: DryRun = False,
    ) -> None:
        from penchant.files.importer import check_file

        if event_type is not None and kind != "events":
            raise Invalid(f"--type is for events, not {kind}.")
        options = Options(
            pairs("--column", column), ignore or (), event_type, codec(encoding), sheet, dates, decimal
        )
        _run(lambda show: [check_file(file, kind, options, show)], dry_run=dry_run, explain=True)


_add_command("events", "Load events. Those that are stored already are not added again.")
_add_command("items", "Create or replace items. Other columns become attributes.")
_add_command("users", "Create or replace users. Other columns become attributes.")


@app.command()
def movielens(
    folder: Annotated[Path, typer.Argument(help="The unpacked folder, or a ratings file in it.")],
    encoding: Annotated[str, typer.Option(help="The encoding of the sets from 10M on.")] = "utf-8",
    dry_run: DryRun = False,
) -> None:
    """Load a MovieLens data set. 100k, 1M, 10M or a later one, gzipped or not."""
    from penchant.files.movielens import check

    _run(lambda show: check(folder, show, codec(encoding)), dry_run=dry_run, explain=dry_run)


@app.command()
def mind(
    folder: Annotated[Path, typer.Argument(help="The folder with news.tsv and behaviors.tsv.")],
    encoding: Encoding = "utf-8",
    dry_run: DryRun = False,
) -> None:
    """Load a part of MIND, the Microsoft News Dataset, gzipped or not."""
    from penchant.files.mind import check

    _run(lambda show: check(folder, show, codec(encoding)), dry_run=dry_run, explain=dry_run)


def _run(check: Callable[[Progress], Sequence[Checked]], *, dry_run: bool, explain: bool) -> None:
    with progress_bar() as show:
        tables = check(show)
        if not dry_run:
            with deployment() as opened:
                for table in tables:
                    table.store(opened.db, show)
    for table in tables:
        if explain:
            print_table(table.report.columns)
        _summarise(table.report, "Would store" if dry_run else "Stored")


def _summarise(report: Report, verb: str) -> None:
    print(f"{verb} {report.stored:,} {report.kind}.")
    if report.types:
        print(
            "Types in the file:",
            ", ".join(f"{shown(name)} {n:,}" for name, n in report.types.most_common(10)),
        )
    if report.is_untimed:
        print("No column was read as the time, so the events are dated now, in the file's order.")
    elif report.undated:
        print(f"Events without a time are dated now: {report.undated:,} of them.")
    if report.already_stored:
        print(f"{report.already_stored:,} were stored already.")
    for reason, count in report.skipped.items():
        lines = ", ".join(map(str, report.skipped_at[reason])) + ", …" * (
            count > len(report.skipped_at[reason])
        )
        print(f"Skipped {count:,} {'row' if count == 1 else 'rows'} {reason}: line {lines}")
