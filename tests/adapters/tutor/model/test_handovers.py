"""A chat moves between the built-in tutor and a host's own loop with its signatures."""

import json

import pytest

from support.chats import text
from support.other_providers import gemini_signature
from support.provider import Reply, Thinking
from support.provider_rules import check
from support.turns import POSE

HOSTS = gemini_signature("host")
OWN_REPLIES = {
    "gemini": {"role": "model", "parts": [{"text": "Look again.", "thoughtSignature": HOSTS}]},
    "responses": {
        "output": [
            {"type": "reasoning", "id": "rs_host", "summary": [], "encrypted_content": HOSTS},
            {"type": "message", "id": "msg_host", "role": "assistant", "content": "Look again."},
        ]
    },
}


@pytest.mark.parametrize("api", OWN_REPLIES)
def test_each_sends_back_what_the_other_was_given(api, learner, provider):
    log, chat = learner.log, learner.chat
    learner.sends(text("Quiz me."), Reply(Thinking("Hm."), "Try this.", POSE))
    log.send(chat, text("2/7"))
    check(api, request := log.transcript(chat, api), owed=True)
    assert (gemini_signature(1) if api == "gemini" else "signature-1") in json.dumps(request)
    log.record_step(chat, OWN_REPLIES[api], format=api)
    learner.sends(text("Help?"), Reply(Thinking("So."), "Twelfths."))
    assert HOSTS in json.dumps(provider.requests[-1])
