"""Your own tutoring loop with the official OpenAI client.

    OPENAI_API_KEY=... python examples/openai_loop.py MODEL

Each line that you type is one turn. `OPENAI_BASE_URL` names any compatible server.
"""

import sys

from openai import APIError, OpenAI

from tutorlog import TutorLog

PROMPT = "You are a tutor. Pose with `problem`, give hints, and close with `conclude`."
MAX_STEPS = 8


def take_turn(log, client, model, chat, words):
    with log.turn(chat, {"type": "text", "text": words}) as turn:
        for _ in range(MAX_STEPS):
            try:
                completion = client.chat.completions.create(
                    model=model, tools=log.tools("openai"), **turn.request("openai", system=PROMPT)
                )
            except APIError as error:
                # True if the history was the cause: too long, a bad image or a stale signature.
                if turn.recover(error):
                    continue
                raise
            if completion.choices[0].finish_reason == "length":
                # It may be thinking that never reached its closing tag.
                print("The reply hit the token limit.", file=sys.stderr)
                break
            step = turn.record_step(completion, format="openai")
            # The gate has answered `problem` and `conclude`. Run your own tools here.
            for call in step.open_calls:
                turn.record_result(call.call_id, f"There is no tool {call.name}.", is_error=True)
            if turn.ended:
                break


def main(model):
    client = OpenAI()
    with TutorLog() as log:
        chat = log.start_chat(title="OpenAI loop").id
        for line in filter(str.strip, sys.stdin):
            seen = log.state(chat).version
            try:
                take_turn(log, client, model, chat, line.strip())
            except APIError as error:
                # The line is stored, so the next turn answers it too.
                print(f"No reply: {type(error).__name__}.", file=sys.stderr)
            # Show the learner's view: a reply itself holds the hidden solution.
            for message in log.messages(chat, cursor=seen):
                if message.role == "tutor":
                    print(f"[{message.kind}] {message.text}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
