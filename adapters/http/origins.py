"""Which other sites' pages may call the API. They need a bearer token: the cookie never counts."""

import os
import re

from fastapi import FastAPI
from starlette.middleware.cors import CORSMiddleware

from ...domain.errors import InvalidInput

_SETTING = "TUTORLOG_ALLOWED_ORIGINS"
_ORIGIN = re.compile(r"\*|[a-z][a-z0-9+.-]*://[^/*?#@]+")
# Browsers leave these out of an origin.
_USUAL_PORT = re.compile(r"(http://.*):80|(https://.*):443")


def allow_origins(app: FastAPI) -> None:
    if origins := [
        _origin(each) for each in os.environ.get(_SETTING, "").replace(",", " ").split()
    ]:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=origins,
            allow_methods=["*"],
            allow_headers=["*"],
            expose_headers=["Retry-After", "X-Request-Id"],
        )


def _origin(written: str) -> str:
    origin = written.lower().removesuffix("/")
    if not _ORIGIN.fullmatch(origin):
        raise InvalidInput(f"invalid {_SETTING}: write {written!r} like https://app.example.com")
    usual = _USUAL_PORT.fullmatch(origin)
    return usual[1] or usual[2] if usual else origin
