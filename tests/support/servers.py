"""Starts `candor serve` on a free port of the loopback address, and speaks to it."""

import hashlib
import http.client
import json
import re
import socket
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path


def wait_until(condition, seconds=60):
    """The first true value that `condition` gives."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return value


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    text: str

    @property
    def json(self):
        return json.loads(self.text)

    @property
    def events(self):
        """The objects of a stream, in either framing."""
        return [event for line in self.text.split("\n") if (event := event_in(line))]

    @property
    def notices(self):
        return self.headers.get_all("Candor-Notice", [])


def event_in(line):
    line = line.removeprefix("data: ")
    return json.loads(line) if line.startswith("{") else None


class Client:
    """Of whatever listens on `self.port`."""

    def connect(self):
        return socket.create_connection(("127.0.0.1", self.port), timeout=60)

    def send(self, method, path, body=None, headers=None):
        """The connection, whose response has not been read. A body that is not bytes is sent as JSON."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)
        encoded = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        connection.request(method, path, encoded, headers or {})
        return connection

    def request(self, method, path, body=None, headers=None):
        connection = self.send(method, path, body, headers)
        try:
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read().decode())
        finally:
            connection.close()

    def get(self, path, headers=None):
        return self.request("GET", path, headers=headers)

    def post(self, path, /, **body):
        return self.request("POST", path, body)


class Server(Client):
    """A context manager. `runner` is a `candor` fixture. It runs on the CPU unless the flags name a device."""

    def __init__(self, runner, *flags, env=None, wait_for_health=True):
        descriptor, log_path = tempfile.mkstemp(".log", "serve-", runner.folder)
        self.log_path = Path(log_path)
        device = [] if "--device" in flags else ["--device", "cpu", "--threads", 1]
        self.ollama_store = runner.folder / "ollama-models"
        outside = {name: "" for name in runner.env if name.startswith(("OLLAMA_", "LLAMA_", "CANDOR_API_KEY"))}
        env = outside | {"OLLAMA_MODELS": str(self.ollama_store)} | (env or {})
        with open(descriptor, "wb") as log:  # noqa: PTH123
            self.process = runner.start("serve", "--port", 0, *device, *flags, env=env, stdout=log, stderr=log)
        try:
            self.port = int(wait_until(lambda: self.logged(r"listening on http://\S+:(\d+)\n"))[1])
            self.url = f"http://127.0.0.1:{self.port}"
            if wait_for_health:
                wait_until(lambda: self.get("/health").status == 200, 600)
        except BaseException:
            self.process.kill()
            raise

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self.process:
            self.process.terminate()
            try:
                self.process.wait(30)
            finally:
                self.process.kill()

    @property
    def log(self):
        return self.log_path.read_text(errors="replace")

    def logged(self, pattern):
        assert self.process.poll() is None, self.log
        return re.search(pattern, self.log)

    def workers(self):
        """Their process ids."""
        found = []
        for stat in Path("/proc").glob("[0-9]*/stat"):
            try:
                parent = int(stat.read_text().rpartition(")")[2].split()[1])
            except OSError:
                continue
            if parent == self.process.pid:
                found.append(int(stat.parent.name))
        return found

    def add_model(self, name, model, **layers):
        """Puts a TinyModel where Ollama would keep it. `layers` are system, template, params or messages."""
        blobs = self.ollama_store / "blobs"
        blobs.mkdir(parents=True, exist_ok=True)

        def blob(media_type, content):
            if not isinstance(content, bytes):
                content = (content if isinstance(content, str) else json.dumps(content)).encode()
            digest = hashlib.sha256(content).hexdigest()
            if not (path := blobs / f"sha256-{digest}").exists():
                path.write_bytes(content)
            return {"mediaType": media_type, "digest": f"sha256:{digest}", "size": len(content)}

        layers = {"model": model.write(self.ollama_store / "new.gguf").read_bytes()} | layers
        manifest = {
            "schemaVersion": 2,
            "mediaType": "application/vnd.docker.distribution.manifest.v2+json",
            "config": blob("application/vnd.docker.container.image.v1+json", {"model_format": "gguf"}),
            "layers": [blob(f"application/vnd.ollama.image.{kind}", content) for kind, content in layers.items()],
        }
        folder = self.ollama_store / "manifests/registry.ollama.ai/library" / name
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "latest").write_text(json.dumps(manifest))

    def metric(self, name):
        return float(re.search(rf"^{name} (\S+)$", self.get("/metrics").text, re.MULTILINE)[1])

    # The official clients take a second to import, so only tests that use them do.

    def ollama(self, **options):
        import ollama

        return ollama.Client(host=self.url, trust_env=False, timeout=120, **options)

    def openai(self, api_key="none"):
        import openai

        direct = openai.DefaultHttpxClient(trust_env=False)
        return openai.OpenAI(base_url=f"{self.url}/v1", api_key=api_key, max_retries=0, http_client=direct)

    def anthropic(self, api_key="none"):
        import anthropic

        direct = anthropic.DefaultHttpxClient(trust_env=False)
        return anthropic.Anthropic(base_url=self.url, api_key=api_key, max_retries=0, http_client=direct)
