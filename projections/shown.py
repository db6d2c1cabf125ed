"""A problem's `shown` arguments, which can be any JSON, as words for a screen."""

from typing import Any

from ..domain.values import JsonObject, as_list, as_object, as_text, spelled_out


def shown_parts(shown: JsonObject) -> list[tuple[str, str | list[str]]]:
    """Each argument that holds something, by name: a text, or a list of choices."""
    return [
        (name, list(map(_words, items)) if (items := as_list(value)) else _words(value))
        for name, value in shown.items()
        if value not in (None, "", [], {})
    ]


def _words(value: Any) -> str:
    fields = as_object(value)
    return as_text(fields.get("label")) or as_text(fields.get("text")) or spelled_out(value)
