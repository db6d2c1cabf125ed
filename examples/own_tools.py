"""A tutor with tools of its own: two kinds of problem, and a question. Its model is a script.

python examples/own_tools.py
"""

import tomllib
from pathlib import Path

from tutorlog import TutorLog

ROLES = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())


def call(name, **arguments):
    return {"type": "toolCall", "id": name, "name": name, "arguments": arguments}


ESSAY = call("set_essay", title="Why do leaves fall?", rubric="Mentions water loss.")
REPLIES = [
    [call("ask_student", words="Which subject?", options=["Plants", "Rocks"])],
    [call("show_quiz", question="What do leaves take in?", options=["CO2", "N2"], answer="CO2")],
    # Too early: the quiz is still open, so the gate refuses this and the model tries again.
    [ESSAY],
    [call("grade_quiz", result="correct", feedback="Right."), ESSAY],
    [call("mark_essay", comments="Clear and short.")],
    [{"type": "text", "text": "That is all for today."}],
]


def as_input(state, words):
    if question := next((c for c in state.open_calls if c.awaiting == "answer"), None):
        return {"type": "answer", "call_id": question.call_id, "text": words}
    return {"type": "text", "text": words}


def take_turn(log, chat, words, replies):
    with log.turn(chat, as_input(log.state(chat), words)) as turn:
        while not turn.ended:
            # With a real model: send it `turn.transcript(...)` and your tools' schemas.
            step = turn.record_step({"content": next(replies)})
            for refusal in step.results:
                print(f"[gate] {refusal.text}")
            for allowed in step.open_calls:
                if not allowed.awaiting:
                    # Run the tool here. Only a clean result moves the slot.
                    turn.record_result(allowed.call_id, "Done.", position=allowed.position)


def main():
    replies = iter(REPLIES)
    with TutorLog(tool_roles=ROLES) as log:
        chat = log.start_chat(title="Own tools").id
        for words in ("Teach me.", "Plants", "CO2", "To save water in winter."):
            seen = log.state(chat).version
            take_turn(log, chat, words, replies)
            for message in log.messages(chat, cursor=seen):
                print(f"[{message.kind}] {message.text}", *message.shown.values())


if __name__ == "__main__":
    main()
