"""`practice`: a chat with the built-in tutor, in the terminal."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from ...domain.errors import InvalidInput
from ...domain.inputs import Pick
from ..api.log import TutorLog
from .options import DB, Agent, Database, LearnersTenant
from .tool_roles import RolesFile, read_roles


def practice(
    chat: Annotated[
        str | None, typer.Argument(metavar="[CHAT]", help="A chat to go on with.")
    ] = None,
    db: Database = DB,
    skill: Annotated[
        list[str] | None,
        typer.Option(help="A skill of the deck or, with a model, any topic. Can be repeated."),
    ] = None,
    learner: Annotated[str | None, typer.Option(metavar="ID", help="Whose chat it is.")] = None,
    tenant: LearnersTenant = None,
    model: Annotated[
        str | None, typer.Option(metavar="PROVIDER:NAME", help="Instead of TUTORLOG_MODEL.")
    ] = None,
    deck: Annotated[
        Path | None, typer.Option(readable=False, help="A TOML deck, instead of TUTORLOG_DECK.")
    ] = None,
    agent: Agent = None,
    roles_file: RolesFile = None,
) -> None:
    """Practise in the terminal: with the model in TUTORLOG_MODEL, or else from a deck."""
    # Imported late, so that no other command waits for them.
    from ..tutor.settings import tutor_from_settings
    from .practice_session import PracticeSession

    if chat is not None and (skill or learner or tenant or roles_file):
        raise InvalidInput("--skill, --learner, --tenant and --tool-roles are for a new chat")
    tutor = tutor_from_settings(model=model, deck=deck, agent=agent)
    named = dict.fromkeys(skill or [])
    picks = [_of_deck(n, list(tutor.picks)) if tutor.is_deck else _topic(n) for n in named]
    if sys.stdin.isatty():
        # Importing it gives `input` line editing. Windows has its own.
        with suppress(ImportError):
            import readline  # noqa: F401  # pyright: ignore[reportUnusedImport]
    with TutorLog(db, create=chat is None, tool_roles=read_roles(roles_file)) as log:
        if chat is None:
            title = ", ".join(pick["name"] for pick in picks) or "Practice"
            chat = log.start_chat(title=title, learner=learner, tenant=tenant, picks=picks).id
        PracticeSession(log, chat, tutor).run()


def _of_deck(name: str, skills: list[Pick]) -> dict[str, str]:
    for skill in skills:
        if name.casefold() in (skill.id.casefold(), skill.name.casefold()):
            return skill.model_dump()
    offered = ", ".join(skill.id for skill in skills) or "none"
    raise InvalidInput(f"the deck has no skill {name!r}; it has: {offered}")


def _topic(name: str) -> dict[str, str]:
    return {"id": name, "name": name}
