"""A drill without a model. All its progress is read from the log."""

import re
from collections import Counter

from ....domain.events import PicksMarked
from ....domain.parts import tool_call
from ....domain.roles import CONCLUDE, PROBLEM
from ....domain.values import JsonObject, as_list, as_object, as_text
from ....projections.active_problem import ActiveProblem
from ....projections.attempts import Attempt
from ..tutor import Cue, TurnLimits, Tutor
from .asking import ASKS_FOR_HINT, GIVES_UP, asks_to_go_on
from .cards import Card, Deck, load_deck
from .checking import Verdict, judge

_HINT_GIVEN = re.compile(r"\*\*Hint \d+ of \d+:\*\*")
_WAY_OUT = "say “give up” to see the solution"
_LAST_PROBLEM = "That was the last problem."
# None of these costs a hint.
_REMARKS = {
    Verdict.OTHER_FORM: "That has the right value, but not the form that is asked for.",
    Verdict.OTHER_UNIT: "That is not the unit that is asked for, so I have not marked it.",
    Verdict.ROUNDED: "That is close, but rounded. Give the exact value.",
    Verdict.INCOMPLETE: "That is part of the answer. Send all of it together.",
    Verdict.UNCLEAR: (
        "I cannot read that as one answer, so I have not marked it. "
        "Type just the result, or ask for a hint."
    ),
}
# Picks are a chat's first message, or follow the system prompt of an imported one.
_OPENING_EVENTS = 4


class DeckTutor(Tutor):
    """Poses due skills first, hints on a wrong answer and concludes on a right one."""

    is_deck = True

    def __init__(self, deck: Deck | None = None, *, limits: TurnLimits | None = None) -> None:
        self.deck = deck or load_deck()
        self.label = f"Deck tutor (no model): {self.deck.title}"
        self.picks = self.deck.skills
        self.limits = limits or self.limits
        self._cards = {card.statement: card for card in self.deck.problems}

    async def reply(self, cue: Cue) -> JsonObject:
        if problem := cue.turn.state.active_problem:
            return await self._judge(cue, problem)
        newest = await cue.log.messages(cue.turn.chat, limit=1, newest_first=True)
        if any(message.images for message in newest):
            return self._step(cue, "I cannot read a photo. Ask for a problem when you are ready.")
        cards = await self._picked_cards(cue)
        statements = {card.statement for card in cards}
        attempts = [a for a in await cue.log.attempts(cue.turn.chat) if a.statement in statements]
        posed = Counter(attempt.statement for attempt in attempts)
        rounds = min(posed[statement] for statement in statements)
        left = [card for card in cards if posed[card.statement] == rounds]
        round_is_over = rounds > 0 and len(left) == len(cards)
        # A dismissal starts no turn, so its round's tally is still to be given.
        if round_is_over and not await _has_tally(cue, attempts[-1]):
            return self._step(cue, _tally(attempts))
        if attempts and any(m.kind == "text" and not asks_to_go_on(m.text) for m in newest):
            only = "I only pose and mark problems, and cannot answer questions."
            return self._step(cue, f"{only} Say “next” when you want another.")
        if cue.is_first_step:
            again = "From the top. " if round_is_over else ""
            lead = f"{again}Problem {len(cards) - len(left) + 1} of {len(cards)}."
            card = await _most_due(cue, left)
            posing = {"statement": card.statement, "modelSolution": card.solution}
            return self._step(cue, lead, PROBLEM, {**posing, "target": card.skills})
        # After a conclusion, the learner says when to go on.
        return self._step(cue, f"{len(left)} to go.")

    async def _picked_cards(self, cue: Cue) -> list[Card]:
        picked = {
            as_text(as_object(pick).get(key))
            for entry in await cue.log.events(cue.turn.chat, limit=_OPENING_EVENTS)
            if entry.type == PicksMarked.__name__
            for pick in as_list(as_object(entry.data.get("details")).get("propositions"))
            for key in ("id", "name")
        }
        skills = {skill.id for skill in self.picks if picked & {skill.id, skill.name}}
        cards = self.deck.problems
        return [card for card in cards if skills.intersection(card.skills)] or cards

    async def _judge(self, cue: Cue, problem: ActiveProblem) -> JsonObject:
        since = await cue.log.messages(cue.turn.chat, cursor=problem.position)
        work = next((m for m in reversed(since.items) if m.kind in ("text", "thinking")), None)
        typed = work.text.strip() if work else "?"
        hints = sum(m.kind == "reply" and bool(_HINT_GIVEN.search(m.text)) for m in since)
        card = self._cards.get(problem.statement.strip())
        # Work in progress is not an answer, nor is a question unless it was committed as one.
        commit = work.commit if work else None
        is_final = not typed.endswith("?") if commit is None else commit
        mark = card and judge(typed, card.answers, statement=card.statement, exact=card.exact)
        if is_final and mark is Verdict.RIGHT:
            help_taken = f", with {hints} hint{'s' * (hints > 1)}" if hints else ""
            closing = {
                "outcome": "solvedWithHints" if hints else "solved",
                "verdict": f"Correct{help_taken}.",
                # R5 is the full solution.
                "rung": f"R{min(hints, 4)}",
            }
            return self._step(cue, "", CONCLUDE, closing)
        # Work in progress is shown to get help with it.
        wants_hint = commit is False or ASKS_FOR_HINT.search(typed)
        if work and work.images and not (GIVES_UP.search(typed) or wants_hint):
            return self._step(cue, "I cannot read a photo. Type your answer, or ask for a hint.")
        if GIVES_UP.search(typed):
            verdict = "Here is how it goes. Try one like it again soon."
            closing = {"outcome": "surrendered", "verdict": verdict, "rung": "R5", "retest": True}
            return self._step(cue, "", CONCLUDE, closing)
        if card is None:
            unknown = "This problem is not in my deck, so I cannot check it."
            return self._step(cue, f"{unknown} Set it aside, or {_WAY_OUT}.")
        is_guess = any(map(str.isdigit, typed)) and mark is not Verdict.UNCLEAR
        wants_hint = wants_hint or (typed.endswith("?") and not is_guess)
        if not (wants_hint or is_final):
            later = "Send yours when you are ready, or ask for a hint."
            return self._step(cue, f"I check only final answers. {later}")
        if not wants_hint and mark in _REMARKS:
            return self._step(cue, _REMARKS[mark])
        lead = "" if wants_hint else "Not quite. "
        if hints >= len(card.hints):
            return self._step(cue, f"{lead}I have no more hints. Try again, or {_WAY_OUT}.")
        hint = f"**Hint {hints + 1} of {len(card.hints)}:** {card.hints[hints]}"
        return self._step(cue, lead + hint)

    def _step(
        self, cue: Cue, text: str, tool: str | None = None, arguments: JsonObject | None = None
    ) -> JsonObject:
        cue.say(text)
        content = [{"type": "text", "text": text}] if text else []
        if tool:
            content.append(tool_call(f"deck_{cue.turn.state.version}", tool, arguments).block)
        return {"role": "assistant", "content": content, "provider": "tutorlog", "model": "deck"}


async def _most_due(cue: Cue, cards: list[Card]) -> Card:
    """The first in the deck's order, of those for the skill that has been due the longest."""
    state = cue.turn.state
    if state.learner is not None:
        for known in await cue.log.progress(state.learner, tenant=state.tenant):
            if known.due_at <= state.updated_at:
                for card in cards:
                    if known.skill in card.skills:
                        return card
    return cards[0]


async def _has_tally(cue: Cue, last: Attempt) -> bool:
    since = await cue.log.messages(cue.turn.chat, cursor=last.closed_position or last.position)
    return any(m.kind == "reply" and m.text.startswith(_LAST_PROBLEM) for m in since)


def _tally(attempts: list[Attempt]) -> str:
    outcomes = Counter({attempt.statement: attempt.outcome for attempt in attempts}.values())
    alone, helped = outcomes["solved"], outcomes["solvedWithHints"]
    return (
        f"{_LAST_PROBLEM} You solved {alone + helped} of {outcomes.total()}, "
        f"{alone} without a hint. Ask for another to go round again."
    )
