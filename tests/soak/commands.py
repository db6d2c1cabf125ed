"""The commands that clients send. Each carries its key into the log, so that it can be found."""

import time

import httpx

from support.chats import conclude, pose, record, reply, result, text, thinking, user
from tutorlog import ErasedChat, Refused, Unavailable

from .journal import ACKNOWLEDGED, REFUSED, UNKNOWN

# Few, so that clients collide.
CHATS = ("a", "b", "c")
# Its problems come from a host's tools, whose results are commands of their own.
HOSTED = CHATS[1]
ROLES = {
    "problems": [{"name": "quiz", "opens": "show", "closes": "grade", "statement": "statement"}]
}
_HOSTS_TOOLS = {"problem": "show", "conclude": "grade"}
ON_OPEN_CALLS = ("result", "approval")
LEASE_SECONDS = 0.02
TURN_SECONDS = 3
RACING = ("text", "thinking", "pose", "pose", "conclude", "conclude and pose", "dismiss")
RACING += ("result", "result", "approval", "retraction")
MIXED = (*RACING, *RACING, "lease", "start")
_OUTCOMES = {200: ACKNOWLEDGED, 201: ACKNOWLEDGED, 409: REFUSED, 503: UNKNOWN}
STEPS = {"pose": [pose], "conclude": [conclude], "conclude and pose": [conclude, pose]}


def step_of(command):
    key = command["key"]
    calls = [make(f"{key}-{index}") for index, make in enumerate(STEPS[command["kind"]])]
    if command["chat"] == HOSTED:
        calls = [{**call, "name": _HOSTS_TOOLS[call["name"]]} for call in calls]
    return reply(text(key), *calls)


def result_of(command):
    # The gate may replace the text.
    return {"call_id": command["call"], "text": "Done.", "details": {"key": command["key"]}}


def input_of(command):
    if command["kind"] == "thinking":
        return thinking(command["key"], command["problem"])
    return text(command["key"])


def new_chat_of(command):
    return {"title": command["key"], "picks": [{"id": "s1", "name": "Fractions"}]}


def record_of(chat_id):
    cycle = [user("Go on."), reply(pose()), result("p1", "problem")]
    cycle += [reply(conclude()), result("c1", "conclude")]
    return record(*cycle * 20, id=chat_id, title=chat_id)


def outcome_of(log, command):
    """Send a command through the Python API."""
    try:
        _send(log, command)
    except Refused:
        return {"outcome": REFUSED}
    except ErasedChat:
        # Erasure takes no key: its repeat says that the chat is gone.
        return {"outcome": ACKNOWLEDGED if command["kind"] == "erase" else REFUSED}
    except Unavailable as error:
        return {"outcome": UNKNOWN, "cause": str(error)}
    return {"outcome": ACKNOWLEDGED}


def _send(log, command):
    chat, key = command["chat"], command["key"]
    match command["kind"]:
        case "text" | "thinking":
            log.send(chat, input_of(command), idempotency_key=key)
        case "lease":
            log.take_lease(chat, input_of(command), seconds=LEASE_SECONDS, idempotency_key=key)
        case "turn":
            _outlast_lease(log, chat)
            with log.turn(
                chat, input_of(command), idempotency_key=key, seconds=TURN_SECONDS
            ) as turn:
                while not turn.ended:
                    turn.record_step(reply(text(f"{key}-reply")))
        case "dismiss":
            log.dismiss(chat, command["problem"], idempotency_key=key)
        case "result":
            log.record_result(chat, **result_of(command), idempotency_key=key)
        case "approval":
            log.await_approval(chat, command["call"], idempotency_key=key)
        case "retraction":
            log.retract_step(chat, idempotency_key=key)
        case "start":
            log.start_chat(**new_chat_of(command), idempotency_key=key)
        case "import":
            log.import_record(record_of(chat))
        case "erase":
            log.erase(chat)
        case _:
            log.record_step(chat, step_of(command), idempotency_key=key)


def _outlast_lease(log, chat):
    while log.state(chat).turn_running:
        time.sleep(0.05)


def outcome_over_http(client, address, command):
    path, body = _request_of(command)
    try:
        answer = client.post(address + path, json=body, headers={"Idempotency-Key": command["key"]})
    except httpx.TransportError:
        return {"outcome": UNKNOWN}
    return {"outcome": _OUTCOMES[answer.status_code]}


def _request_of(command):
    chat = f"/v1/chats/{command['chat']}"
    match command["kind"]:
        case "text" | "thinking":
            return f"{chat}/inputs", input_of(command)
        case "lease":
            return f"{chat}/lease?seconds={LEASE_SECONDS}", input_of(command)
        case "dismiss":
            return f"{chat}/dismissal", {"problem_call_id": command["problem"]}
        case "result":
            return f"{chat}/results", result_of(command)
        case "approval":
            return f"{chat}/approvals", {"call_id": command["call"]}
        case "retraction":
            return f"{chat}/retraction", {}
        case "start":
            return "/v1/chats", new_chat_of(command)
        case _:
            return f"{chat}/steps", {"format": "record", "message": step_of(command)}
