"""An event-sourced backend for AI tutoring chats: a call counts only through its clean ack."""

from importlib import import_module
from typing import TYPE_CHECKING

from .adapters.api.answers import GateResult, Imported, OpenCall, Step, TurnLease
from .adapters.api.async_log import AsyncTurn, AsyncTutorLog
from .adapters.api.log import TutorLog
from .adapters.api.repair import Repaired, repair
from .adapters.api.turn import Turn
from .adapters.http.mounting import mount
from .adapters.store.application import ChatApplication
from .adapters.store.heal import HealReport
from .adapters.tutor.events import TurnEvent
from .adapters.tutor.failures import Failure, TutorFailed
from .adapters.tutor.run_turn import run_turn, run_turn_async
from .adapters.tutor.settings import tutor_from_settings
from .adapters.tutor.tutor import TurnLimits, Tutor
from .domain import events
from .domain.declarations import ProblemTools, QuestionTool, ToolRoles
from .domain.errors import (
    Contradiction,
    ErasedChat,
    ForeignTools,
    InvalidInput,
    KeyReused,
    NewerFormat,
    Refused,
    StoreError,
    TooLarge,
    TurnLost,
    TurnRunning,
    TutorLogError,
    Unavailable,
    UnknownChat,
    UnknownImage,
    UnreadableLog,
)
from .domain.inputs import (
    AnswerInput,
    ContinueInput,
    EditInput,
    NextInput,
    Pick,
    RegenerateInput,
    TextInput,
    ThinkingInput,
)
from .projections.active_problem import ActiveProblem
from .projections.attempts import Attempt
from .projections.findings import Finding
from .projections.fold import ChatFold
from .projections.learner_view import Message
from .projections.log_entries import FeedEntry, FeedPage, LogEntry
from .projections.model import Page
from .projections.progress import SkillProgress, SkillResults
from .projections.replay import Report
from .projections.standing import ChatCounts
from .projections.summary import ChatState
from .projections.usage import Usage

if TYPE_CHECKING:
    from .adapters.tutor.deck.cards import load_deck
    from .adapters.tutor.deck.tutor import DeckTutor
else:
    # The deck's patterns take a while to compile, and few programs use it.
    _IN_THE_DECK = {"load_deck": "cards", "DeckTutor": "tutor"}

    def __getattr__(name: str) -> object:
        if name not in _IN_THE_DECK:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f".adapters.tutor.deck.{_IN_THE_DECK[name]}", __name__), name)


__all__ = [
    "ActiveProblem",
    "AnswerInput",
    "AsyncTurn",
    "AsyncTutorLog",
    "Attempt",
    "ChatApplication",
    "ChatCounts",
    "ChatFold",
    "ChatState",
    "ContinueInput",
    "Contradiction",
    "DeckTutor",
    "EditInput",
    "ErasedChat",
    "Failure",
    "FeedEntry",
    "FeedPage",
    "Finding",
    "ForeignTools",
    "GateResult",
    "HealReport",
    "Imported",
    "InvalidInput",
    "KeyReused",
    "LogEntry",
    "Message",
    "NewerFormat",
    "NextInput",
    "OpenCall",
    "Page",
    "Pick",
    "ProblemTools",
    "QuestionTool",
    "Refused",
    "RegenerateInput",
    "Repaired",
    "Report",
    "SkillProgress",
    "SkillResults",
    "Step",
    "StoreError",
    "TextInput",
    "ThinkingInput",
    "TooLarge",
    "ToolRoles",
    "Turn",
    "TurnEvent",
    "TurnLease",
    "TurnLimits",
    "TurnLost",
    "TurnRunning",
    "Tutor",
    "TutorFailed",
    "TutorLog",
    "TutorLogError",
    "Unavailable",
    "UnknownChat",
    "UnknownImage",
    "UnreadableLog",
    "Usage",
    "events",
    "load_deck",
    "mount",
    "repair",
    "run_turn",
    "run_turn_async",
    "tutor_from_settings",
]
