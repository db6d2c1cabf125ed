"""schemathesis, seeded, against the server's own OpenAPI document."""

import subprocess
import sys
from pathlib import Path

from support.chats import CASES
from support.server import TOKEN, serving

# Most requests go to chats that exist, or they would test nothing but the 404.
CONFIG = """
[dictionaries.chats]
values = ["clean-pose", "one-of-two-calls-answered", "teach-question-waiting", "dismissed"]

[parameters]
"path.chat_id" = { dictionary = "chats", probability = 0.8 }

[[operations]]
include-operation-id = "erase_chat"
parameters = { "path.chat_id" = "empty" }
"""


def test_no_request_gives_a_server_error_or_an_undocumented_answer(db, tmp_path):
    (tmp_path / "schemathesis.toml").write_text(CONFIG)
    checks = "not_a_server_error,status_code_conformance,response_schema_conformance"
    # Boundary values are slow and mostly try validation, so one store is enough for them.
    phases = "fuzzing" if db.startswith("postgres") else "coverage,fuzzing"
    with serving(db, CASES) as api:
        imported = api.get("/v1/feed?limit=1000").json()["next"]
        command = [
            *(Path(sys.executable).with_name("schemathesis"), "run", f"{api.url}/openapi.json"),
            *("--header", f"Authorization: Bearer {TOKEN}", "--checks", checks),
            *("--phases", phases, "--max-examples", "10", "--seed", "1"),
        ]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout
        added = api.get(f"/v1/feed?after={imported}&limit=1000").json()["items"]
        assert any(f'"{event["chat_id"]}"' in CONFIG and event["version"] > 6 for event in added)
        assert '"status": 500' not in api.logs()
