"""The README's first command, with the real model. It is downloaded once, into the usual Hugging Face cache."""

import os
import urllib.request

import pytest

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A store that the tests share, so that the model is converted once."""
    endpoint = (os.environ.get("HF_ENDPOINT") or "https://huggingface.co").rstrip("/")
    try:
        urllib.request.urlopen(f"{endpoint}/{REPOSITORY}/resolve/main/config.json", timeout=30).close()
    except OSError as error:
        pytest.skip(f"{endpoint} does not serve {REPOSITORY}: {error}")
    return tmp_path_factory.mktemp("home")


@pytest.mark.parametrize("device", ["cpu", "vulkan0"])
def test_the_first_command_answers_sensibly(candor, home, device):
    candor.env = {**os.environ, "CANDOR_HOME": str(home)}
    question = "What is the capital of France?"
    result = candor("run", REPOSITORY, question, "--device", device, "-n", 10, "--temp", 0, timeout=900)
    assert "capital of France is Paris" in result.stdout
    assert f" on {device} " in result.stderr
