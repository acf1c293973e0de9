"""The page's files, and the routes that exist for it."""

import re

import pytest
import served_models
import tiny_model

BROWSER = {"Accept": "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"}


@pytest.fixture
def own(serve):
    server = serve()
    server.add_model("long", tiny_model.scripted_model(["Hi"], context=5000))
    return server


def contexts(server):
    return [model["context_length"] for model in server.get("/api/ps").json["models"]]


@pytest.mark.parametrize("accept", ["*/*", "application/json", "text/html, image/gif, image/jpeg, */*; q=0.2"])
def test_only_a_browser_gets_the_page(server, accept):
    assert server.get("/", {"Accept": accept}).text == "Ollama is running"
    page = server.get("/", BROWSER)
    assert (page.headers["Content-Type"], page.headers["Vary"]) == ("text/html; charset=utf-8", "Accept")
    assert "default-src 'none'" in page.headers["Content-Security-Policy"]


def test_its_files_need_no_key_and_its_routes_do(serve):
    server = serve("--api-key", "secret")
    files = set(re.findall(r'"(page/[^"]+)"', server.get("/", BROWSER).text))
    assert len(files) == 5
    assert {server.get(f"/{name}").status for name in files} == {200}
    assert server.get("/page/../CMakeLists.txt").status == 404
    assert {server.get(f"/candor/{name}").status for name in ("status", "machine")} == {401}
    assert {server.post(f"/candor/{name}").status for name in ("fit", "load")} == {401}


def test_what_fits_is_what_a_load_takes(own):
    fits = own.post("/candor/fit", model="long").json["contexts"]
    assert [fit["context"] for fit in fits] == [512, 768, 1024, 1536, 2048, 3072, 4096, 5000]
    assert [fit["context"] for fit in fits if fit["is_default"]] == [5000]
    assert contexts(own) == []
    for fit in (fits[4], fits[0], fits[5]):
        assert own.post("/candor/load", model="long", context=fit["context"]).status == 200
        own.post("/api/chat", model="long", messages=served_models.HI)
        (loaded,) = own.get("/api/ps").json["models"]
        assert loaded["context_length"] == fit["context"]
        for field in ("bytes", "weight_bytes", "kv_cache_bytes"):
            assert loaded["devices"][0][field] == fit["devices"][0][field] > 0


def test_a_load_that_cannot_be_served_leaves_the_model_as_it_was(own):
    own.post("/candor/load", model="long", context=1000)
    assert "5000" in own.post("/candor/load", model="long", context=6000).json["error"]
    assert own.post("/candor/load", model="long", context=0).json["error"] == "context must be positive"
    assert own.post("/candor/load", model="absent", context=512).status == 404
    assert contexts(own) == [1000]


def test_a_chosen_context_is_advertised_only_while_it_is_loaded(own):
    def advertised():
        return own.get("/v1/models").json["data"][0]["context_length"]

    own.post("/candor/load", model="long", context=512)
    headers = own.post("/api/chat", model="long", messages=served_models.HI).headers
    assert (advertised(), headers["Candor-Context"], headers["Candor-Devices"][:5]) == (512, "512", "cpu (")
    own.post("/api/generate", model="long", keep_alive=0)
    assert advertised() == 5000


def test_a_fixed_model_keeps_its_context(serve, tmp_path):
    server = serve("-m", served_models.hello().write(tmp_path / "hello.gguf"))
    assert server.get("/candor/status").json["has_fixed_model"]
    assert "another -c" in server.post("/candor/load", model="hello", context=256).json["error"]


def test_tokens_are_counted_as_they_come(own):
    own.add_model("endless", served_models.endless())
    own.post("/tokenize", model="endless", content="These are not generated.")
    assert own.get("/candor/status").json["generated_tokens"] == 0
    connection = own.send("POST", "/api/chat", {"model": "endless", "messages": served_models.HI})
    response = connection.getresponse()
    for _ in range(20):
        response.readline()
    assert own.get("/candor/status").json["generated_tokens"] >= 20
    connection.close()
