"""Real chat templates render byte for byte as in Python."""

import itertools

import pytest
import python_jinja
from conversations import CONVERSATIONS, DEFAULTS, SETTINGS
from text_probe import RefusedError


@pytest.mark.parametrize("messages", CONVERSATIONS.values(), ids=CONVERSATIONS)
def test_public_templates_render_or_fail_as_in_python(probe, templates, messages):
    rendered = 0
    for (name, template), settings, prompt in itertools.product(templates.items(), SETTINGS, [True, False]):
        variables = DEFAULTS | settings | {"messages": messages, "add_generation_prompt": prompt}
        expected = python_jinja.render(template, variables)
        if isinstance(expected, str):
            assert probe.render(template, variables) == expected, name
            rendered += 1
            continue
        with pytest.raises(RefusedError, match=r"^line \d+: ") as refusal:
            probe.render(template, variables)
        assert "not supported" not in str(refusal.value), name
        if isinstance(expected, python_jinja.RaisedError):
            assert f"the template raised {str(expected)!r}" in str(refusal.value), name
    assert rendered


@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_line_endings_and_a_byte_order_mark_change_nothing(probe, templates, mark, ending):
    variables = DEFAULTS | SETTINGS[1] | {"messages": CONVERSATIONS["call and result"]}
    for name, template in templates.items():
        saved = mark + template.replace("\n", ending)
        assert probe.render(saved, variables) == python_jinja.render(template, variables), name


def test_a_long_conversation_is_within_the_limits(probe, templates):
    turns = [message | {"content": message["content"] * 150} for message in CONVERSATIONS["several turns"][:2]]
    variables = DEFAULTS | {"messages": turns * 500}
    for name, template in templates.items():
        assert probe.render(template, variables) == python_jinja.render(template, variables), name
