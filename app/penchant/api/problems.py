"""Every failure as an RFC 9457 problem document."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from penchant.errors import Invalid, Problem, shown

MEDIA_TYPE = "application/problem+json"


class ProblemDocument(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    code: str = Field(description="Stable, for programs to act on.")
    detail: str = Field(description="The cause, and what to do.")


def respond(problem: Problem) -> Response:
    return _document(problem.status, problem.code, str(problem), problem.headers)


def handle_problems(app: FastAPI) -> None:
    for kind in (Problem, RequestValidationError, HTTPException, Exception):
        app.add_exception_handler(kind, handle)


async def handle(request: Request, error: Exception) -> Response:
    if isinstance(error, Problem):
        return respond(error)
    if isinstance(error, RequestValidationError):
        return respond(Invalid.of(map(_plain, error.errors())))
    if not isinstance(error, HTTPException):
        return respond(Problem("Penchant failed unexpectedly. Its log has the cause."))
    if error.status_code == HTTPStatus.BAD_REQUEST:
        return respond(Invalid("The body cannot be read as JSON. Send UTF-8, not nested too deeply."))
    detail = f"There is no {request.method} {shown(request.scope['path'])}. /docs lists the routes."
    return _document(error.status_code, HTTPStatus(error.status_code).name.lower(), detail, error.headers)


def _plain(fault: Mapping[str, Any]) -> Mapping[str, Any]:
    where, *place = fault["loc"]
    if fault["type"] == "json_invalid":
        return {
            **fault,
            "loc": (),
            "msg": f"The body is not JSON: {fault['ctx']['error']} at character {place[0]}",
        }
    return {**fault, "loc": place or [where]}


def _document(status: int, code: str, detail: str, headers: Mapping[str, str] | None) -> Response:
    document = ProblemDocument(title=HTTPStatus(status).phrase, status=status, code=code, detail=detail)
    return Response(document.model_dump_json(), status, headers, MEDIA_TYPE)
