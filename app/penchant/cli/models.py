"""Commands that use a model: train and recommend."""

import json
import math
from collections.abc import Sequence
from contextlib import closing, suppress
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import typer

from penchant.cli.common import Model, deployment, pairs, print_table, progress_bar
from penchant.errors import Conflict

if TYPE_CHECKING:
    from penchant.records.admin import TrainRequest

app = typer.Typer()
TuneSeconds = Annotated[float | None, typer.Option(help="How long to tune a model. The default is a minute.")]


def _value(text: str) -> Any:
    with suppress(ValueError):
        return json.loads(text)
    return text


def train_request(
    model: str | None, params: Sequence[str] | None, tune: bool, seconds: float | None
) -> TrainRequest:
    from penchant.records.admin import TrainRequest

    given = {name: _value(text) for name, text in pairs("A parameter", params).items()}
    return TrainRequest.of(model=model, params=given, tune=tune, tune_seconds=seconds)


@app.command()
def train(
    model: Annotated[str | None, typer.Argument(help="Which model. Without one, the default.")] = None,
    param: Annotated[list[str] | None, typer.Option(metavar="NAME=VALUE", help="Sets a parameter.")] = None,
    tune: Annotated[bool, typer.Option("--tune", help="Search the other parameters first.")] = False,
    tune_seconds: TuneSeconds = None,
) -> None:
    """Train a model now, and make it live."""
    from penchant.store import jobs
    from penchant.training.runner import run_job

    order = train_request(model, param, tune, tune_seconds).checked()
    name = order.model
    with deployment() as opened:
        lease = jobs.start(opened.db, order)
        try:
            with progress_bar() as show:
                run_job(opened, lease, partial(show, f"Training {name}"))
        except KeyboardInterrupt:
            jobs.cancel(opened.db, lease.job.id)
            raise
        job = jobs.get(opened.db, lease.job.id)
    if job.status != "succeeded" or job.metrics is None:
        raise Conflict(job.error or f"The job is {job.status}.")
    events, seconds = job.metrics["events"], job.metrics["seconds"]
    print(f"Trained {name} on {events:,.0f} events in {seconds:.1f} s ({job.device}).")
    if measured := [f"{key} {job.metrics[key]:.3f}" for key in ("rmse", "ndcg") if key in job.metrics]:
        how = (
            "Kept from the version it started from"
            if "resumed" in job.metrics
            else "On a replay of the newest events"
        )
        print(f"{how}: {', '.join(measured)}.")
    if gains := {
        key.removeprefix("adds."): gain for key, gain in job.metrics.items() if key.startswith("adds.")
    }:
        ranked = sorted(gains, key=gains.__getitem__, reverse=True)
        shares = (
            f"{name} {math.expm1(gains[name]):+.1%}" if gains[name] else f"{name} dropped" for name in ranked
        )
        print(f"How much likelier each member makes the right item: {', '.join(shares)}.")
    print(f"Version {job.version} is live.")


@app.command()
def recommend(
    user: Annotated[str, typer.Argument(help="The user's id.")],
    k: Annotated[int | None, typer.Option("-k", "--k", help="How many items. The default is 10.")] = None,
    model: Model = None,
    category: Annotated[list[str] | None, typer.Option(help="Keep only this category.")] = None,
    rule: Annotated[
        str | None, typer.Option("--filter", metavar="JSON", help="Keep only what passes.")
    ] = None,
    repeats: Annotated[bool | None, typer.Option(help="Whether items that the user had may return.")] = None,
    scenario: Annotated[str | None, typer.Option(help="A stored request. The list is not counted.")] = None,
    explain: Annotated[bool, typer.Option("--explain", help="Say what is behind each item.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the API's answer.")] = False,
) -> None:
    """Print a user's best items."""
    import msgspec

    from penchant.records.requests import RecommendationRequest
    from penchant.serving.calls import Call
    from penchant.serving.engine import Engine

    request = RecommendationRequest.of(
        user=user,
        k=k,
        model=model,
        category=category,
        filter=rule and _value(rule),
        repeats=repeats,
        scenario=scenario,
        explain=explain or None,
        include=None if as_json else "item",
    )
    with deployment() as opened, closing(Engine(opened)) as engine:
        answer: Any = engine.answer([Call(request)])[0]
    if isinstance(answer, Exception):
        raise answer
    if as_json:
        print(json.dumps(msgspec.to_builtins(answer), ensure_ascii=False))
    elif answer.get("holdout"):
        print("This user is in the scenario's holdout, which gets no items.")
    elif not answer["items"]:
        print("No item is eligible. `penchant import` loads data, and `penchant status` counts it.")
    else:
        rows = [("item", "score", "source", "title", "reason"), *map(_row, answer["items"])]
        print_table([row if "reason" in answer["items"][0] else row[:-1] for row in rows])


def _row(entry: dict[str, Any]) -> tuple[str, ...]:
    title, reason = entry.get("item", {}).get("title"), entry.get("reason", {}).get("text")
    return entry["id"], f"{entry['score']:.3f}", entry["source"], title or "", reason or ""
