"""The Jinja language, against jinja2: Candor gives the same text, fails too, or says what it does not support."""

import itertools
import random
import re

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

# One to a line.
EXPRESSIONS = r"""
1 + 2 * 3 - 4 / 8, 7 // 2, -7 // 2, -7 % 3, 7 % -3, 2 ** 3 ** 2, -2 ** 2, 2 ** -1, 7.5 // 2, -7.5 % 2, 1 // 0.1
1e3, 1.5e-7, 1e15, 1e16, 0.0001, 0.00001, 0.1 + 0.2, -0.0, 9223372036854775807, true + true, +n, - - n
1 < 2 < 3, 3 > 2 > 2, 1 == 1.0 == true, 'a' < 'B', [1, 2] < [1, 3], (1,) == [1], 9007199254740993 == 9007199254740992.0
0 or '' or 'x', 1 and [] and 2, not 1 == 2, not missing, 1 not in xs, 'a' in d, 'wO' in s, 1 in missing
'a' if n > 9 else 'b' if n > 5 else 'c', ('a' if false) ~ 'b', 1 ~ 2 * 3, none ~ true ~ [1]
'a' "b" '\n\t\x41\101\u00e9\U0001F999\q\'', "it's", 'say "x"', '\'"', '\x00\x7f\x85\xa0\u200b\u2028'
[], (), {}, [1,], (1,), {'a': {'b': (1, 2)}, 3: none,}, [missing], {'a': 1, 'a': 2}
xs[0], xs[-1], xs[9], xs.1, xs[1:], xs[:-1], xs[::-1], xs[::2], xs[3:0:-2], xs[-9:9], xs[2:1], s[2], s[-2], s[2:6], s[::-3]
d.b, d['a'].1, d.c, d['items'], d.items() | list, d.keys() | list, d.values() | list, d.get('c'), d.get('c', 1), none.a
s.strip(), s.lstrip(), s.rstrip('\n界'), s.upper(), s.lower(), s.title(), s.capitalize(), 'ΟΔΟΣ Σ İß'.lower(), 'ßﬁ'.upper()
s.split(), s.split(None, 1), s.split('l'), s.split('l', maxsplit=1), s.rsplit('l', 1), 'a\r\nb\x0bc\n'.splitlines()
s.startswith(' H'), s.endswith(('x', '\n')), s.find('世'), s.rfind('l'), s.find('z'), s.count('l'), s.replace('l', 'L', 1)
s.removeprefix(' H'), s.removesuffix('z'), '-'.join(['a', 'b']), xs.index(2), xs.count(1), xs.append is defined
'{} {{}} {}'.format(1, 'a'), '{1}{0}{k}'.format('a', 'b', k=[1]), '%s %d%%' % ('a', 1), '%s' % xs, '%s!' | format(n)
s | trim, s | title, s | capitalize, s | length, s | replace('l', 1), s | reverse, s | first, s | last, s | list
'a\n\nb\n' | indent, 'a\n\nb' | indent(2, true, true), 'a\nb' | indent('> ', first=true), '<a & "b">' | e | string | length
('<' | safe + '<') ~ '', ('<' + '>' | safe) ~ '', '<' | safe ~ '<', ('<' | e | e) ~ ''
' 12 ' | int, '1.9' | int, 'x' | int(5), -1.9 | int, '1e3' | float, none | float, 2.5 | round, 2.675 | round(2), -n | abs
missing | default(1), none | default(1), '' | d(1, true), missing | length, missing | list, missing | string, missing | items | list
xs | sort, xs | sort(reverse=true), xs | unique | list, xs | min, xs | max, xs | sum, xs | reverse | list, [] | first, xs | join('-')
people | sort(attribute='name'), people | sort(true, attribute='age'), people | max(attribute='age'), people | sum('age')
people | map(attribute='pet.kind', default='-') | list, people | join(', ', 'name'), xs | map('string') | map('replace', 1, 9) | list
people | selectattr('pet') | list, people | rejectattr('age', 'gt', 9) | list, xs | select('odd') | list, xs | reject('in', [1]) | list
d | dictsort, {'a': 2, 'B': 1} | dictsort(true), {'a': 2, 'b': 1} | dictsort(by='value'), d | items | list, d | list, d | first
d | tojson, d | tojson(indent=2), d | tojson(sort_keys=true, separators=(',', ':')), [[], {}] | tojson(indent=0), {1: 2} | tojson
'é🦙<\x01\x7f"\\\n' | tojson, 'é🦙\x7f' | tojson(ensure_ascii=true), (1e308 * n) | tojson
n is divisibleby 7, n is not even, n is ge 7, n is lt 7, n is ne 7, n is in xs, none is sameas none, s is iterable, d is sequence, range is callable
range(3) | list, range(5, 0, -2) | list, range(4)[1:] | list, dict(a=1), dict(d, b=2), dict([('a', 1)]), 'ab' * 2, 2 * [1], xs + [4]
strftime_now('%d %b %Y, %A %-d %B %H:%M:%S %%')
""".strip().splitlines()

STATEMENTS = [
    "{% for x in xs %}{{ loop.index, loop.index0, loop.revindex, loop.revindex0, loop.first, loop.last }}{% endfor %}",
    "{% for x in xs if x > 1 %}{{ loop.length, loop.previtem, loop.nextitem, loop.depth }}{% endfor %}",
    "{% for x in [] %}a{% else %}b{% endfor %}{% for x in missing %}a{% endfor %}{% for c in 'é世' %}[{{ c }}]{% endfor %}",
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
FILTERS = """abs capitalize count default dictsort escape first float format indent int items join last length list lower
    map max min reject rejectattr replace reverse round safe select selectattr sort string sum title tojson trim unique
    upper""".split()
TESTS = """defined undefined none string mapping boolean integer float number true false sequence iterable callable
    even odd""".split()
METHODS = """capitalize count endswith find format join lower lstrip removeprefix removesuffix replace rfind rsplit rstrip
    split splitlines startswith strip title upper copy get items keys values index""".split()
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
    *("a - b", "a < b", "a >= b", "a is le(b)"),  # Python takes a view of a dict for a set.
    *("a % b", "a is divisibleby(b)"),  # Python lets a format ignore a list.
    *("a in b", "a is in(b)", "a.get(b)"),  # Python refuses to look for what it cannot hash.
    *("a | map()", "a | map(b)", "a | selectattr()", "a | rejectattr()"),  # Jinja checks nothing for an empty list.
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
        return "".join(generator.choices([" ", "\t", "\n", "\n", "\r\n", "a", "\u00a0", "\x0c"], k=generator.randrange(4)))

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
        fill = {"V": lambda: generator.choice("nab"), "N": lambda: generator.choice("012"), "B": lambda: block(depth - 1)}
        chosen = generator.choices(forms if depth else forms[:4], k=generator.randint(1, 3))
        return re.sub("[VNB]", lambda match: fill[match[0]](), "".join(chosen))

    assert disagreements(probe, (block(2) + block(1) for _ in range(300))) == []


def test_letter_case_and_printing_of_many_characters(probe):
    text = " ".join(f"{chr(code)}a" for code in [*range(0x530), *range(0x1E00, 0x2070), *range(0xFB00, 0xFB18)])
    for expression in ["t | upper", "t | lower", "t | title", "[t]", "t | tojson(true)", "t.split()", "t.splitlines()"]:
        template = f"{{{{ {expression} }}}}"
        assert probe.render(template, {"t": text}) == python_jinja.render(template, {"t": text}), expression
