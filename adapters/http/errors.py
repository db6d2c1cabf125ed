"""Errors as RFC 9457 problem details."""

import re
from collections.abc import Mapping
from http import HTTPMethod, HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.routing import Match, Mount

from ...domain import errors
from ...domain.validation import described
from ..plain_json import mended
from ..telemetry import logger

MEDIA_TYPE = "application/problem+json"
_RETRY_AFTER = {"Retry-After": "1"}
_STATUSES: dict[type[errors.TutorLogError], int] = {
    errors.TooLarge: 413,
    errors.InvalidInput: 422,
    errors.UnknownChat: 404,
    errors.UnknownImage: 404,
    errors.Refused: 409,
    errors.UnreadableLog: 409,
    errors.TutorLogError: 503,
}


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    detail: str
    code: str = Field(description="A stable name for the cause, such as `turn_running`.")


def problem(
    status: int, detail: str, code: str | None = None, headers: Mapping[str, str] | None = None
) -> Response:
    known = HTTPStatus(status)
    body = Problem(
        title=known.phrase, status=status, detail=mended(detail), code=code or known.name.lower()
    )
    return Response(body.model_dump_json(), status, headers, MEDIA_TYPE)


def answer_errors_with_problems(app: FastAPI) -> None:
    app.add_exception_handler(errors.TutorLogError, _refusal)
    app.add_exception_handler(TimeoutError, _timed_out)
    app.add_exception_handler(MemoryError, _out_of_memory)
    app.add_exception_handler(HTTPException, _http_error)
    app.add_exception_handler(RequestValidationError, _invalid_request)
    app.add_exception_handler(ClientDisconnect, _disconnected)
    app.add_exception_handler(Exception, _fault)


async def _refusal(request: Request, error: Any) -> Response:
    status = next(code for kind, code in _STATUSES.items() if isinstance(error, kind))
    code = re.sub(r"(?<!^)(?=[A-Z])", "_", type(error).__name__).lower()
    if status != 503:
        return problem(status, str(error), code)
    # The cause names hosts and paths, which are for the operator alone.
    logger().error("database_unavailable", cause=str(error))
    detail = "the database cannot be used now; repeat a write with its Idempotency-Key"
    return problem(status, detail, code, _RETRY_AFTER)


async def _timed_out(request: Request, error: Any) -> Response:
    return await _refusal(request, errors.Unavailable("the database did not answer in time"))


async def _out_of_memory(request: Request, error: Any) -> Response:
    logger().error("out_of_memory")
    return problem(503, "the server ran out of memory", "out_of_memory", _RETRY_AFTER)


async def _http_error(request: Request, error: Any) -> Response:
    headers = {"Allow": _allowed(request)} if error.status_code == 405 else error.headers
    return problem(error.status_code, str(error.detail), headers=headers)


def _allowed(request: Request) -> str:
    """The router names only the methods of the first route with this path."""
    asked = {name: request.scope[name] for name in ("type", "path", "headers")}
    asked["root_path"] = request.scope.get("root_path", "")
    methods = {
        method.value
        for method in HTTPMethod
        for route in request.app.routes
        if not isinstance(route, Mount)
        and route.matches({**asked, "method": method.value})[0] is Match.FULL
    }
    # No route has the path of a static file, which can only be read.
    methods = methods or {"GET"}
    return ", ".join(sorted(methods | {"HEAD"} if "GET" in methods else methods))


async def _invalid_request(request: Request, error: Any) -> Response:
    return problem(422, described(error.errors()), "invalid_input")


async def _disconnected(request: Request, error: Any) -> Response:
    return problem(400, "the client went away before its body was complete")


async def _fault(request: Request, error: Any) -> Response:
    return problem(500, "tutorlog failed; its log has the cause")
