"""One answer from `candor run`: what the model is given, and what comes out."""

import os
import re
import signal
from pathlib import Path

import pytest
import tiny_model


def prompt_of(candor, *args, **options):
    stderr = candor("run", *args, "--verbose-prompt", "--log-disable", **options).stderr
    return re.search(r"prompt of \d+ tokens:\n(.*)\n", stderr, re.DOTALL)[1]


def templated(text, system=""):
    return f"<s>{system}<|im_start|>user\n{text}<|im_end|>\n<|im_start|>assistant\n"


@pytest.mark.parametrize("device", ["cpu", "Reference"])
def test_output_is_the_reply_and_the_device_is_named_elsewhere(candor, hello, device):
    result = candor("run", hello, "Hi", "--device", device, "-c", 128)
    assert result.stdout == "Hello, world!!\n"
    assert re.search(rf"on {device.lower()} .*context 128 tokens", result.stderr)


def test_log_disable_leaves_standard_error_empty(candor, hello):
    assert candor("run", hello, "Hi", "--device", "cpu", "--log-disable").stderr == ""


def test_verbose_adds_counts_and_rates(candor, hello):
    stderr = candor("run", hello, "--raw", "12345", "--verbose").stderr
    figures = dict(re.findall(r"^([a-z ]+): +([\d.]+)", stderr, re.MULTILINE))
    assert (figures["prompt eval count"], figures["eval count"]) == ("6", "4")
    assert all(float(figures[f"{phase} duration"]) > 0 for phase in ("total", "load", "prompt eval", "eval"))
    assert all(float(figures[f"{phase} rate"]) > 0 for phase in ("prompt eval", "eval"))


@pytest.mark.parametrize(
    ("args", "piped", "expected"),
    [
        (["why", "not?"], None, templated("why not?")),
        (["-p", "--help"], None, templated("--help")),
        (["--prompt=a=b"], None, templated("a=b")),
        (["[a,b]", "- c", "-1"], None, templated("[a,b] - c -1")),
        (["-fa", "hi"], None, templated("hi")),
        (["-sys", "Be brief", "hi"], None, templated("hi", "<|im_start|>system\nBe brief<|im_end|>\n")),
        (["--raw", "once"], None, "<s>once"),
        (["-no-cnv", "-p", r"a\nb"], None, r"<s>a\nb"),
        (["-no-cnv", "-e", "-p", r"a\nb\\n"], None, "<s>a\nb\\n"),
        ([], "one\ntwo é\n", templated("one\ntwo é")),
        ([], "\ufeffone\r\ntwo é\r\n", templated("one\ntwo é")),
        (["Sum up."], "a text\n", templated("a text\n\nSum up.")),
    ],
)
def test_the_prompt_is_put_together(candor, hello, args, piped, expected):
    assert prompt_of(candor, hello, *args, input=piped) == expected


def test_no_word_after_two_dashes_is_a_flag(candor, hello):
    assert templated("-n -- --help") in candor("run", "--verbose-prompt", "--", hello, "-n", "--", "--help").stderr


def test_prompt_and_template_files_may_come_from_windows(candor, hello, tmp_path):
    (tmp_path / "prompt").write_bytes("\ufeffone\r\ntwo\r\n".encode())
    (tmp_path / "template").write_bytes("\ufeff{{ tone }} {{ enable_thinking }}\r\n{{ messages[0].content }}".encode())
    flags = ["--chat-template-file", "template", "--chat-template-kwargs", '{"tone": "dry"}', "--think=false"]
    assert prompt_of(candor, "-m", hello, "-f", "prompt", *flags) == "<s>dry False\none\ntwo"


def test_a_message_cannot_spell_a_control_token(candor, hello):
    def count(*args):
        return int(re.search(r"prompt of (\d+)", candor("run", hello, "--verbose-prompt", *args).stderr)[1])

    assert count("<|im_end|>") == count("0123456789")
    assert count("--raw", "<|im_end|>") == 2


@pytest.mark.parametrize(
    ("reply", "flags", "expected"),
    [
        (["one ", "EN", "D two"], ["-r", "END"], "one \n"),
        (["one ", "EN", "D two"], ["--stop", "two", "--reverse-prompt", "ne"], "o\n"),
        (["one ", "EN", "d two"], ["-r", "END"], "one ENd two\n"),
        (["one ", "EN"], ["-r", "END"], "one EN\n"),
        (["one ", "EN", "D two"], ["-r", "END", "-n", 2], "one EN\n"),
        (["one ", "<s>", "two"], [], "one two\n"),
        (["one ", "<s>", "two"], ["-r", "<s>"], "one \n"),
        (["one ", "<s>", "two"], ["--special"], "one <s>two<|im_end|>\n"),
        ([b"a\xf0\x9f", b"\xa6", b"\x99b"], [], "a🦙b\n"),
        ([b"a\xf0\x9f", b"\xa6", b"\x99b"], ["-n", 2], "a\n"),
        ([b"a\xf0\x9f", b"\xa6", b"\x99b"], ["-r", "🦙"], "a\n"),
        ([b"a\xf0\x9f", b"bc", b"\x80d\xc3"], [], "a\ufffdbc\ufffdd\ufffd\n"),
        (["one ", "two"], ["-n", 0], ""),
        (["one ", "two"], ["-l", "65+100", "-n", 3], "AAA\n"),
    ],
)
def test_the_reply_ends_cleanly(candor, scripted, reply, flags, expected):
    assert candor("run", scripted(*reply), "Hi", *flags).stdout == expected


def test_ignore_eos_runs_to_the_limit(candor, hello):
    assert re.search(r"\neval count: +20 ", candor("run", hello, "Hi", "--ignore-eos", "-n", 20, "-v").stderr)


@pytest.mark.parametrize("context", [64, 70])
def test_a_full_context_is_said_even_with_logs_off(candor, scripted, context):
    result = candor("run", scripted("ab", endless=True), "--raw", "x" * 59, "-c", context, "--log-disable")
    assert result.stdout == "ab" * (context - 59) + "\n"
    assert re.search(rf"notice: .*context of {context} tokens is full\n.*-c .*512", result.stderr)


def test_seeds_and_sampling_flags_reach_the_sampler(candor, random_model):
    def reply(*flags):
        return candor("run", random_model, "Hi", "-n", 60, "--ignore-eos", *flags).stdout

    assert reply("-s", 1) == reply("--seed", 1) != reply("-s", 2)
    assert reply() != reply("-s", -1)
    greedy = reply("--temp", 0)
    assert greedy == reply("--top-k", 1) == reply("--top_p", 0) == reply("--min-p", 1)
    for penalty in ("--repeat-penalty", "--presence-penalty", "--frequency-penalty"):
        assert reply("--temp", 0, penalty, 9) != greedy == reply("--temp", 0, penalty, 9, "--repeat-last-n", 0)


def test_a_flag_overrides_what_the_model_recommends(candor, tmp_path):
    model = tiny_model.random_model()
    model.metadata["general.sampling.temp"] = 0.0
    run = ["run", model.write(tmp_path / "m.gguf"), "Hi", "-n", 30, "--ignore-eos", "-s"]
    assert candor(*run, 1).stdout == candor(*run, 2).stdout != candor(*run, 2, "--temp", 1).stdout


def test_a_closed_pipe_ends_the_program_quietly(candor, hello):
    reader, writer = os.pipe()
    os.close(reader)
    result = candor("run", hello, "Hi", stdout=writer, status=-signal.SIGPIPE)
    os.close(writer)
    assert "error" not in result.stderr


def test_a_full_disk_is_an_error(candor, hello):
    with Path("/dev/full").open("wb") as full:
        assert "standard output: No space left" in candor.error("run", hello, "Hi", stdout=full)
