"""The command that sums up what is stored."""

import typer

from penchant.cli.common import deployment, print_table

app = typer.Typer()


@app.command()
def status() -> None:
    """Show counts, the live versions and the last failed job."""
    from penchant.scalars import ago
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
            running, failed = jobs.recent(connection, 10, "running"), jobs.recent(connection, 1, "failed")
        for version in live:
            note = "; rolled back, so automatic retraining is paused" if version.rolled_back else ""
            rows.append(
                (
                    version.model,
                    f"version {version.version}, trained {ago(version.trained_at)}{note}",
                )
            )
        if not live:
            rows.append(("models", "none is live; run `penchant train`"))
        rows += [("training", f"{job.model}, {job.progress:.0%} done") for job in running]
        for job in failed:
            rows.append(("last failure", f"{job.model}, {ago(job.created_at)}: {job.error}"))
    print_table(rows)
