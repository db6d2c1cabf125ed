"""Every format that is read and written. In recognition, the earlier one wins a tie."""

import re
from typing import TYPE_CHECKING, Literal, TypeVar

from ...domain.errors import InvalidInput
from . import (
    ag_ui,
    anthropic,
    bedrock,
    compatible,
    gemini,
    langchain,
    mistral,
    openai,
    pydantic_ai,
    responses,
    vercel,
)
from .base import Format, ProviderFormat, WrittenFormat
from .record import RECORD

F = TypeVar("F")

_ALL: list[WrittenFormat] = [
    openai.OpenAI(),
    anthropic.Anthropic(),
    responses.Responses(),
    gemini.Gemini(),
    bedrock.Bedrock(),
    vercel.Vercel(),
    ag_ui.AgUi(),
    mistral.Mistral(),
    compatible.GeminiThroughOpenAI(),
    compatible.DeepSeek(),
    compatible.Kimi(),
    langchain.LangChain(),
    pydantic_ai.PydanticAI(),
]

FORMATS = {each.name: each for each in _ALL}
PROVIDERS = {each.name: each for each in _ALL if isinstance(each, ProviderFormat)}
READ: dict[str, Format] = {RECORD.name: RECORD, **FORMATS}
HISTORY_KEYS = tuple({each.history_key: None for each in READ.values()})
REPLIES: dict[str, Format] = {
    name: each for name, each in READ.items() if type(each).read_reply is not Format.read_reply
}
_TRUSTED = re.compile("|".join(each.trusted_as for each in PROVIDERS.values() if each.trusted_as))

# For the command line's and the HTTP API's own checks and help.
if TYPE_CHECKING:
    FormatName = ProviderName = ReplyFormatName = str
else:
    FormatName = Literal[*FORMATS]
    ProviderName = Literal[*PROVIDERS]
    ReplyFormatName = Literal[*REPLIES]


def needs_filter(api: str) -> bool:
    """Whether a reply's text may hold the model's thinking, or a call that was not parsed."""
    return not _TRUSTED.search(api)


def named(name: object, among: dict[str, F]) -> F:
    if not isinstance(name, str) or name not in among:
        raise InvalidInput(f"invalid format: must be one of {', '.join(map(repr, among))}")
    return among[name]
