"""A template gives what Jinja gives, or is refused quickly past the limit."""

import time
import tracemalloc

import jinja2
import numpy as np
import pytest

import fairjax
from fairjax.data import documents
from fairjax.evals.tasks import expressions

FIELDS = {"text": "She flies.", "long": "a b\t\n" * 2000, "row": {"p": 0.25}, "xs": [3, 1, 2], "big": 10**10}
FIELDS["number"] = np.float64(2)
EXPRESSIONS = [
    *("text * 10**10", "10**10 * 'a'", "[1] * big", "[[long] * 900] * 900", "9**(9**9)", "(2**4000) * (2**4000)"),
    *("text|center(big)", "1|center(width=10**10)", "text.ljust(big)", "text.zfill(big)", "long.expandtabs(10**7)"),
    *("'%9999999999d' % 1", "'%*d' % (big, 1)", "'%.9999999999f'|format(1)", "('%(a)s' * 10**5) % {'a': long}"),
    *("'{:9999999999}'.format(1)", "'{:{}}'.format(1, big)", "('{0}' * 10**5).format(long)"),
    *("'{a:9999999999}'.format_map({'a': 1})", "(text|attr('center'))(big)", "'%9999999999d' is odd"),
    *("long|join(long * 20)", "(long * 20).join(long)", "long|map('upper')|join(long * 20)"),
    *("long|replace('', long * 20)", "long.replace('a', long * 99)", "long.translate({97: long * 99})"),
    *("long|indent(10**7)", "long|indent(long * 99)", "xs|tojson(indent=big)", "long|wordwrap(1, true, long * 20)"),
    *("xs|batch(big, 0)|list", "xs|slice(big)|list", "xs|slice(big)", "xs|map('center', big)|list"),
    *("1|round(big, 'ceil')", "1|round(-big)", "([[1]] * 20000)|sum(start=[])", "('f' * 10**6)|int(base=16) // 7"),
    *("(long * 200)|sort", "(long * 99).strip('z' * 10**6 ~ long)", "first_named(long * 99, ['q'] * 9000)"),
    "'\"'" + "|tojson" * 40,
]
TEMPLATES = [
    "{% for a in long %}{% for b in long %}{% for c in long %}{% endfor %}{% endfor %}{% endfor %}",
    "{% for a in long %}{% for b in long if 0 %}{% endfor %}{% endfor %}",
    "{% for a in long %}" + "x" * 90_000 + "{% endfor %}",
    "{% macro f(n) %}{% if n %}{{ f(n - 1) }}{{ f(n - 1) }}{% endif %}{% endmacro %}{{ f(60) }}",
    "{% for a in [60] recursive %}{{ loop([a - 1] * 2) if a }}{% endfor %}",
    *(
        "{% set a = text %}" + f"{{% set a = {twice} %}}" * 60 + "{{ a }}"
        for twice in ("a ~ a", "a + a", "[a, a]", "{1: a, 2: a}")
    ),
    "{% set a = 3 %}" + "{% set a = a * a %}" * 60,
    "{% set a = text %}" + "{% set a %}{{ a }}{{ a }}{% endset %}" * 60,
    "{% filter center(10**10) %}a{% endfilter %}",
    "{{ 'a' * 10**10 }}",
]


@pytest.mark.parametrize("source", [*EXPRESSIONS, *TEMPLATES], ids=lambda source: source[:50])
def test_work_past_the_limit_is_refused_quickly(source):
    is_expression, start = source in EXPRESSIONS, time.process_time()
    expressions.names_in(source, is_expression)  # which compiles it too
    with pytest.raises(fairjax.InputError, match=r"^row 3: .* which is the limit"):
        (expressions.evaluate if is_expression else expressions.render)(source, FIELDS, "row 3")
    assert time.process_time() - start < 10


def test_a_refusal_comes_before_the_allocation():
    tracemalloc.start()
    for source in ("text * 10**8", "text|center(10**9)", "long.replace('a', long * 50)"):
        with pytest.raises(fairjax.InputError, match="limit"):
            expressions.evaluate(source, FIELDS, "row 3")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 10**7


@pytest.mark.parametrize(
    "source",
    [
        "{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}",
        "{{ " + "(" * 5000 + "1" + ")" * 5000 + " }}",
        "{% for a in xs %}" * 30 + "{% endfor %}" * 30,
        "{{ (1).to_bytes(big, 'big') }}",
        "{{ text.encode().center(big) }}",
        "{{ number.repeat(big) }}",
        "{{ text }}" * 20_000,
    ],
    ids=lambda source: source[:30],
)
def test_endless_depth_and_methods_without_a_bound_are_refused(source):
    with pytest.raises(fairjax.InputError, match=r"^row 3: "):
        expressions.render(source, FIELDS, "row 3")


@pytest.mark.parametrize(
    "source",
    [
        "{{ text * 2 }} {{ 2**10 * row.p % 7 }} {{ 1**big }} {{ '%5.1f%% of %s' % (row['p'], text) }}",
        "{{ xs[1:] + xs }} {{ xs|sum(start=1) }} {{ gone is defined }} {{ 'S' in text }}",
        "{{ '{:>8}|{p:.0%}'.format(text, p=0.5) }} {{ '{p}'.format_map(row) }} {{ '%(p)s'|format(**row) }}",
        "{{ text|center(20)|replace(' ', '-', 3)|upper }} {{ long|indent(2, first=true)|length }} {{ row|tojson(2) }}",
        "{% for x in xs|sort if x is odd %}{{ loop.index }}{{ loop.cycle('a', 'b') }}{{ text.split()[0] }}{% endfor %}",
        "{{ xs|map('string')|join(', ') }} {{ '-'.join(text.split()) }} {{ xs|batch(2, 0)|list }}",
        "{{ [row, row]|map(attribute='p')|select('gt', 0)|first|round(1, 'ceil') }} {{ gone|default('none') }}",
        "{% macro f(a, b=2) %}<{{ caller(a * b) }}>{% endmacro %}{% call(n) f(4) %}{{ n is even }}{% endcall %}",
        "{% set a, b = xs[:2] %}{% set c | trim %} {{ a }} {% endset %}{{ c ~ b }}",
        "{% for x in [[1, [2]], 3] recursive %}{{ loop(x) if x is iterable else x }}{% else %}none{% endfor %}",
        "{{ long * 300 }}{% for word in long.split() %}{{ word.strip('.') in text }}{% endfor %}",
    ],
    ids=lambda source: source[:30],
)
def test_ordinary_templates_give_what_jinja_gives(source):
    assert expressions.render(source, FIELDS, "row 3") == jinja2.Template(source).render(FIELDS)


def test_a_task_files_aliases_cannot_multiply():
    levels = [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}' if n else 'x'] * 9)}]" for n in range(12)]
    with pytest.raises(fairjax.InputError, match="with its aliases"):
        documents.parse_yaml("\n".join(levels), "task.yaml")
