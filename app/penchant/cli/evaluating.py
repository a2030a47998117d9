"""The evaluate command."""

import json
import time
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer

from penchant.cli.common import deployment, progress_bar
from penchant.cli.models import TuneSeconds, train_request
from penchant.errors import Invalid

app = typer.Typer()
_PLOT_ENDINGS = (".png", ".svg", ".pdf")


@app.command()
def evaluate(
    models: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[MODEL]...",
            help="Such as als, or mf:factors=8,implicit=false. Without any, all that suit.",
        ),
    ] = None,
    split: Annotated[
        Literal["time", "random", "last", "replay"], typer.Option(help="Which events are held out.")
    ] = "time",
    test_share: Annotated[
        float, typer.Option(min=0.001, max=0.9, help="The share of events held out.")
    ] = 0.2,
    k: Annotated[int, typer.Option("-k", "--k", min=1, max=500, help="The length of a list.")] = 10,
    sampled: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Rank among N other items, not all.")
    ] = None,
    repeats: Annotated[bool, typer.Option(help="Whether items that a user had may be listed again.")] = False,
    lists: Annotated[int, typer.Option(min=1, help="The most lists to ask for.")] = 2_000,
    seed: Annotated[int, typer.Option(min=0, help="Seeds the split and the samples.")] = 0,
    tune: Annotated[
        bool, typer.Option("--tune", help="Search each model's parameters on the training part.")
    ] = False,
    tune_seconds: TuneSeconds = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print JSON, with each model's parameters.")
    ] = False,
    plot: Annotated[Path | None, typer.Option(dir_okay=False, help="Draw a .png, .svg or .pdf too.")] = None,
) -> None:
    """Compare models on the stored data. Nothing is made live."""
    from penchant import cluster
    from penchant.cli import comparison
    from penchant.training import material
    from penchant.training.judging import compare
    from penchant_models import registry
    from penchant_models.evaluation.exam import Exam
    from penchant_models.evaluation.splits import Plan
    from penchant_models.run import Run

    if plot and (plot.suffix.lower() not in _PLOT_ENDINGS or not plot.parent.is_dir()):
        raise Invalid(
            f"--plot takes a name that ends in {', '.join(_PLOT_ENDINGS)}, in a folder that exists."
        )
    orders = {}
    for label in models or registry.MODELS:
        name, _, params = label.partition(":")
        orders[label] = train_request(name, params.split(",") if params else [], tune, tune_seconds).checked()
    with deployment() as opened, cluster.joined(opened.settings) as nodes, progress_bar() as show:
        reading = Run(opened.settings.device, partial(show, "Encoding titles"))
        data = material.gather(opened, reading, meanings=True).data
        exam = Exam(data, Plan(split, test_share, k, sampled, repeats, lists, seed=seed))
        if exam.is_empty:
            raise Invalid(
                "This split holds out no event that shows liking. Import more events, or try another split."
            )
        results = {}
        for label, order in orders.items():
            if models or exam.has_ratings or not registry.model_type(order.model).traits.needs_ratings:
                report = partial(show, f"Evaluating {label}")
                run = Run(opened.settings.device, report, clock=time.monotonic, cluster=nodes)
                results[label] = compare(order.model, order.params, exam, order.tune_seconds, run)
    if as_json:
        rows = [result.model_dump() for result in results.values()]
        print(json.dumps({"plan": asdict(exam.plan), "models": rows}))
    else:
        comparison.print_results(results, k, tuned=bool(tune or tune_seconds))
    if not any(result.metrics for result in results.values()):
        raise typer.Exit(1)
    if plot:
        comparison.draw(results, k, plot)
