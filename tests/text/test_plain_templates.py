"""The templates that Ollama's files are given, against the models' own."""

import itertools

import pytest
import python_jinja
from conversations import ASSISTANT, CONVERSATIONS, DEFAULTS, TOOLS, USER, say
from text_probe import RefusedError
from tiny_model import TinyModel

GEMMA4 = {"general.architecture": "gemma4", "tokenizer.ggml.model": "llama", "tokenizer.ggml.pre": "gemma4"}
GPT_OSS = {"general.architecture": "gptoss"}
PLAIN = ["one turn", "system", "developer", "several turns", "ends with the assistant", "unicode", "empty texts"]


@pytest.fixture
def template_for(candor, tmp_path):
    return lambda keys: candor("show", TinyModel(keys, {}).write(tmp_path / "model.gguf"), "--template").stdout


@pytest.mark.parametrize(("keys", "original"), [(GEMMA4, "google-gemma-4-31B-it"), (GPT_OSS, "openai-gpt-oss-120b")])
def test_plain_chats_render_as_with_the_original(probe, templates, template_for, keys, original):
    template = template_for(keys)
    thought = say("assistant", "<|channel>thought\nAdd them.<channel|> Four.")
    conversations = [*(CONVERSATIONS[name] for name in PLAIN), [USER, thought, USER], [USER, ASSISTANT]]
    options = [{}, {"enable_thinking": True, "reasoning_effort": "high"}]
    for messages, settings, prompt in itertools.product(conversations, options, [True, False]):
        variables = DEFAULTS | settings | {"messages": messages, "add_generation_prompt": prompt}
        assert probe.render(template, variables) == python_jinja.render(templates[original], variables)


def test_a_small_gemma4_gets_no_empty_thought(probe, template_for):
    template = template_for(GEMMA4 | {"gemma4.embedding_length_per_layer_input": 256})
    variables = DEFAULTS | {"messages": [USER], "add_generation_prompt": True}
    assert probe.render(template, variables) == "<s><|turn>user\nHello?<turn|>\n<|turn>model\n"


def test_anything_more_is_refused(probe, template_for):
    template = template_for(GPT_OSS)
    others = ["call", "result without a call", "parts", "late system message", "unknown role"]
    for variables in [{"messages": [USER], "tools": TOOLS}, *({"messages": CONVERSATIONS[name]} for name in others)]:
        with pytest.raises(RefusedError, match="--chat-template-file"):
            probe.render(template, DEFAULTS | variables)
