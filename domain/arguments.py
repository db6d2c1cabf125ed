"""Tool arguments as the model meant them. Models often JSON-encode a value twice."""

from typing import Any

from pydantic_core import from_json

from .roles import OWN_PROBLEM, ProblemKind
from .values import JsonObject, as_object

_JSON_STARTS = frozenset('"[{ntf')


def as_meant(arguments: Any, kind: ProblemKind = OWN_PROBLEM) -> JsonObject:
    """The arguments with any second encoding undone; empty if they are not an object."""
    written = as_object(arguments) or as_object(unwrapped(unwrapped(arguments)))
    meant = written
    for name, value in written.items():
        if type(value) is str and (value[:1] in _JSON_STARTS or name == kind.skills):
            inner = unwrapped(value) if value[:1] in _JSON_STARTS else value
            # As prose, `null` and `[1, 2]` are words.
            if name not in (kind.statement, kind.solution, kind.verdict) or type(inner) is str:
                meant = dict(written) if meant is written else meant
                meant[name] = inner
    if meant is written:
        return written
    # Quotes can be part of an answer, so they go only if the statement was wrapped too.
    if kind.solution in written and meant.get(kind.statement) == written.get(kind.statement):
        meant[kind.solution] = written[kind.solution]
    if type(meant.get(kind.skills)) is str:
        meant[kind.skills] = [meant[kind.skills]]
    return meant


def unwrapped(value: Any) -> Any:
    """What a string holds if it is JSON, else the value itself."""
    if type(value) is not str:
        return value
    try:
        return from_json(value, allow_inf_nan=False)
    except ValueError:
        return value
