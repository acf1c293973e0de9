"""The chat, through a pseudo-terminal."""

import fcntl
import os
import re
import select
import signal
import struct
import termios
import time

import numpy as np
import pytest
import tiny_model

CTRL_C, CTRL_D, LEFT, UP, BACKSPACE = "\x03", "\x04", "\x1b[D", "\x1b[A", "\x7f"


def pasted(text):
    return f"\x1b[200~{text}\x1b[201~"


class Terminal:
    def __init__(self, candor, *args, **options):
        self.master, self.slave = os.openpty()
        os.set_blocking(self.master, False)
        fcntl.ioctl(self.slave, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
        self.unread = b""
        self.process = candor.start(
            "run",
            *args,
            "--verbose-prompt",
            env={"TERM": "xterm", "LC_ALL": "C"},
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
            **({"stdin": self.slave, "stdout": self.slave, "stderr": self.slave} | options),
        )

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self.master)
        os.close(self.slave)

    def type(self, keys):
        data = keys.encode()
        while data:
            readable, writable, _ = select.select([self.master], [self.master], [], 30)
            assert readable or writable
            self.unread += os.read(self.master, 65536) if readable else b""
            data = data[os.write(self.master, data) :] if writable else data

    def until(self, text):
        """All that appears up to and including `text`."""
        while text.encode() not in self.unread:
            assert select.select([self.master], [], [], 30)[0], self.unread
            self.unread += os.read(self.master, 65536)
        before, found, self.unread = self.unread.partition(text.encode())
        return (before + found).decode().replace("\r\n", "\n")

    def ready(self):
        """All that appears until the editor waits for keys, which it shows by asking for pastes to be marked."""
        shown = self.until("\x1b[?2004h")
        self.until(">>> ")
        while termios.tcgetattr(self.slave)[3] & termios.ICANON and self.process.poll() is None:
            time.sleep(0.01)
        return shown

    def send(self, keys):
        self.type(keys)
        return self.ready()

    def turns(self, keys):
        """The messages that the model is given after `keys`."""
        return re.findall(r"<\|im_start\|>\w+\n(.*?)<\|im_end\|>", self.send(keys), re.DOTALL)


@pytest.fixture
def chat(candor):
    """Starts `candor run` on a terminal, and waits for its prompt unless told not to."""
    terminals = []

    def start(*args, wait=True, **options):
        terminals.append(Terminal(candor, *args, **options))
        if wait:
            terminals[-1].ready()
        return terminals[-1]

    yield start
    for terminal in terminals:
        terminal.close()


@pytest.fixture
def terminal(chat, scripted):
    return chat(scripted("Hello", context=16384))


def test_turns_add_up_until_cleared(chat, hello):
    terminal = chat(hello, "-sys", "Be kind")
    assert terminal.turns("one\r") == ["Be kind", "one"]
    assert terminal.turns("two\r") == ["Be kind", "one", "Hello, world!!", "two"]
    assert terminal.turns("/clear\r") == terminal.turns("\r") == []
    assert "no command /claer" in terminal.send("/claer\r")
    assert "no command /set" in terminal.send("/set nohistory\r")
    assert terminal.turns("/usr is full\r") == ["Be kind", "/usr is full"]


def test_a_windowed_model_keeps_its_prompt_when_the_template_drops_a_reply(chat, tmp_path):
    model = tiny_model.random_model(context=2048)
    model.metadata = {key.replace("llama.", "gemma3."): value for key, value in model.metadata.items()}
    model.metadata |= {"general.architecture": "gemma3", "gemma3.attention.sliding_window": 8}
    model.metadata["tokenizer.chat_template"] = (
        "{% for m in messages if m.role == 'user' %}{{ m.content }}{% endfor %}?"
    )
    for name, width in {"attn_q_norm": 32, "attn_k_norm": 32, "post_attention_norm": 64, "post_ffw_norm": 64}.items():
        model.tensors |= {f"blk.{layer}.{name}.weight": np.ones(width, np.float32) for layer in range(2)}
    banned = [f"--logit-bias={token}-inf" for token in [*range(32), *range(127, 260)]]
    terminal = chat(model.write(tmp_path / "windowed.gguf"), "-n", 300, "--verbose", *banned)
    terminal.send("x" * 70 + "\r")
    # BOS, the message and "?", less the 16 tokens before which the checkpoint lies.
    assert re.search(r"prompt cache count: +56 token", terminal.send("y\r"))


@pytest.mark.parametrize("keys", [CTRL_D, "/bye\r"])
def test_leaving_restores_the_terminal(terminal, keys):
    terminal.type(keys)
    terminal.until("\x1b[?2004l")
    assert terminal.process.wait(30) == 0
    assert termios.tcgetattr(terminal.slave)[3] & termios.ECHO


def test_lines_can_be_edited_in_utf8(terminal):
    assert terminal.turns(f"żółw 🦙x{BACKSPACE}{LEFT}日本\r") == ["żółw 日本🦙"]


def test_history_outlives_the_chat_and_is_private(candor, chat, hello):
    chat(hello).send(pasted("first é\rline") + "\r")
    chat(hello, "--no-history").send("secret\r")
    assert chat(hello).turns(f"{UP}\r") == ["first é\nline"]
    assert (candor.home / "history").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("line_end", ["\r", "\n", "\r\n"])
@pytest.mark.parametrize("marked", [True, False])
def test_a_paste_is_one_message(terminal, line_end, marked):
    lines = ["def\tf():", "\treturn 'é'", "", "/bye"]
    text = line_end.join(lines) + line_end
    assert terminal.turns(pasted(text) + "\r" if marked else text) == ["\n".join(lines)]


def test_a_long_paste_waits_for_enter_and_can_be_added_to(terminal):
    text = "".join(f"line {number} {'x' * 20}\n" for number in range(200))
    terminal.type("See: " + pasted(text))
    terminal.until("line 199")
    assert terminal.turns("Why?\r") == [f"See: {text}Why?"]


def test_ctrl_c_at_the_prompt_drops_the_line(terminal):
    terminal.type("never mind")
    terminal.until("never mind")
    assert "/bye" in terminal.send(CTRL_C)
    assert terminal.turns("this\r") == ["this"]


def test_ctrl_c_stops_the_reply_and_the_chat_goes_on(chat, scripted):
    terminal = chat(scripted("again ", endless=True, context=65536))
    terminal.type("go\r")
    terminal.until("again again ")
    assert "is full" not in terminal.send(CTRL_C)
    terminal.type("more\r")
    assert re.search(r"assistant\n(again )+<\|im_end\|>", terminal.until("more<|im_end|>"))


def test_ctrl_c_stops_a_prompt_and_takes_it_back(chat, scripted):
    terminal = chat(scripted("Hello", context=65536), "--device", "reference", "-ub", 8)
    terminal.type(pasted("x" * 30000) + "\r")
    terminal.until("<|im_start|>assistant")
    assert "Hello" not in terminal.send(CTRL_C)
    assert terminal.turns("short\r") == ["short"]


def test_ctrl_c_ends_a_single_answer(chat, scripted):
    terminal = chat(scripted("again ", endless=True, context=65536), "go", wait=False)
    terminal.until("again again ")
    terminal.type(CTRL_C)
    assert terminal.process.wait(30) == -signal.SIGINT


def test_the_chat_survives_a_full_context(chat, scripted):
    terminal = chat(scripted("ab", endless=True), "-c", 64)
    assert "the prompt is too long" in terminal.send("x" * 60 + "\r")
    assert re.search(r"context of 64 tokens is full\n.*/clear", terminal.send("one\r"))
    assert re.search(r"(?s)too long.*/clear", terminal.send("two\r"))
    terminal.send("/clear\r")
    assert terminal.turns("three\r") == ["three"]


def test_later_turns_reuse_the_cache_and_answer_as_a_fresh_run_would(candor, chat, random_model):
    # Only letters can be picked, so that the reply can be given back as text.
    bans = [word for token in range(260) if not 97 <= token <= 122 for word in ("-l", f"{token}-inf")]
    flags = [random_model, "--device", "reference", "--temp", 0, "-n", 20, *bans]
    terminal = chat(*flags, "--verbose")
    first = terminal.send("x" * 70 + "\r")
    second = terminal.send("and then?\r")
    first_count = int(re.search(r"prompt eval count: +(\d+)", first)[1])
    assert int(re.search(r"prompt cache count: +(\d+)", second)[1]) == first_count + 19
    prompt, reply = re.search(r"(?s)<s>(.*assistant\n)\n(\w{20})\n", second).groups()
    assert candor("run", *flags, "--raw", "-p", prompt).stdout == reply + "\n"


def test_only_replies_reach_a_redirected_output(chat, hello, tmp_path):
    with (tmp_path / "out").open("wb") as out:
        terminal = chat(hello, "first", "-i", stdout=out)
    assert terminal.turns("second\r") == ["first", "Hello, world!!", "second"]
    assert (tmp_path / "out").read_text() == "Hello, world!!\n" * 2


def test_single_turn_leaves_after_one_reply(chat, hello):
    terminal = chat(hello, "-st")
    terminal.type("Hi\r")
    terminal.until("Hello, world!!")
    assert terminal.process.wait(30) == 0


@pytest.mark.parametrize("markers_are_control", [False, True])
def test_reasoning_is_printed_but_does_not_return_as_content(chat, tmp_path, markers_are_control):
    model = tiny_model.scripted_model(["<think>", "Hm.", "</think>", "Four."])
    model.metadata["tokenizer.chat_template"] = "{# <think> #}" + tiny_model.CHATML
    if markers_are_control:
        model.metadata["tokenizer.ggml.token_type"][-4:] = [3, 1, 3, 1]
    terminal = chat(model.write(tmp_path / "thinker.gguf"))
    assert ("Hm.Four." if markers_are_control else "<think>Hm.</think>Four.") in terminal.send("one\r")
    assert terminal.turns("two\r") == ["one", "Four.", "two"]
