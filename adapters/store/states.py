"""The `state` column. msgspec writes and checks it much faster than pydantic does."""

from typing import Any, TypedDict, TypeVar, cast

from msgspec import json
from pydantic import BaseModel

from ...projections.active_problem import ActiveProblem
from ...projections.summary import CallCounts, CallRef, ChatState

M = TypeVar("M", bound=BaseModel)


def _form_of(model: type[BaseModel], *only: str, **inner: Any) -> Any:
    """The model's fields as a `TypedDict`, with the forms of its `inner` models."""
    types = {name: field.annotation for name, field in model.model_fields.items()} | inner
    return cast("Any", TypedDict)(model.__name__, {name: types[name] for name in only or types})


_INNER = {
    "active_problem": _form_of(ActiveProblem) | None,
    "open_calls": list[_form_of(CallRef)],
    "calls": _form_of(CallCounts),
}
_decode_state = json.Decoder(_form_of(ChatState, **_INNER)).decode
_decode_problem = json.Decoder(_form_of(ChatState, "active_problem", **_INNER)).decode
_encode = json.Encoder(enc_hook=vars).encode
_SLOTS = ("__dict__", "__pydantic_fields_set__", "__pydantic_extra__", "__pydantic_private__")
_set_fields, _set_given, _set_extra, _set_private = (vars(BaseModel)[s].__set__ for s in _SLOTS)
_names: dict[type[BaseModel], set[str]] = {}


def state_column(state: ChatState) -> str:
    return _encode(state).decode()


def state_in(column: str | bytes) -> ChatState:
    """Raises `ValueError` if it is damaged."""
    fields = _decode_state(column)
    fields["calls"] = _made(CallCounts, fields["calls"])
    if problem := fields["active_problem"]:
        fields["active_problem"] = _made(ActiveProblem, problem)
    if calls := fields["open_calls"]:
        fields["open_calls"] = [_made(CallRef, call) for call in calls]
    return _made(ChatState, fields)


def problem_in(column: str | bytes) -> ActiveProblem | None:
    problem = _decode_problem(column)["active_problem"]
    return problem and _made(ActiveProblem, problem)


def _made(model: type[M], fields: dict[str, Any]) -> M:
    """As `model_construct` does, without its search for aliases and defaults."""
    if model not in _names:
        # Its serializer is deferred, and it is validation that would build it.
        model.model_rebuild()
        _names[model] = set(fields)
    made = object.__new__(model)
    _set_fields(made, fields)
    _set_given(made, _names[model])
    _set_extra(made, None)
    _set_private(made, None)
    return made
