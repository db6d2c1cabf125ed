"""A link that was mistyped or cut off gets a page that says so, and never blames erasure."""

import pytest

REPLAY = "/chats/example-stuck-slot/replay?at="


@pytest.mark.parametrize("at", ["abc", "2.5", "%00", "<b>", pytest.param("9" * 5000, id="huge")])
def test_a_replay_opens_without_an_event_that_it_cannot_read(deck, at):
    page = deck.get(REPLAY + at)
    assert page.status_code == 200
    assert "is not an event" in page.text
    assert "“<b>”" not in page.text


def test_a_number_past_either_end_is_that_end(deck):
    last = deck.get("/v1/chats/example-stuck-slot").json()["version"]
    for at, shown in [(-1, 1), (0, 1), (10**30, last), ("", last)]:
        assert f'data-at="{shown}"' in deck.get(f"{REPLAY}{at}").text


@pytest.mark.parametrize(
    "link",
    ["triage?only=x", "triage?finding=x", "triage?cursor=x", "progress?days=0", "progress?days=x"],
)
def test_a_filter_that_cannot_be_read_is_refused_in_words(deck, link):
    page = deck.get(f"/{link}")
    assert page.status_code == 400
    assert "This link is not valid" in page.text


@pytest.mark.parametrize(
    "path", ["/nope", "/chats/", "/chats/a/b", "/v1", "/v1/nope", "/page/nope"]
)
def test_an_unknown_path_is_a_page_only_for_a_browser_outside_the_api(deck, path):
    browsed, fetched = deck.get(path, headers={"Accept": "text/html,*/*;q=0.8"}), deck.get(path)
    assert (browsed.status_code, fetched.json()["status"]) == (404, 404)
    if path.startswith(("/v1", "/page")):
        assert browsed.json() == fetched.json()
    else:
        assert "No page has this address" in browsed.text
