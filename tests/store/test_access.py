"""Tokens, endpoints and working without a network."""

import re
from dataclasses import replace

import pytest
from mock_hub import Reply

NAME = "acme/Tiny-GGUF"
TOKEN = "hf_madeUpForThisTest"


def kinds_with_token(hub):
    return {request.kind for request in hub.requests if TOKEN in str(request.headers)}


@pytest.mark.parametrize("place", ["HF_TOKEN", "HUGGING_FACE_HUB_TOKEN", "file"])
def test_the_token_goes_to_the_hub_and_not_to_where_it_redirects(candor, hub, repository, place):
    repository.token = TOKEN
    assert re.search("not found.*private.*\n.*\n.*set HF_TOKEN", candor.error("pull", NAME))
    if place == "file":
        candor.hf_home.mkdir()
        (candor.hf_home / "token").write_bytes(f"\ufeff{TOKEN}\r\n".encode())
    else:
        candor.env[place] = TOKEN
    result = candor("pull", NAME, "--verbose")
    assert kinds_with_token(hub) == {"revision", "tree", "resolve"}
    assert hub.requests[-1].kind == "content"
    assert TOKEN not in result.stdout + result.stderr
    assert not any(TOKEN.encode() in path.read_bytes() for path in candor.home.rglob("*") if path.is_file())


@pytest.mark.parametrize(("host", "gets_token"), [("127.0.0.1", True), ("localhost", False)])
def test_a_redirect_to_the_same_port_keeps_the_token_only_on_the_same_host(candor, hub, repository, host, gets_token):
    hub.content_url = hub.url.replace("127.0.0.1", host)
    candor("pull", NAME, env={"HF_TOKEN": TOKEN})
    assert ("content" in kinds_with_token(hub)) == gets_token


def test_the_next_page_is_asked_of_the_endpoint_wherever_its_link_points(candor, hub, repository):
    repository.files = {f"{number}.txt": b"" for number in range(5)} | repository.files
    hub.faults["tree"].append(
        lambda reply: replace(reply, headers={"Link": reply.headers["Link"].replace(hub.url, hub.content_url)})
    )
    candor("pull", NAME, env={"HF_TOKEN": TOKEN})
    assert [request.headers["Host"] in hub.url for request in hub.requests if request.kind == "tree"] == [True] * 3


@pytest.mark.parametrize(
    ("status", "said", "message"),
    [(401, "Invalid credentials in header", "does not accept your token"), (400, f"{TOKEN} is odd", "status 400")],
)
def test_a_refused_token_is_not_shown(candor, hub, status, said, message):
    hub.faults["revision"].append(lambda reply: Reply(status, headers={"X-Error-Message": said}))
    error = candor.error("pull", NAME, env={"HF_TOKEN": TOKEN})
    assert message in error
    assert TOKEN not in error


def test_a_gated_listing_is_recognised(candor, repository):
    repository.false_claims["tiny-Q4_K_M.gguf"] = {"oid": "*" * 64}
    assert "is gated" in candor.error("pull", NAME)


@pytest.mark.parametrize(
    ("env", "message"),
    [
        ({"HF_TOKEN": "hf_a\r\nX-Added: 1"}, "token in HF_TOKEN contains"),
        ({"HF_ENDPOINT": "mirror.example"}, "HF_ENDPOINT does not start with https://"),
        ({"HF_HUB_OFFLINE": "True"}, "HF_HUB_OFFLINE is set"),
        ({"HF_HUB_DOWNLOAD_TIMEOUT": "soon"}, "HF_HUB_DOWNLOAD_TIMEOUT"),
    ],
)
def test_a_variable_that_prevents_a_pull_is_named(candor, hub, repository, env, message):
    assert message in candor.error("pull", NAME, env=env)
    assert hub.requests == []


def test_an_endpoint_may_end_with_a_slash(hub, repository, store):
    assert store.answer(NAME, env={"HF_ENDPOINT": hub.url + "/"}) == "four"


def test_without_a_network_what_is_stored_runs_and_the_rest_says_why_not(candor, repository, store, dead_endpoint):
    candor("pull", NAME)
    candor.env["HF_ENDPOINT"] = dead_endpoint
    assert store.answer(NAME) == "four"
    assert re.search("cannot reach 127.0.0.1.*\n.*HF_ENDPOINT", candor.error("pull", NAME))
    assert "cannot reach" in candor.error("run", "acme/other", "Hi")
    assert "cannot reach" in candor("run", f"{NAME}:Q8_0", "Hi", "--log-disable", status=1).stderr
    assert store.states() == {f"{NAME}:Q4_K_M": "ready"}
