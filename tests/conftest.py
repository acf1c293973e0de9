"""Fixtures for tests that go through the real program."""

import functools
import json
import os
import resource
import socket
import subprocess
import urllib.request
from pathlib import Path

import pytest
import tiny_model
from mock_hub import MockHub
from mock_registry import MockRegistry

TESTS = Path(__file__).resolve().parent

REAL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CHOOSERS = {"run", "embed", "bench", "perplexity", "fit"}  # The commands that choose a device.


def pytest_configure(config):
    """`candor run` looks for a server. A port that is bound and not listening is sure to have none."""
    held = socket.socket()
    config.add_cleanup(held.close)
    held.bind(("127.0.0.1", 0))
    os.environ["OLLAMA_HOST"] = f"127.0.0.1:{held.getsockname()[1]}"
    os.environ["OCL_ICD_VENDORS"] = str(TESTS / "support")  # It has no driver. A test that wants PoCL names it.


@functools.cache
def has_unusable_gpu(binary):
    listing = subprocess.run([binary, "devices", "--json"], capture_output=True, check=True).stdout
    return any("is present but" in problem for problem in json.loads(listing)["problems"])


class Candor:
    """Runs the program with a home and a Hugging Face cache of its own. Tests may change `env`."""

    def __init__(self, folder):
        self.binary = Path(os.environ.get("CANDOR_BINARY", TESTS.parent / "build" / "candor")).resolve()
        self.folder = folder
        self.home = folder / "candor-home"
        self.hf_home = folder / "hf-home"
        self.ollama_models = folder / "ollama-models"
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(("HF_", "HUGGINGFACE_"))}
        # Not an address: a test that wants a hub starts one and names it here.
        self.env |= {"CANDOR_HOME": str(self.home), "HF_HOME": str(self.hf_home), "HF_ENDPOINT": "none://no-hub"}
        self.env |= {"CANDOR_REGISTRY": "none://no-registry", "OLLAMA_MODELS": str(self.ollama_models)}

    def start(self, *args, env=None, limits=None, **options):
        """The running process, under the resource `limits` given. `options` go to Popen; by default there is no input
        and both outputs are pipes."""
        if limits:
            options["preexec_fn"] = lambda: [resource.setrlimit(kind, (most, most)) for kind, most in limits.items()]
        defaults = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        command = [self.binary, *(arg if isinstance(arg, bytes) else str(arg) for arg in args)]
        if self.would_miss_a_gpu(command[1:], env or {}):
            command[2:2] = ["--allow", "cpu"]
        return subprocess.Popen(command, cwd=self.folder, env=self.env | (env or {}), **(defaults | options))

    def would_miss_a_gpu(self, words, env):
        """Whether the run would be refused over a GPU of this machine's that the test knows nothing of."""
        chooses = words and words[0] in CHOOSERS and not {"--device", "-dev", "--vram", "--allow"} & set(words)
        brings_driver = (self.env | env).get("VK_ICD_FILENAMES") != os.environ.get("VK_ICD_FILENAMES")
        return chooses and not brings_driver and has_unusable_gpu(self.binary)

    def __call__(self, *args, input=None, status=0, timeout=120, **options):
        """Runs to the end and checks the exit status, unless that is None. Both outputs must be valid UTF-8."""
        if input is not None:
            options["stdin"] = subprocess.PIPE
        with self.start(*args, **options) as process:
            try:
                outputs = process.communicate(input.encode() if isinstance(input, str) else input, timeout)
            finally:
                process.kill()
        stdout, stderr = ((output or b"").decode() for output in outputs)
        assert status in (None, process.returncode), f"exit status {process.returncode}\n{stderr}"
        return subprocess.CompletedProcess(args, process.returncode, stdout, stderr)

    def error(self, *args, **options):
        """The message of a run that must end with status 1 and nothing on standard output."""
        result = self(*args, status=1, **options)
        assert result.stdout == ""
        assert "error: " in result.stderr
        return result.stderr[result.stderr.index("error: ") :]


@pytest.fixture
def candor(tmp_path):
    return Candor(tmp_path)


@pytest.fixture
def hub(candor):
    """An empty hub, which `candor` is pointed at."""
    hub = MockHub()
    candor.env |= {"HF_ENDPOINT": hub.url, "no_proxy": "127.0.0.1,localhost"}
    yield hub
    hub.close()


@pytest.fixture
def registry(candor):
    """An empty registry, which `candor` takes for Ollama's."""
    registry = MockRegistry()
    candor.env |= {"CANDOR_REGISTRY": registry.url, "no_proxy": "127.0.0.1,localhost"}
    yield registry
    registry.close()


@pytest.fixture(scope="session")
def saying(tmp_path_factory):
    """The bytes of a GGUF model that answers with one word."""
    path = tmp_path_factory.mktemp("saying") / "model.gguf"
    return lambda word: tiny_model.scripted_model([word]).write(path).read_bytes()


@pytest.fixture(scope="session")
def new_candor(tmp_path_factory):
    """Makes runners for fixtures that outlive a test."""
    return lambda: Candor(tmp_path_factory.mktemp("shared"))


@pytest.fixture(scope="session")
def online_candor(tmp_path_factory):
    """A runner that may reach the real hub for `real_model`. It keeps downloads in the usual Hugging Face cache, and
    has one store for all tests, so that each quantization is converted once. Tests must not change it."""
    endpoint = (os.environ.get("HF_ENDPOINT") or "https://huggingface.co").rstrip("/")
    try:
        urllib.request.urlopen(f"{endpoint}/{REAL_MODEL}/resolve/main/config.json", timeout=30).close()
    except OSError as error:
        pytest.skip(f"{endpoint} does not serve {REAL_MODEL}: {error}")
    runner = Candor(tmp_path_factory.mktemp("online"))
    runner.env = {**os.environ, "CANDOR_HOME": str(runner.home)} | {
        name: runner.env[name] for name in ("CANDOR_REGISTRY", "OLLAMA_MODELS")
    }
    return runner


@pytest.fixture(scope="session")
def real_model():
    """The repository of the model that `online_candor` can fetch."""
    return REAL_MODEL


@pytest.fixture(scope="session")
def public_data():
    """The folder of public vocabularies and chat templates."""
    if not os.environ.get("CANDOR_TEST_DATA"):
        pytest.skip("CANDOR_TEST_DATA does not name the folder of public test files")
    return Path(os.environ["CANDOR_TEST_DATA"])
