"""The `TUTORLOG_` variables that choose and bound the tutor."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, Json, ValidationError
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from ...domain.errors import InvalidInput
from ...domain.limits import MAX_LEASE_SECONDS
from .tutor import TurnLimits

_DEFAULT = TurnLimits()


class TutorSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="TUTORLOG_", env_ignore_empty=True)

    model: str | None = None
    model_settings: Annotated[Json[dict[str, Any]] | None, NoDecode] = None
    prompt: Path | None = None
    max_messages: int | None = Field(default=None, ge=1)
    max_tokens: int | None = Field(default=None, ge=1)
    thinks_first: bool | None = None
    deck: Path | None = None
    # A conclusion and the word after it are two steps.
    max_steps: int = Field(default=_DEFAULT.max_steps, ge=2)
    step_timeout: float = Field(default=_DEFAULT.step_timeout, gt=0, allow_inf_nan=False)
    lease_seconds: float = Field(default=_DEFAULT.lease_seconds, gt=0, le=MAX_LEASE_SECONDS)


def read_settings(**given: Any) -> TutorSettings:
    try:
        return TutorSettings(**{name: v for name, v in given.items() if v is not None})
    except ValidationError as error:
        fault = error.errors()[0]
        name = str(fault["loc"][0]).upper()
        raise InvalidInput(f"invalid TUTORLOG_{name}: {fault['msg']}") from None
