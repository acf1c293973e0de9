"""The Jinja language, against jinja2: Candor gives the same text, fails too, or says what it does not support."""

# ruff: noqa: SIM905

import itertools
import random
import re
from pathlib import Path

import pytest
import python_jinja
from text_probe import RefusedError

pytestmark = pytest.mark.filterwarnings("ignore::SyntaxWarning", "ignore::DeprecationWarning")

VARIABLES = {
    "s": " Héllo, wORLD-wide 世界\n",
    "n": 7,
    "xs": [3, 1, 2, 1],
    "d": {"b": 1, "a": [None, 2.5], "items": "x"},
    "people": [{"name": "bo", "age": 30}, {"name": "Al", "age": 4, "pet": {"kind": "cat"}}, {"name": "Cy", "age": 30}],
}

EXPRESSIONS = Path(__file__).with_name("expressions.txt").read_text(encoding="utf-8").splitlines()

STATEMENTS = [
    "{% for x in xs %}{{ loop.index, loop.index0, loop.revindex, loop.revindex0, loop.first, loop.last }}{% endfor %}",
    "{% for x in xs if x > 1 %}{{ loop.length, loop.previtem, loop.nextitem, loop.depth }}{% endfor %}",
    "{% for x in [] %}a{% else %}b{% endfor %}{% for x in missing %}a{% endfor %}",
    "{% for c in 'é世' %}[{{ c }}]{% endfor %}",
    "{% for k, (a, b) in {'k': [1, 2]}.items() %}{{ k, a, b }}{% endfor %}{% for k in d %}{{ k }}{% endfor %}{{ k }}",
    "{% for x in xs %}{% if x == 1 %}{% continue %}{% elif x == 2 %}{% break %}{% endif %}{{ x }}{% endfor %}",
    "{% for x in xs %}{% for y in xs %}{{ loop.index }}{% break %}{% endfor %}{{ loop.index }}{% endfor %}",
    "{% set a = 1 %}{% for x in xs %}{{ a }}{% set a = a + x %}{{ a }}{% endfor %}{{ a }}",
    "{% for x in xs %}{{ n }}{% endfor %}{% set n = 1 %}{{ n }}",
    "{% if true %}{% set a, b = 1, 2 %}{% endif %}{{ a, b }}{% set n = n + 1 %}{{ n }}",
    "{% set ns = namespace(t=0) %}{% for x in xs if ns.t < 4 %}{% set ns.t = ns.t + x %}{% endfor %}{{ ns.t, ns.u }}",
    "{% set a %} x{{ n }} {% endset %}[{{ a }}]{% set b | trim | upper %} x {% endset %}[{{ b }}]",
    "{% filter upper | replace('A', '-') %}ab{{ s }}{% endfilter %}{% generation %}x{{ n }}{% endgeneration %}",
    "{% macro m(a, b=a + 1, c=none) %}{{ a, b, c, n }}{% endmacro %}{{ m(1) }}{{ m(1, c=3) }}{{ m(b=2) | length }}",
    "{% macro f(k) %}{{ k }}{{ f(k - 1) if k }}{% endmacro %}{{ f(50) }}",
    "{% macro m() %}{{ a }}{% set a = 3 %}{% endmacro %}{% set a = 1 %}{{ m() }}{% set a = 2 %}{{ m() }}{{ a }}",
    "{% raw %} {{ x }} {% if %}\n{% endraw %}\n{# {{ x }} #}\n{{ '}}' }}{{ {'a': {'b': 1}} }}{ } }} %}",
    "{% if false %}{{ x | no_such_filter }}{% endif %}a\n\n",
]

FAULTS = {
    "a\n{{ missing.a }}": r'line 2: "missing" is undefined',
    "{{ d.c.e }}": r'the dict has no "c"',
    "{{ 'a' + none }}": r"cannot apply \+ to values of type string and none",
    "{{ 1 / 0 }}": "division by zero",
    "{{ xs.append(1) }}": "may not change a list",
    "{{ s | trim(1, 2) }}": "trim: ",
    "{% set a, b = xs %}": "cannot unpack 4 values into 2",
    "{% macro m(a) %}{% endmacro %}{{ m(b=1) }}": r'argument "b" is unexpected',
    "{{ raise_exception('No\x1b[0m ' ~ n) }}": r"the template raised 'No\\x1b\[0m 7'",
    "\r\n\r\n{% if n %}": "line 3: expected endif",
    "{% endfor %}": r'"endfor" is unexpected',
    "{% break %}": "not directly in a loop",
    "{{ 'a }}": "string is never closed",
    "{# a": "comment is never closed",
    "{{ n n }}": r'expected "}}"',
    "{{ n ? 1 }}": r'unexpected character "\?"',
}

UNSUPPORTED = [
    "{% include 'other' %}",
    "{% for x in xs recursive %}{% endfor %}",
    "{% macro m() %}{{ varargs }}{% endmacro %}",
    "{{ xs | batch(2) | list }}",
    "{{ s is lower }}",
    "{{ s.zfill(3) }}",
    "{{ 2 ** 64 }}",
    "{{ '%5s' % s }}",
    "{{ xs | map('abs') }}",
    "{{ strftime_now('%z') }}",
]

VALUES = {
    source: python_jinja.ENVIRONMENT.compile_expression(source, undefined_to_none=False)
    for source in """missing none true 0 n -2 2.5 '' s 'b' '12' '<b>'|safe [] xs (1,'a') {} d people ['b','A','a']
        range(3) d.items() xs|select""".split()
}
FILTERS = """abs capitalize count default dictsort escape first float format indent int items join last length list
    lower map max min reject rejectattr replace reverse round safe select selectattr sort string sum title tojson trim
    unique upper""".split()
TESTS = """defined undefined none string mapping boolean integer float number true false sequence iterable callable
    even odd""".split()
METHODS = """capitalize count endswith find format join lower lstrip removeprefix removesuffix replace rfind rsplit
    rstrip split splitlines startswith strip title upper copy get items keys values index""".split()
OPERATIONS = [
    *(f"a {operator} b" for operator in "+ - * / // % ** ~ == != < >= in and or".split()),
    *("a[b]", "a[b:]", "a[::b]", "-a", "not a", "a.name"),
    *(f"a | {name}({argument})" for name in FILTERS for argument in ("", "b")),
    *(f"a is {name}" for name in TESTS),
    *(f"a is {name}(b)" for name in ("sameas", "divisibleby", "eq", "le", "in")),
    *(f"a.{name}({argument})" for name in METHODS for argument in ("", "b")),
]
# Where, for some operands of the wrong kind, only one of the two engines fails.
DIFFERENT_MISUSE = {
    *("a < b", "a >= b", "a is le(b)"),  # Python takes a view of a dict for a set.
    *("a % b", "a is divisibleby(b)"),  # Python lets a format ignore a list.
    *("a in b", "a is in(b)", "a.get(b)"),  # Python refuses to look for what it cannot hash.
    *("a | map()", "a | map(b)", "a | selectattr()", "a | rejectattr()"),  # Jinja checks nothing for an empty list.
    *("a ** b", "a | format()", "a | round(b)", "a.count(b)"),  # A complex power, a safe format, none, an empty string.
    "a | sort(b)",  # Python wants a number for `reverse`.
}


def disagreements(probe, templates):
    """Where Candor gives a text that Python does not, or fails without owning up to a gap."""
    found, same = [], 0
    for template in templates:
        expected = python_jinja.render(template, VARIABLES)
        try:
            actual = probe.render(template, VARIABLES)
        except RefusedError as error:
            if isinstance(expected, str) and "not supported" not in str(error):
                found.append((template, error, expected))
            continue
        same += actual == expected
        if actual != expected:
            found.append((template, actual, expected))
    assert same
    return found


@pytest.mark.parametrize("template", [f"{{{{ {line} }}}}" for line in EXPRESSIONS] + STATEMENTS)
def test_renders_as_python(probe, template):
    assert probe.render(template, VARIABLES) == python_jinja.render(template, VARIABLES)


@pytest.mark.parametrize(("template", "message"), FAULTS.items())
def test_a_fault_is_named(probe, template, message):
    assert isinstance(python_jinja.render(template, VARIABLES), Exception)
    with pytest.raises(RefusedError, match=message):
        probe.render(template, VARIABLES)


@pytest.mark.parametrize("template", UNSUPPORTED)
def test_what_is_not_supported_says_so(probe, template):
    with pytest.raises(RefusedError, match=r"^line 1: .* is not supported"):
        probe.render(template, VARIABLES)


@pytest.mark.parametrize("operation", OPERATIONS)
def test_operations_on_values_of_every_kind(probe, operation):
    # A generator or a view prints as an address or a type's name, so what it holds is shown.
    template = f"{{% set v = {operation} %}}{{{{ v if v is sequence or v is not iterable else v | list }}}}"
    one_sided = []
    for a, b in itertools.product(VALUES, VALUES if re.search(r"\bb\b", operation) else ["0"]):
        expected = python_jinja.render(template, {"a": VALUES[a](VARIABLES), "b": VALUES[b](VARIABLES)})
        try:
            actual = probe.render(f"{{% set a, b = {a}, {b} %}}{template}", VARIABLES)
        except RefusedError as error:
            if isinstance(expected, str) and "not supported" not in str(error):
                one_sided.append((a, b, error))
            continue
        if isinstance(expected, str):
            assert actual == expected, (a, b)
        else:
            one_sided.append((a, b, expected))
    assert bool(one_sided) == (operation in DIFFERENT_MISUSE), one_sided


def test_white_space_around_tags(probe):
    generator = random.Random(1)

    def tag(opener, inside, closer):
        return opener + generator.choice(["", "", "-", "+"]) + inside + generator.choice(["", "", "-", "+"]) + closer

    def space():
        return "".join(
            generator.choices([" ", "\t", "\n", "\n", "\r\n", "a", "\u00a0", "\x0c"], k=generator.randrange(4))
        )

    def piece():
        word = generator.choice(["if n", "raw", "", "#"])
        if word in ("", "#"):
            return space() + (tag("{#", " c ", "#}") if word else tag("{{", " n ", "}}"))
        return space() + tag("{%", f" {word} ", "%}") + space() + tag("{%", f" end{word.split()[0]} ", "%}")

    assert disagreements(probe, (piece() + piece() + space() for _ in range(600))) == []


def test_scopes(probe):
    generator = random.Random(2)
    forms = [
        *["{{ V }},", "{{ V }},", "{% set V = N %}", "{% set V = V ~ N %}", "{{ m(N) if m is defined }}"],
        *["{% if V %}B{% else %}B{% endif %}", "{% for V in [N, N] %}B{% endfor %}", "{% set V %}B{% endset %}"],
        *["{% for V in [N] if V != 1 %}B{% else %}B{% endfor %}", "{% filter trim %}B{% endfilter %}"],
        "{% macro m(V) %}B{% endmacro %}",
    ]

    def block(depth):
        fill = {
            "V": lambda: generator.choice("nab"),
            "N": lambda: generator.choice("012"),
            "B": lambda: block(depth - 1),
        }
        chosen = generator.choices(forms if depth else forms[:4], k=generator.randint(1, 3))
        return re.sub("[VNB]", lambda match: fill[match[0]](), "".join(chosen))

    assert disagreements(probe, (block(2) + block(1) for _ in range(300))) == []


def test_letter_case_and_printing_of_many_characters(probe):
    text = " ".join(f"{chr(code)}a" for code in [*range(0x530), *range(0x1E00, 0x2070), *range(0xFB00, 0xFB18)])
    for expression in ["t | upper", "t | lower", "t | title", "[t]", "t | tojson(true)", "t.split()", "t.splitlines()"]:
        template = f"{{{{ {expression} }}}}"
        assert probe.render(template, {"t": text}) == python_jinja.render(template, {"t": text}), expression
