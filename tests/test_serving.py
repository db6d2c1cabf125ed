"""The server starts and uses each dependency. `make lowest` runs this at their lowest versions."""

from support.chats import CASES
from support.server import serving
from support.turns import NEXT, outline, turn


def test_the_server_imports_tutors_renders_and_reports(db):
    with serving(db, CASES / "stuck-slot.json") as server:
        chat = server.start_chat()
        assert outline(turn(server, chat, NEXT)) == ["turn", "step", "end"]
        said = {"role": "assistant", "content": "**Half** is $\\frac{1}{2}$ <script>"}
        server.post(f"/v1/chats/{chat}/steps", json={"format": "openai", "message": said})
        page = server.get(f"/chats/{chat}").text
        for html in ("<strong>Half</strong>", "<mfrac>", "&lt;script&gt;"):
            assert html in page
        for path in (f"/chats/{chat}/replay", "/v1/feed", "/docs", "/openapi.json", "/metrics"):
            assert server.get(path).status_code == 200
        assert len(server.get("/v1/chats").json()["items"]) == 2
        assert server.get("/v1/chats?cursor=zzz").status_code == 422
