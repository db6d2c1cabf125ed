"""What FastAPI cannot see for itself: the guard's tokens, and errors as problem details."""

from functools import cache

from fastapi import FastAPI

from ...domain.values import JsonObject
from .errors import MEDIA_TYPE, Problem

_ERRORS = {
    "400": "The body is not JSON.",
    "401": "The token is missing, unknown, expired or revoked.",
    "403": "The token may not do this.",
    "404": "No such chat, or it was erased.",
    "409": "The command was refused. Nothing was stored.",
    "413": "Past a limit of size or nesting.",
    "422": "A field is invalid; `detail` names it.",
    "429": "A learner is past the rate limit. Try again after `Retry-After` seconds.",
    "503": "The database is away. Try again after `Retry-After` seconds.",
}
_PROBLEM = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}


def document_tokens_and_problems(app: FastAPI) -> None:
    generate = app.openapi

    @cache
    def document() -> JsonObject:
        schema = generate()
        components = schema["components"]
        components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        components["schemas"]["Problem"] = Problem.model_json_schema()
        for stock in ("HTTPValidationError", "ValidationError"):
            del components["schemas"][stock]
        for path, operations in schema["paths"].items():
            is_open = path == "/healthz"
            for operation in operations.values():
                operation["security"] = [] if is_open else [{"token": []}]
                for status in ["503"] if is_open else _ERRORS:
                    described = {"description": _ERRORS[status], "content": _PROBLEM}
                    operation["responses"][status] = described
        return schema

    app.openapi = document
