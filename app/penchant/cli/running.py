"""Commands that keep running: serve, worker and demo."""

import os
import shlex
from contextlib import nullcontext
from typing import TYPE_CHECKING, Annotated

import typer

from penchant.cli.common import deployment

if TYPE_CHECKING:
    from starlette.types import ASGIApp

app = typer.Typer()
Host = Annotated[str, typer.Option(help="The address to listen on.")]
Port = Annotated[int, typer.Option(min=1, max=65_535)]


@app.command()
def serve(
    host: Host = "127.0.0.1",
    port: Port = 8000,
    workers: Annotated[int, typer.Option(min=1, help="How many API processes to run.")] = 1,
    worker: Annotated[bool, typer.Option(help="Whether to run a training worker too.")] = True,
) -> None:
    """Run the API and a training worker."""
    _serve(host, port, workers, worker=worker)


def _serve(host: str, port: int, workers: int, *, worker: bool, instead: ASGIApp | None = None) -> None:
    from penchant import logs
    from penchant.api import server
    from penchant.processes import kept_running
    from penchant.training.worker import work

    with deployment() as opened:
        settings = opened.settings
        print(f"Penchant is starting on {server.url(host, port)}, with {opened.db}.")
        print(
            "It has a /dashboard, its routes are described at /docs, and `penchant keys` prints the keys.",
            flush=True,
        )
    logs.set_up(settings)
    server.check_free(host, port)
    with kept_running(work, settings) if worker else nullcontext():
        server.run(host, port, workers, instead)


@app.command("worker")
def run_worker() -> None:
    """Run a training worker alone. Any number may run."""
    from penchant.settings import Settings
    from penchant.training.worker import work

    work(Settings.load())


@app.command()
def demo(host: Host = "127.0.0.1", port: Port = 8000) -> None:
    """Serve a generated sample shop with a storefront, from a data folder of its own."""
    from penchant.api import server
    from penchant.cli.models import train
    from penchant.demo import sample_shop, storefront
    from penchant.settings import PREFIX, Settings
    from penchant.store import revisions, versions

    server.check_free(host, port)
    folder = Settings.load().folder() / "demo"
    # Sample data must never reach a real database, cache or model store, nor real keys the screen.
    for name in [name for name in os.environ if name.upper().startswith(PREFIX)]:
        del os.environ[name]
    os.environ.update({f"{PREFIX}DATA_DIR": str(folder), f"{PREFIX}PUBLIC_ATTRIBUTES": "price"})
    with deployment() as opened:
        with opened.db.read() as connection:
            if not revisions.latest(connection).head:
                sample_shop.fill(opened.db)
            trained, key = bool(versions.live(connection)), opened.keyring(connection).current
        if not trained:
            train(param=["seconds=8"])
        header, url = f"curl -H 'Authorization: Bearer {key('api')}'", server.url(host, port)
        print(f"\nOpen the storefront, and click a product:\n  {url}{storefront.PATH}/")
        print(f"Sign in to the dashboard with {key('admin')}:\n  {url}/dashboard")
        print(f"Ask for a shopper's list:\n  {header} '{url}/v1/recommendations?user=shopper-1&k=5'")
        click = f'{{"events": [{{"user": "shopper-1", "item": "{sample_shop.EXAMPLE_ITEM}"}}]}}'
        print(f"Send a click, and ask again:\n  {header} {url}/v1/events -d '{click}'")
        print(f"Use the other commands on this shop:\n  export {PREFIX}DATA_DIR={shlex.quote(str(folder))}\n")
        _serve(host, port, 1, worker=True, instead=storefront.beside_api(opened))
