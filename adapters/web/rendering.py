"""Templates, and the headers that every piece of HTML goes out with."""

import asyncio
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote

from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined

from ...projections.shown import shown_parts
from ..api.lanes import Lanes
from ..formats.registry import FORMATS
from ..http.context import USER
from ..http.prefix import url
from .prose import Prose

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
# Apart from the threads that reach the database, so that slow texts cannot use those up.
# A lane for each user, so that nobody's page waits for another's.
_RENDERERS = Lanes(16, "tutorlog-page")
_UNITS = (("y", 365 * 86400), ("mo", 30 * 86400), ("d", 86400), ("h", 3600), ("m", 60))


def age(moment: datetime) -> str:
    seconds = int((datetime.now(UTC) - moment).total_seconds())
    return next((f"{seconds // size}{unit}" for unit, size in _UNITS if seconds >= size), "now")


def _segment(text: str) -> str:
    return quote(text, safe="")


_TEMPLATES = Environment(
    loader=PackageLoader(__name__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.filters.update(age=age, segment=_segment, shown_parts=shown_parts)  # pyright: ignore
_TEMPLATES.globals.update(url=url, formats=FORMATS)  # pyright: ignore


async def render(template: str, **values: Any) -> str:
    def rendered() -> str:
        return _TEMPLATES.get_template(template).render(values, prose=Prose())

    return await asyncio.wrap_future(_RENDERERS.submit(USER.get(), rendered))


async def html(template: str, status: int = 200, **values: Any) -> HTMLResponse:
    return HTMLResponse(await render(template, **values), status, HEADERS)
