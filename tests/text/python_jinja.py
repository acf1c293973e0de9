"""The oracle for templates: jinja2, with the settings and additions of transformers' apply_chat_template."""

import datetime
import functools
import json

import jinja2
import jinja2.ext
import jinja2.sandbox

NOW = datetime.datetime(2025, 3, 7, 14, 5, 9)  # The probe's too.


class RaisedError(Exception):
    """The template called raise_exception."""


class Generation(jinja2.ext.Extension):
    """{% generation %} marks the assistant's words for training, and renders as its body."""

    tags = frozenset({"generation"})

    def parse(self, parser):
        next(parser.stream)
        body = parser.parse_statements(["name:endgeneration"], drop_needle=True)
        return jinja2.nodes.CallBlock(self.call_method("body"), [], [], body)

    def body(self, caller):
        return caller()


def raise_exception(message):
    raise RaisedError(message)


def tojson(value, ensure_ascii=False, indent=None, separators=None, sort_keys=False):
    return json.dumps(value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys)


ENVIRONMENT = jinja2.sandbox.ImmutableSandboxedEnvironment(
    trim_blocks=True, lstrip_blocks=True, extensions=[Generation, jinja2.ext.loopcontrols]
)
ENVIRONMENT.filters["tojson"] = tojson
ENVIRONMENT.globals |= {"raise_exception": raise_exception, "strftime_now": NOW.strftime}
compile_template = functools.lru_cache(ENVIRONMENT.from_string)


def render(template, variables):
    """The text, or else the exception."""
    try:
        return compile_template(template).render(variables)
    except Exception as error:
        return error
