"""The commands that show and replace keys."""

import math
import sys
import time
from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal

import typer

from penchant.cli.common import deployment, print_table
from penchant.errors import Conflict, Invalid

app = typer.Typer()
_SPREAD_SECONDS = 0.6  # within which every replica has looked for changes


@app.callback(invoke_without_command=True)
def keys(context: typer.Context) -> None:
    """Print the admin, API and public keys."""
    if context.invoked_subcommand:
        return
    with deployment() as opened, opened.db.read() as connection:
        keyring = opened.keyring(connection)
    current = {key.kind: keyring.current(key.kind) for key in sorted(keyring.keys)}
    print_table(list(current.items()))
    for key in keyring.keys:
        if key.expires < math.inf:
            print(f"An earlier {key.kind} key works until {_moment(key.expires)}.", file=sys.stderr)


@app.command()
def rotate(
    kind: Literal["admin", "api", "public", "tokens"],
    grace: Annotated[
        str | None,
        typer.Option(
            help="How long the old one still works, such as 2h or 0. The default is 24h, and 30d for tokens."
        ),
    ] = None,
) -> None:
    """Replace a key, or the secret that signs tokens."""
    from penchant.access import ANONYMOUS_SECONDS, SIGNING
    from penchant.scalars import parse_duration
    from penchant.settings import PREFIX
    from penchant.store import identity

    try:
        seconds = parse_duration(grace or (ANONYMOUS_SECONDS if kind == SIGNING else "24h"))
    except ValueError as error:
        raise Invalid(f"--grace: {error}.") from error
    with deployment() as opened:
        if kind in opened.settings.keys:
            raise Conflict(
                f"{PREFIX}{kind.upper()}_KEY sets this key. Put a new key and a space before the old one "
                "there, restart, and remove the old one once nothing uses it."
            )
        new, end = identity.rotate(opened.db, kind, timedelta(seconds=seconds)), time.time() + seconds
    time.sleep(_SPREAD_SECONDS)
    if kind != SIGNING:
        print(new)
    old = "Earlier tokens work" if kind == SIGNING else "The old key works"
    print(f"{old} {f'until {_moment(end)}' if seconds else 'no longer'}.", file=sys.stderr)


def _moment(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M} UTC"
