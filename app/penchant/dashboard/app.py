"""Puts the dashboard together, behind a guard that no page can be added without."""

from hmac import compare_digest
from urllib.parse import parse_qsl

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.middleware.base import RequestResponseEndpoint
from starlette.types import ASGIApp, Receive, Scope, Send

from penchant.dashboard import PATH, experiments, explorer, models, overview, sessions
from penchant.dashboard.background import Background
from penchant.dashboard.pages import go_to, page
from penchant.errors import Forbidden, Invalid, NotFound, Problem, TooLarge

_STATIC, _SIGN_IN = f"{PATH}/static", f"{PATH}/sign-in"
_MOST_FORM_BYTES = 2**20
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
}


class Dashboard:
    """Takes the requests under its path, and passes on the others."""

    def __init__(self, app: ASGIApp) -> None:
        self._others, self._pages = app, FastAPI(openapi_url=None, redirect_slashes=False)
        self._pages.state.background = Background()
        for routes in (overview, models, explorer, experiments):
            self._pages.include_router(routes.router, prefix=PATH)
        self._pages.post(_SIGN_IN)(_sign_in)
        for path in (_SIGN_IN, f"{PATH}/"):
            self._pages.get(path)(lambda: go_to(""))
        self._pages.post(f"{PATH}/sign-out")(_sign_out)
        self._pages.mount(_STATIC, StaticFiles(packages=[(__package__, "static")]))
        self._pages.middleware("http")(_guard)
        for kind in (Problem, RequestValidationError, HTTPException):
            self._pages.add_exception_handler(kind, _show_problem)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await (self._pages if scope.get("path", "").startswith(PATH) else self._others)(scope, receive, send)


async def _guard(request: Request, call_next: RequestResponseEndpoint) -> Response:
    state, path = request.state, request.scope["path"]
    state.csrf = sessions.csrf_token(state.service, request.cookies.get(sessions.COOKIE, ""))
    is_static = path.startswith(f"{_STATIC}/")
    try:
        if request.method not in ("GET", "HEAD"):
            state.form = await _form(request)
            if state.csrf and path != _SIGN_IN:
                _check(compare_digest(state.form.get("csrf", "").encode(), state.csrf.encode()))
        if state.csrf or is_static or path == _SIGN_IN:
            response = await call_next(request)
        else:
            wanted = f"{request.scope['raw_path'].decode('latin-1')}?{request.url.query}".removesuffix("?")
            response = page(
                request,
                "sign_in",
                200 if request.method == "GET" else 403,
                next=wanted if request.method == "GET" else PATH,
            )
    except Problem as problem:
        response = await _show_problem(request, problem)
    response.headers.update(_HEADERS | {"Cache-Control": "no-cache" if is_static else "no-store"})
    return response


async def _form(request: Request) -> dict[str, str]:
    # This also covers signing in, which has no session to hold a token.
    _check(request.headers.get("sec-fetch-site", "same-origin") == "same-origin")
    body = b""
    async for chunk in request.stream():
        if len(body := body + chunk) > _MOST_FORM_BYTES:
            raise TooLarge("The form is over 1 MiB.")
    return dict(parse_qsl(body.decode(errors="replace"), keep_blank_values=True))


def _check(is_own_form: bool) -> None:
    if not is_own_form:
        raise Forbidden("This form is out of date, or came from another site. Load its page again.")


def _sign_in(request: Request) -> Response:
    form = request.state.form
    wanted = form.get("next", "")
    if (cookie := sessions.begin(request.state.service, form.get("key", "").strip())) is None:
        request.state.csrf = None
        return page(request, "sign_in", 403, next=wanted, problem="That is not the admin key.")
    response = go_to(wanted.removeprefix(PATH) if wanted.startswith(f"{PATH}/") else "")
    # A proxy may have taken the TLS off, but the browser says where it is.
    secure = request.headers.get("origin", str(request.url)).startswith("https:")
    response.set_cookie(
        sessions.COOKIE, cookie, sessions.SECONDS, path=PATH, secure=secure, httponly=True, samesite="strict"
    )
    return response


def _sign_out() -> Response:
    response = go_to("")
    response.delete_cookie(sessions.COOKIE, PATH)
    return response


async def _show_problem(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        error = Invalid.of({**fault, "loc": fault["loc"][1:]} for fault in error.errors())
    problem = error if isinstance(error, Problem) else NotFound("There is no such page.")
    return page(request, "problem", problem.status, problem=str(problem))
