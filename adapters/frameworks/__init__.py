"""A host's agent on the log. One module translates for each framework, and the rest is shared."""

from .running import Streamed, agent_turn
from .turn import AgentTurn
from .tutor import AgentTutor

__all__ = ["AgentTurn", "AgentTutor", "Streamed", "agent_turn"]
