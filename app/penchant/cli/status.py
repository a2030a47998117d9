"""The command that sums up what is stored."""

from datetime import timedelta

import typer

from penchant.cli.common import deployment, print_table

app = typer.Typer()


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


def _ago(age: timedelta) -> str:
    seconds = max(0, int(age.total_seconds()))
    unit, size = next((unit, size) for unit, size in _UNITS.items() if seconds >= 2 * size or size == 1)
    return f"{seconds // size} {unit} ago"


_UNITS = {"days": 86_400, "hours": 3_600, "min": 60, "s": 1}
