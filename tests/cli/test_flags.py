"""The command line itself."""

import json
import re
from pathlib import Path

import pytest


def words(line, model):
    return [model if word == "MODEL" else word for word in line.split()]


@pytest.mark.parametrize(
    "line",
    [
        "-m MODEL -p Hi -n -1 -c 0 -t 1 -b 16 -ub 8 -ngl 0 --temp 0.7 --jinja -st --no-display-prompt",
        "--model MODEL Hi --gpu-layers auto --threads -1 --ctx-size=256 -ctk f16 -ctv F16",
        "MODEL Hi --n-gpu-layers -1 -dev CPU --no-warmup",
        "MODEL Hi --device none",
        "MODEL Hi --cache-type Q4_0 -ctk q8_0",
        "-fa MODEL Hi",
        "-fa -m MODEL Hi --flash-attn",
        "-fa 1 --flash-attn on -fa AUTO --flash-attn=true MODEL Hi",
        "--mmap MODEL Hi",
        "--mmap 0 --no-mmap --mmap=1 --load-mode none MODEL Hi",
    ],
)
def test_llama_cpp_spellings_work(candor, hello, line):
    assert candor("run", *words(line, hello)).stdout == "Hello, world!!\n"


@pytest.mark.parametrize(
    ("flags", "notice"),
    [
        ("-fa off", "flash attention stays on"),
        ("--mlock", "mlock has no effect"),
        ("-i", "no chat"),
        ("--think off", 'no variable "enable_thinking"'),
    ],
)
def test_what_is_not_honoured_gets_a_notice_even_with_logs_off(candor, hello, flags, notice):
    assert re.search(f"notice: .*{notice}", candor("run", hello, "Hi", "--log-disable", *flags.split()).stderr)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("serve-tea", 'no command "serve-tea"'),
        ("run", "no model was named"),
        ("run MODEL", "there is no prompt"),
        ("run MODEL Hi --mirostat 2", 'no flag "--mirostat"'),
        ("run MODEL Hi -ot exps=CPU", 'no flag "-ot"'),
        ("run MODEL Hi -n", "-n needs a value"),
        ("run MODEL Hi --raw=yes", "--raw takes no value"),
        ("run MODEL Hi -n ten", '"ten" is not a whole number'),
        ("run MODEL Hi -c 99999999999", "--ctx-size: .* from 0 to 2147483647"),
        ("run MODEL Hi -c -5", "--ctx-size"),
        ("run MODEL Hi -t 5000", "--threads: .* to 1024"),
        ("run MODEL Hi -ub 0", "--ubatch-size: .* from 1"),
        ("run MODEL Hi -ngl most", "--n-gpu-layers"),
        ("run MODEL Hi --temp nan", "--temp"),
        ("run MODEL Hi --temp 0,7", '"0,7" is not a number'),
        ("run MODEL Hi --top-p 1.5", "--top-p: .* from 0 to 1"),
        ("run MODEL Hi -l 15", r"TOKEN\+BIAS"),
        ("run MODEL Hi -l 99999+1", "token 99999"),
        ("run MODEL Hi -ctk q5_1", "choose f16, q8_0 or q4_0"),
        ("embed MODEL Hi", "probably not an embedding model"),
        ("embed MODEL Hi --pooling rank", "not mean, cls or last"),
        ("embed MODEL --pooling last", "no text to embed"),
        ("run MODEL Hi --device tpu7", "tpu7"),
        ("run MODEL Hi -p there", "both -p and"),
        ("run MODEL Hi --raw -sys brief", "--raw skips the chat template"),
        ("run MODEL Hi --chat-template-kwargs [1]", "not a JSON object"),
        ('run MODEL Hi --chat-template-kwargs {"messages":1}', "Candor's to set"),
        ("bench MODEL -d 512", "in place of -c, this command takes the largest sum"),
        ("run MODEL -f absent.txt", "cannot open absent.txt"),
        ("devices all", 'unexpected argument "all"'),
        ("tokenize MODEL", "0 texts"),
        ("perplexity MODEL", "name a file with -f"),
        ("bench MODEL -p 0 -n 0", "nothing to measure"),
        ("bench MODEL -p 8-4", "--n-prompt"),
        ("bench MODEL -p 0-8*2", "--n-prompt"),
        ("bench MODEL -p 1-9999999", "more than 1000 values"),
        ("bench MODEL -o sql", "not md, json, jsonl or csv"),
    ],
)
def test_mistakes_are_named(candor, hello, line, message):
    assert re.search(message, candor.error(*words(line, hello)))


@pytest.mark.parametrize(
    "command",
    [
        "run",
        "serve",
        "embed",
        "bench",
        "perplexity",
        "tokenize",
        "verify",
        "tune",
        "devices",
        "pull",
        "list",
        "show",
        "rm",
    ],
)
def test_every_flag_in_the_help_is_in_the_manual(candor, command):
    assert re.search(rf"^  {command} ", candor("--help").stdout, re.MULTILINE)
    manual = "".join(
        (Path(__file__).parents[2] / "docs" / page).read_text() for page in ("commands.md", "store.md", "server.md")
    )
    documented = set(re.findall(r"`(-[a-z-]+)", manual))
    lists = re.findall(r"^ +(-[a-z-]+(?:, -[a-z-]+)*)", candor(command, "--help").stdout, re.MULTILINE)
    flags = {flag for names in lists for flag in names.split(", ")}
    assert "--log-disable" in flags
    assert flags <= documented


def test_devices_are_listed(candor):
    listing = json.loads(candor("devices", "--json").stdout)
    ids = [device["id"] for device in listing["devices"]]
    assert ids[-2:] == ["cpu", "reference"]
    for args in (["devices"], ["--version"], ["run", "--list-devices"], ["bench", "--list-devices"]):
        rows = candor(*args).stdout.split("DEVICE")[1].splitlines()[1:]
        assert [row.split()[0] for row in rows] == ids
    assert re.match(r"candor \d+\.\d+\.\d+\n", candor("--version").stdout)


@pytest.mark.parametrize(("ollamas", "ours"), [("ls", "list"), ("-v", "--version")])
def test_ollamas_short_forms(candor, ollamas, ours):
    assert candor(ollamas).stdout.splitlines()[0] == candor(ours).stdout.splitlines()[0]
