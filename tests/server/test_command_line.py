"""`candor run`, `ps` and `stop` as clients of a server."""

import contextlib
import http.server
import json
import re
import threading

import pytest
import served_models
import tiny_model


@pytest.fixture
def serving(candor, serve):
    """Starts a server with the model "hello", at which `candor` then points."""

    def start(*flags, **options):
        server = serve(*flags, **options)
        server.add_model("hello", served_models.hello())
        candor.env |= {"OLLAMA_HOST": server.url, "CANDOR_API_KEY": "", "LLAMA_API_KEY": ""}
        # The runner's own --allow would mean a local load, so a stored setting does its work.
        candor.would_miss_a_gpu = lambda *_: False
        candor("config", "--device", "cpu")
        return server

    return start


@contextlib.contextmanager
def other_program(status=200, headers=()):
    """A server that is not Candor. Gives its URL and the list of what it was asked."""
    asked = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def answer(self):
            asked.append((self.command, self.path, self.headers["Authorization"]))
            self.send_response_only(status)
            for name, value in [*headers, ("Content-Length", "0")]:
                self.send_header(name, value)
            self.end_headers()

        do_HEAD = do_GET = do_POST = answer  # noqa: N815

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", asked
        finally:
            server.shutdown()


def loaded(candor):
    return [model["name"] for model in json.loads(candor("ps", "--json").stdout)["models"]]


def test_run_loads_the_model_in_the_server_and_stop_unloads_it(candor, serving):
    server = serving()
    assert loaded(candor) == []
    result = candor("run", "hello", "Hi")
    assert result.stdout == "Hello, world!!\n"
    assert re.search(rf"hello:latest on cpu .*context 512 tokens, in the server at {server.url}", result.stderr)
    assert server.metric("llamacpp:tokens_predicted_total") == 4

    header, row = (re.split(r"  +", line) for line in candor("ps").stdout.splitlines())
    shown = dict(zip(header, row, strict=True))
    assert shown.pop("DEVICE").startswith("cpu (")
    assert shown.pop("MEMORY").endswith("iB")
    assert shown == {"NAME": "hello:latest", "CONTEXT": "512", "UNLOADS": "in 5 min", "LAYERS": "1 of 1", "CHECK": "-"}

    candor("stop", "hello")
    assert loaded(candor) == []
    assert re.search(r'"absent"\n.*candor ps', candor.error("stop", "absent"))


def test_the_reply_is_that_of_a_local_load_whatever_the_servers_defaults(candor, serving):
    server = serving("--temp", 0, "--top-k", 1, "--seed", 3)
    server.add_model("random", tiny_model.random_model())
    server.add_model("thinker", served_models.agent("<think>", "Hm.", "</think>", "Four."))
    server.add_model("layered", served_models.hello(), system="Be brief.", params={"stop": ["world"]})
    server.add_model("endless", tiny_model.scripted_model(["on ", "and "], endless=True))
    for line in [
        "random Hi -n 30 -s 5 --ignore-eos --repeat-penalty 1.3 --repeat-last-n -1 -l 65+2",
        "random Hi -n 30 -s 5 --raw --top-k -1 --temp 1.5",
        "thinker Hi",
        "thinker Hi --think=false --special",
        "layered Hi",
        "layered Hi -r !",
        "hello Hi -n 0",
        "endless Hi -c 64",
    ]:
        flags = ["run", *line.split(), "--verbose-prompt"]
        there, here = candor(*flags), candor(*flags, "--threads", 1)
        assert "in the server" in there.stderr and "server" not in here.stderr, line
        assert there.stdout == here.stdout, line
        assert there.stderr.partition("prompt of")[2] == here.stderr.partition("prompt of")[2], line
    unseeded = ["run", "random", "Hi", "-n", 30, "--ignore-eos"]
    assert candor(*unseeded).stdout != candor(*unseeded).stdout
    assert "too long" in candor.error("run", "hello", "x" * 100, "-c", 64)


def test_a_file_or_another_model_of_the_same_name_is_loaded_here(candor, serving, tmp_path):
    server = serving()
    path = tiny_model.scripted_model(["Mine"]).write(tmp_path / "hello.gguf")
    assert "server" not in candor("run", path, "Hi").stderr
    (tmp_path / "Modelfile").write_text("FROM ./hello.gguf")
    own_home = {"CANDOR_HOME": str(tmp_path / "other-home"), "OLLAMA_MODELS": str(tmp_path / "other-models")}
    candor("config", "--device", "cpu", env=own_home)
    candor("create", "hello", "-f", "Modelfile", env=own_home)
    result = candor("run", "hello", "Hi", env=own_home)
    assert result.stdout == "Mine\n"
    assert "does not have the same hello" in result.stderr
    assert server.metric("candor:model_loads_total") == 0


def test_the_model_of_a_fixed_server_stays_and_its_context_is_not_passed_off_as_more(candor, serving, serve):
    serving()
    candor.env["OLLAMA_HOST"] = serve("-m", "hello", "-c", 128).url
    assert "stays loaded" in candor.error("stop", "hello")
    assert " never " in candor("ps").stdout
    assert "context 128 tokens, in the server" in candor("run", "hello", "Hi").stderr
    assert re.search("loading the model here.*context 256 tokens", candor("run", "hello", "Hi", "-c", 256).stderr, re.S)


def test_the_key_comes_from_the_environment(candor, serving):
    serving("--api-key", "sesame")
    assert re.search("wants an API key\n.*CANDOR_API_KEY", candor.error("ps"))
    assert "refuses the API key" in candor.error("stop", "hello", env={"CANDOR_API_KEY": "wrong"})
    result = candor("run", "hello", "Hi")
    assert result.stdout == "Hello, world!!\n"
    assert "wants an API key" in result.stderr
    assert "in the server" in candor("run", "hello", "Hi", env={"CANDOR_API_KEY": "sesame"}).stderr


def test_ollama_gets_only_a_greeting(candor, serving):
    serving()
    with other_program() as (url, asked):
        candor.env |= {"OLLAMA_HOST": url, "CANDOR_API_KEY": "sesame"}
        result = candor("run", "hello", "Hi")
        assert result.stdout == "Hello, world!!\n"
        assert "server" not in result.stderr
        for command in [["ps"], ["stop", "hello"]]:
            assert f"{url} is not Candor; it may be Ollama" in candor.error(*command)
    assert asked == [("HEAD", "/", None)] * 3


def test_neither_a_redirect_nor_a_proxy_is_followed(candor, serving):
    server = serving()
    with other_program(307, [("Location", server.url), ("Server", "candor/0")]) as (url, asked):
        assert "status 307" in candor.error("ps", env={"OLLAMA_HOST": url})
        asked.clear()
        proxied = {"http_proxy": url, "all_proxy": url, "no_proxy": "", "NO_PROXY": ""}
        assert "in the server" in candor("run", "hello", "Hi", env=proxied).stderr
    assert asked == []


@pytest.mark.parametrize("command", [["ps"], ["stop", "hello"]])
def test_no_server_is_an_error(candor, command):
    assert re.search(r"no server answers at http://127\.0\.0\.1:.*\n.*candor serve", candor.error(*command))
    assert "OLLAMA_HOST" in candor.error(*command, env={"OLLAMA_HOST": "ftp://127.0.0.1"})
