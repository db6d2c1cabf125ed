"""`request` puts on the wire what `transcript` does, with each provider's official client."""

import json
from contextlib import ExitStack

import anthropic
import boto3
import openai
import pytest
from google import genai

from support.chats import call, record, reply, result, user
from support.other_providers import OtherProvider
from support.pictures import picture
from support.provider import Provider, Reply
from tutorlog import InvalidInput
from tutorlog.adapters.formats.registry import PROVIDERS

HISTORY = [
    {"role": "system", "content": "Be kind."},
    user([{"type": "text", "text": "¿Qué es?"}, picture()]),
    reply(call("read", "c1")),
    result("c1", "read", "½"),
    reply({"type": "text", "text": "A half."}),
    user("Why?"),
]


@pytest.fixture
def chat(sqlite_log):
    return sqlite_log.import_record(record(*HISTORY)).id


@pytest.fixture
def send(monkeypatch):
    """From a format and a client's keyword arguments to the body that the server got."""
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    with ExitStack() as stack:
        usual = stack.enter_context(Provider())
        other = stack.enter_context(OtherProvider({}, {}, {}))

        def send(name, arguments):
            usual.script(Reply("So."))
            if name == "gemini":
                options = {"base_url": other.url}
                with genai.Client(vertexai=False, api_key="x", http_options=options) as client:
                    client.models.generate_content(model="m", **arguments)
            elif name == "bedrock":
                keys = {"aws_access_key_id": "x", "aws_secret_access_key": "x"}
                client = boto3.client(
                    "bedrock-runtime", "us-east-1", endpoint_url=other.url, **keys
                )
                tools = {"tools": PROVIDERS[name].tools([("read", "Reads.", {})])}
                client.converse(modelId="m", toolConfig=tools, **arguments)
                client.close()
            elif name == "responses":
                with openai.OpenAI(base_url=other.url, api_key="x") as client:
                    client.responses.create(model="m", **arguments)
            elif name == "anthropic":
                with anthropic.Anthropic(base_url=usual.anthropic_url, api_key="x") as client:
                    client.messages.create(model="m", max_tokens=9, **arguments)
            else:
                with openai.OpenAI(base_url=usual.openai_url, api_key="x") as client:
                    client.chat.completions.create(model="m", **arguments)
            return (other.requests or usual.requests)[-1]

        yield send


def in_one_spelling(body):
    """Google's client writes URL-safe base64 and a key in snake case. Its API reads both ways."""
    written = json.dumps(body, sort_keys=True).replace("mime_type", "mimeType")
    return written.replace("-", "+").replace("_", "/")


@pytest.mark.parametrize("name", PROVIDERS)
def test_the_same_body_is_sent_again_and_again(sqlite_log, chat, send, name):
    plain = sqlite_log.transcript(chat, name)
    if name == "gemini":
        plain = {"contents": plain.pop("contents"), "config": plain}
    expected = send(name, plain)
    assert "A half." in str(expected)
    for _ in range(2):
        sent = send(name, sqlite_log.request(chat, name))
        assert in_one_spelling(sent) == in_one_spelling(expected)


@pytest.mark.parametrize("name", PROVIDERS)
def test_a_prompt_goes_before_the_chats_own_and_is_not_kept(sqlite_log, chat, name):
    with sqlite_log.turn(chat, {"type": "continue"}) as turn:
        before = turn.transcript(name)
        asked = str(turn.request(name, system="Be brief."))
        assert 0 <= asked.index("Be brief.") < asked.index("Be kind.")
        assert turn.transcript(name) == before


@pytest.mark.parametrize("name", ["anthropic", "bedrock", "mistral"])
def test_marking_a_requests_messages_leaves_the_next_one_alone(sqlite_log, chat, name):
    before = sqlite_log.transcript(chat, name)
    for message in sqlite_log.request(chat, name)["messages"]:
        message["cache_control"] = {"type": "ephemeral"}
    assert sqlite_log.request(chat, name) == before


def test_only_providers_have_clients(sqlite_log, chat):
    with pytest.raises(InvalidInput, match="invalid format"):
        sqlite_log.request(chat, "langchain")
