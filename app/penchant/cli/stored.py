"""Commands that show what is stored: export, status and keys."""

import sys
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Literal

import typer

from penchant.cli.common import deployment, print_table

app = typer.Typer()


@app.command()
def export(
    kind: Literal["events", "items", "users"],
    file: Annotated[
        Path | None,
        typer.Argument(dir_okay=False, help="Ends in .csv, .tsv, .json, .jsonl, .parquet or .xlsx."),
    ] = None,
) -> None:
    """Write out events, items or users.

    Without a file, they go to standard output as JSON Lines.
    """
    from penchant.files import exporter

    with deployment() as opened:
        if file is None:
            exporter.write_json_lines(exporter.records(opened.db, kind), sys.stdout.buffer)
        else:
            exporter.to_file(opened.db, kind, file)


@app.command()
def status() -> None:
    """Show counts, the live versions and the last failed job."""
    from penchant.scalars import now
    from penchant.store import jobs, versions
    from penchant.store.counts import counts

    with deployment() as opened:
        db, cache = opened.db, opened.cache
        redis = ("answers" if cache.redis_answers() else "does not answer") if cache.has_redis else "not set"
        rows = [
            ("database", str(db)),
            ("redis", redis),
            *((kind, f"{n:,}") for kind, n in counts(db).items()),
        ]
        with db.read() as connection:
            live = [version for version in versions.listed(connection) if version.live]
        for version in live:
            note = "; rolled back, so automatic retraining is paused" if version.rolled_back else ""
            rows.append(
                (
                    version.model,
                    f"version {version.version}, trained {_ago(now() - version.trained_at)}{note}",
                )
            )
        if not live:
            rows.append(("models", "none is live; run `penchant train`"))
        rows += [
            ("training", f"{job.model}, {job.progress:.0%} done") for job in jobs.recent(db, 10, "running")
        ]
        for job in jobs.recent(db, 1, "failed"):
            rows.append(("last failure", f"{job.model}, {_ago(now() - job.created_at)}: {job.error}"))
    print_table(rows)


@app.command()
def keys() -> None:
    """Print the admin key and the API key."""
    with deployment() as opened:
        print_table(list(opened.keys.items()))


def _ago(age: timedelta) -> str:
    seconds = max(0, int(age.total_seconds()))
    unit, size = next((unit, size) for unit, size in _UNITS.items() if seconds >= 2 * size or size == 1)
    return f"{seconds // size} {unit} ago"


_UNITS = {"days": 86_400, "hours": 3_600, "min": 60, "s": 1}
