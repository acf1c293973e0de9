"""What is installed beside the program. scripts/test-package tries the packages themselves."""

import re
import subprocess
from pathlib import Path

import pytest
import tiny_model

PACKAGING = Path(__file__).parents[2] / "packaging"


def complete(candor, line):
    """What bash is offered when Tab is pressed after `candor LINE`."""
    script = """source "$1"; COMP_LINE="candor $3"; COMP_POINT=${#COMP_LINE}; COMP_WORDS=(candor "${@:4}")
        COMP_CWORD=$(($# - 3)); _candor "$2" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}" """
    arguments = [PACKAGING / "completions/candor.bash", candor.binary, line, *line.split(" ")]
    return subprocess.check_output(["bash", "-c", script, "bash", *arguments], env=candor.env, text=True).split()


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("p", ["ps", "perplexity", "pull"]),
        ("run --n-gpu-layers", ["--n-gpu-layers-draft", "--n-gpu-layers"]),
        ("run --device c", ["cpu"]),
        ("run --threads ", []),
        ("run he", ["hello:latest"]),
        ("run hello:l", ["latest"]),
    ],
)
def test_bash_completes(candor, tmp_path, line, offered):
    tiny_model.scripted_model(["Hello"]).write(tmp_path / "hello.gguf")
    (tmp_path / "Modelfile").write_text("FROM ./hello.gguf")
    candor("create", "hello")
    assert complete(candor, line) == offered


def test_the_manual_page_has_every_flag_of_every_command(candor):
    manual = subprocess.check_output(["sh", PACKAGING / "manual.sh", candor.binary, "1"], env=candor.env, text=True)
    sections = dict(re.findall(r"(?ms)^\.SS (\w+)\n(.*?)(?=^\.S[SH])", manual.replace("\\-", "-")))
    assert list(sections) == re.findall(r"(?m)^  ([a-z]+) ", candor("--help").stdout)
    for command, section in sections.items():
        flags = re.findall(r"(?m)^  (-.*?)(?:  |$)", candor(command, "--help").stdout)
        assert [flag.strip() for flag in re.findall(r"(?m)^\.TP\n\.B (-.*)", section)] == [
            flag.strip() for flag in flags
        ]
