"""The export commands."""

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from penchant.cli.common import Columns, Encoding, Model, Sheet, codec, deployment, pairs, progress_bar
from penchant.files.options import Kind, Options

app = typer.Typer(help="Write out events, items, users or everyone's lists.", no_args_is_help=True)
Target = Annotated[
    Path | None,
    typer.Argument(
        dir_okay=False,
        help="Ends in .csv, .tsv, .json, .jsonl, .parquet or .xlsx. Without one, JSON Lines are printed.",
    ),
]


def _add_command(kind: Kind) -> None:
    @app.command(kind, help=f"Write out all {kind}.")
    def command(file: Target = None) -> None:
        from penchant.files import exporter

        with deployment() as opened:
            _write(exporter.records(opened.db, kind), exporter.FIELDS[kind], file)


for _kind in ("events", "items", "users"):
    _add_command(_kind)


@app.command()
def recommendations(
    file: Target = None,
    k: Annotated[int | None, typer.Option("-k", "--k", help="How many items. The default is 10.")] = None,
    scenario: Annotated[str | None, typer.Option(help="A stored request. The users join its test.")] = None,
    model: Model = None,
    users: Annotated[
        Path | None, typer.Option(dir_okay=False, help="A file of the users to include.")
    ] = None,
    column: Columns = None,
    encoding: Encoding = "utf-8",
    sheet: Sheet = None,
) -> None:
    """Write out every user's best items, for a mailing."""
    from penchant.files import exporter, user_lists
    from penchant.records.requests import RecommendationRequest
    from penchant.serving import mailing
    from penchant.store.users import is_stored

    request = RecommendationRequest.of(k=k, scenario=scenario, model=model)
    options = Options(pairs("--column", column), encoding=codec(encoding), sheet=sheet)
    with deployment() as opened:
        ids = exporter.user_ids(opened.db)
        if users is not None:
            ids = user_lists.read(users, options, lambda id_: is_stored(opened.db, id_))
        rows = mailing.lists(opened, request, ids)
        _write(mailing.as_rows(rows) if file and exporter.is_table(file) else rows, mailing.COLUMNS, file)


def _write(rows: Iterable[dict[str, Any]], fields: Sequence[str], file: Path | None) -> None:
    from penchant.files import exporter

    if file is None:
        return exporter.write_json_lines(rows, sys.stdout.buffer)
    with progress_bar() as show:

        def counted() -> Iterable[dict[str, Any]]:
            for n, row in enumerate(rows):
                if not n % 1_000:
                    show(f"Writing {file.name}", n, None)
                yield row

        return exporter.to_file(counted(), fields, file)
