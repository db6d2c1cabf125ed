"""The tutor that the environment asks for."""

import os
from typing import Any

from ...domain.errors import InvalidInput
from .text_files import read_text
from .tutor import TurnLimits, Tutor


def tutor_from_settings(
    *,
    model: str | None = None,
    deck: str | os.PathLike[str] | None = None,
    agent: str | None = None,
) -> Tutor:
    """A model's tutor if `TUTORLOG_MODEL` is set, else a deck's. An argument beats both.

    `agent` is the `MODULE:NAME` of a host's own.
    """
    # Imported late, like the model's below, so that importing this name is cheap.
    from .environment import read_settings

    if model and deck:
        raise InvalidInput("name a model or a deck, not both")
    if agent and (model or deck):
        raise InvalidInput("an agent has its own model, so name no model or deck with it")
    settings = read_settings(model=model, deck=deck)
    limits = TurnLimits(settings.max_steps, settings.step_timeout, settings.lease_seconds)
    if agent:
        from ..frameworks.tutor import tutor_named

        return tutor_named(agent, limits, settings.max_messages, settings.max_tokens)
    if deck or not settings.model:
        from .deck.cards import SHIPPED_DECK, load_deck
        from .deck.tutor import DeckTutor

        return DeckTutor(load_deck(settings.deck or SHIPPED_DECK), limits=limits)
    prompt = read_text(settings.prompt, "prompt") if settings.prompt else None
    if prompt is not None and not prompt.strip():
        raise InvalidInput(f"the prompt {settings.prompt} is empty")
    try:
        from .model.tutor import ModelTutor
    except ModuleNotFoundError:
        raise InvalidInput(
            "a model needs the extra tutorlog[models]: pip install '.[models]'"
        ) from None
    model_settings: Any = settings.model_settings
    return ModelTutor(
        settings.model,
        prompt=prompt,
        settings=model_settings,
        max_messages=settings.max_messages,
        max_tokens=settings.max_tokens,
        thinks_first=settings.thinks_first,
        limits=limits,
    )
