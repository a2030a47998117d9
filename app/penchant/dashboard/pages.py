"""What the pages share: rendering, and what a route may ask for."""

import json
from datetime import datetime
from typing import Annotated, Any
from urllib.parse import urlencode

import msgspec
from fastapi import Depends, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment, PackageLoader, StrictUndefined

from penchant.dashboard import PATH
from penchant.dashboard.background import Background
from penchant.errors import Invalid, Unavailable
from penchant.scalars import ago, from_micros
from penchant.serving.service import Service


def link(path: str, **query: object) -> str:
    """Ids go in the query string, where no character of theirs means anything."""
    given = {name: value for name, value in query.items() if value is not None}
    return f"{PATH}{path}?{urlencode(given)}" if given else f"{PATH}{path}"


def _moment(moment: datetime | int) -> str:
    moment = moment if isinstance(moment, datetime) else from_micros(moment)
    return f"{moment:%Y-%m-%d %H:%M}"


_templates = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals.update(link=link)
_templates.filters.update(
    ago=ago,
    moment=_moment,
    number=lambda value, form=",.0f": "–" if value is None else format(value, form),
    literal=lambda value: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False),
)


def page(request: Request, template: str, status: int = 200, /, **values: object) -> Response:
    shared = {"csrf": request.state.csrf, "path": request.scope["path"], "problem": None}
    return HTMLResponse(_templates.get_template(f"{template}.html").render(shared | values), status)


def go_to(path: str, **query: object) -> Response:
    return RedirectResponse(link(path, **query), 303)


def json_object(label: str, text: str) -> dict[str, Any]:
    """From a field that may be left empty."""
    try:
        return msgspec.json.decode(text.strip() or "{}", type=dict[str, Any])
    except (msgspec.DecodeError, RecursionError) as error:
        raise Invalid(f"{label}: this is a JSON object, and it cannot be read ({error}).") from error


async def _service(request: Request) -> Service:
    service: Service = request.state.service
    if not service.engine.database_answers:
        raise Unavailable("The database does not answer. Lists go on from the cache meanwhile.")
    return service


async def _form(request: Request) -> dict[str, str]:
    return dict(request.state.form)


async def _background(request: Request) -> Background:
    background: Background = request.app.state.background
    return background


Running = Annotated[Service, Depends(_service)]
Form = Annotated[dict[str, str], Depends(_form)]
Slow = Annotated[Background, Depends(_background)]
