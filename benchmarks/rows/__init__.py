"""Each row takes a `Bench` and yields its lines of the table."""

from . import (
    bulk,
    clients,
    commands,
    formats,
    frameworks,
    http,
    media,
    own_tools,
    reads,
    totals,
    turns,
    writers,
)

ROWS = {
    "client": clients.whole_turn,
    "tutor": clients.built_in_tutor,
    "turn": turns.served_turn,
    "frameworks": frameworks.framework_turns,
    "step": turns.one_step,
    "tools": own_tools.declared_step,
    "problem": reads.active_problem,
    "summaries": reads.summaries,
    "totals": totals.across_chats,
    "transcript": reads.transcript,
    "cuts": reads.cut_transcript,
    "import": bulk.import_,
    "heal": bulk.heal,
    "read": formats.read,
    "repair": formats.repair_,
    "write": formats.write,
    "writers": writers.many_writers,
    "http": http.active_problem,
    "disk": bulk.disk,
    "memory": commands.peak_memory,
    "startup": commands.start_up,
    "export": bulk.export,
    "feed": bulk.feed,
    "routes": http.routes,
    "page": http.page,
    "streams": http.streaming_turns,
    "fronts": media.front_ends,
    "photos": media.photos,
}
WITHOUT_A_STORE = ("read", "repair")


async def measure(row, bench):
    return [line async for line in ROWS[row](bench)]
