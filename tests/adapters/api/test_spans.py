import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from support.chats import SOLUTION, pose, reply, text
from tutorlog import Refused


@pytest.fixture
def exporter(monkeypatch):
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    # The global provider can be set only once in a process.
    monkeypatch.setattr(trace, "get_tracer_provider", lambda: provider)
    return exporter


def test_a_turn_holds_its_steps_and_no_span_holds_text(sqlite_log, exporter):
    chat = sqlite_log.start_chat(title="secret", tenant="north", metadata={"a": "secret"}).id
    with sqlite_log.turn(chat, text("secret")) as turn:
        turn.record_step(reply(pose()))
    with pytest.raises(Refused, match="secret"):
        sqlite_log.dismiss(chat, "secret")
    with pytest.raises(ValueError, match="secret"), sqlite_log.turn(chat, text("More.")):
        raise ValueError("secret")

    finished = exporter.get_finished_spans()
    first = {span.name.removeprefix("tutorlog."): span for span in reversed(finished)}
    assert first["record_step"].parent == first["step"].context
    assert first["step"].parent == first["turn"].context
    assert first["step"].start_time < first["record_step"].start_time
    counts = {"tutorlog.steps": 1, "tutorlog.calls.acked": 1, "tutorlog.tenant": "north"}
    assert counts.items() <= first["turn"].attributes.items()
    assert {span.attributes["tutorlog.chat_id"] for span in finished} == {chat}
    failed = {s.name: s.attributes["error.type"] for s in finished if not s.status.is_ok}
    assert failed == {"tutorlog.dismiss": "Refused", "tutorlog.turn": "ValueError"}
    exported = "".join(span.to_json() for span in finished)
    assert "secret" not in exported
    assert SOLUTION not in exported
