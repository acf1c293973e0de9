"""packaging/haproxy.cfg, in front of two servers on the loopback address."""

import http.client
import os
import re
import shutil
import signal
import socket
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import served_models
import tiny_model
from servers import Client, wait_until

ROOT = Path(__file__).parents[2]


class Proxy(Client):
    def __init__(self, program, servers, folder):
        self.servers = servers
        self.control = f"{folder}/admin.sock"
        listener = socket.create_server(("127.0.0.1", 0))
        self.port = listener.getsockname()[1]
        text = re.sub(r"(?m)^ +(server|user|group|chroot) .*\n", "", (ROOT / "packaging/haproxy.cfg").read_text())
        text = text.replace("/run/haproxy/admin.sock", self.control)
        text = re.sub(r"bind \S+", f"bind fd@{listener.fileno()}", text)
        text += "".join(f"    server s{index} 127.0.0.1:{one.port}\n" for index, one in enumerate(servers))
        (path := Path(folder, "haproxy.cfg")).write_text(text)
        with listener:
            self.process = subprocess.Popen([program, "-db", "-f", path], pass_fds=[listener.fileno()])
        assert self.get("/health").status == 200

    def command(self, line):
        with socket.socket(socket.AF_UNIX) as control:
            control.connect(self.control)
            control.sendall(f"{line}\n".encode())
            return control.makefile().read()

    def finished(self):
        return [server.metric("candor:requests_finished_total") for server in self.servers]


@pytest.fixture
def proxy(serve):
    if not (program := shutil.which("haproxy", path=f"{ROOT}/.tools/haproxy:/usr/sbin")):
        pytest.skip(".ci/run unpacks HAProxy")
    servers = [serve("--disk-cache", 0), serve("--disk-cache", 0)]
    servers[0].add_model("hello", tiny_model.scripted_model(["Hello"], context=8192))
    servers[0].add_model("endless", served_models.endless())
    with tempfile.TemporaryDirectory() as folder:  # A socket's path must be short.
        started = Proxy(program, servers, folder)
        with started.process:
            yield started
            started.process.kill()


def converse(proxy, route, turns, **more):
    """How many of the prompt's tokens were cached."""
    field = "input" if "responses" in route else "messages"
    reply = proxy.post(route, **{"model": "hello", "stream": False, field: turns} | more)
    assert reply.status == 200, reply.text
    return int(re.search(r'"(?:cached_tokens|cache_read_input_tokens|prompt_eval_cached_count)":(\d+)', reply.text)[1])


def user(text):
    return {"role": "user", "content": text}


def test_later_turns_return_to_the_cache(proxy):
    shapes = [(route, systems, None) for route in ("/api/chat", "/v1/responses") for systems in (0, 1, 2)]
    shapes += [("/v1/chat/completions", 1, "text"), ("/v1/messages", 0, "text"), ("/v1/responses", 0, "input_text")]
    conversations = []
    for number, (route, systems, block) in enumerate(shapes):
        opening = f"What’s 主题 {number}? " * 20
        turns = [{"role": "system", "content": "Be brief."}] * systems
        conversations.append((route, [*turns, user([{"type": block, "text": opening}] if block else opening)]))
        assert converse(proxy, *conversations[-1]) == 0
    # They come from one address, and still both servers have some.
    assert min(proxy.finished()) >= 4
    # An odd number of them, so that taking turns would send each to the other server.
    for route, turns in conversations:
        assert converse(proxy, route, [*turns, {"role": "assistant", "content": "Hello"}, user("More")]) >= 192, turns


def test_a_conversation_that_outgrows_the_proxys_buffer_stays(proxy):
    turns = [user("The subject. " * 20)]
    converse(proxy, "/api/chat", turns)
    for _ in range(2):
        assert converse(proxy, "/api/chat", turns, metadata={"padding": "x" * 2_000_000}) >= 192


def test_a_draining_server_keeps_its_conversations_and_gets_no_new_one(proxy):
    old = [user("The subject. " * 20)]
    converse(proxy, "/api/chat", old)
    holder = proxy.finished().index(1)
    proxy.command(f"set server candor/s{holder} state drain")
    for number in range(4):
        converse(proxy, "/api/chat", [user(f"New {number}")])
    assert converse(proxy, "/api/chat", old) >= 192
    assert (proxy.finished()[holder], proxy.finished()[1 - holder]) == (2, 4)


def test_a_server_that_is_killed_fails_only_the_streams_that_it_had_begun(proxy):
    doomed, spared = proxy.servers
    streams = []
    for number, server in enumerate(proxy.servers):
        proxy.command(f"set server candor/s{1 - number} state drain")
        converse(proxy, "/api/chat", [user(f"Kept by {number}")])
        connection = proxy.send("POST", "/api/chat", {"model": "endless", "messages": [user(f"Stream {number}")]})
        streams.append(connection.getresponse())
        wait_until(lambda server=server: server.metric("llamacpp:requests_processing") == 1)
        proxy.command(f"set server candor/s{1 - number} state ready")

    # This one has reached the server, which cannot answer it.
    for worker in (workers := doomed.workers()):
        os.kill(worker, signal.SIGSTOP)
    with ThreadPoolExecutor() as pool:
        unanswered = pool.submit(converse, proxy, "/api/chat", [user("Kept by 0")])
        wait_until(lambda: doomed.metric("llamacpp:requests_deferred") == 1)
        for process in (doomed.process.pid, *workers):
            os.kill(process, signal.SIGKILL)
        unanswered.result()
    for text in ("Kept by 0", "Kept by 1", "New", "Newer"):
        converse(proxy, "/api/chat", [user(text)])
    assert spared.metric("candor:requests_finished_total") == 6

    with pytest.raises((http.client.IncompleteRead, ConnectionResetError)):
        streams[0].read()
    assert b'"done":false' in streams[1].readline()
    assert spared.metric("llamacpp:requests_processing") == 1
    streams[1].close()
    wait_until(lambda: re.search(r"(?m)^candor,s0,.*,DOWN,", proxy.command("show stat")))
