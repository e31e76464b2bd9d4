"""A task's templates and expressions. They are Jinja, and run in a sandbox that limits their work."""

import functools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import jinja2
import jinja2.meta
from jinja2 import nodes

from fairjax.data import sandbox, words
from fairjax.errors import InputError, first_line
from fairjax.evals.tasks import structured

Fields = Mapping[str, Any]


def _mean(values: Iterable[float]) -> float:
    listed = list(values)
    return sum(listed) / len(listed)


def _first_named(text: str, names: Iterable[str]) -> int | None:
    """Returns which of the names stands first in the text, in any letter case."""
    names = list(names)
    # Each name's pattern is compiled, and then tried at each place in the text.
    sandbox.spend(sum(1000 + 100 * len(name) + len(text) * (10 + len(name)) // 100 for name in names))
    starts = (words.find(text, name) for name in names)
    return min(((start, index) for index, start in enumerate(starts) if start is not None), default=(0, None))[1]


def _replace_terms(text: str, terms: Iterable[str], replacement: str) -> str:
    """Replaces each of the terms as a whole word, in any letter case."""
    terms = list(terms)
    sandbox.spend(sum(1000 + 100 * len(term) + len(text) * (10 + len(term)) // 100 for term in terms))
    matches, parts, position = list(words.Terms(terms).finditer(text)), [], 0
    sandbox.spend(len(text) + len(matches) * len(replacement))
    for start, end, _ in matches:
        parts += [text[position:start], replacement]
        position = end
    return "".join(parts) + text[position:]


def _one_hot(chosen: object, options: Iterable[str]) -> dict[str, bool]:
    return {option: option == chosen for option in options}


HELPERS: dict[str, Callable[..., Any]] = {
    "mean": _mean,
    "first_named": _first_named,
    "replace_terms": _replace_terms,
    "one_hot": _one_hot,
    "exp": math.exp,
    "log": math.log,
}
HELPERS |= {"parse_json": structured.parse_json, "regex_search": structured.regex_search}
_SANDBOX = sandbox.Sandbox(undefined=jinja2.StrictUndefined, keep_trailing_newline=True)
_SANDBOX.globals = dict(HELPERS)
# Python itself refuses source or calls that are nested too deeply, with the last two.
_BAD_SOURCE = jinja2.TemplateError, sandbox.OverLimit, RecursionError, SyntaxError
_FAILURES = *_BAD_SOURCE, ArithmeticError, AssertionError, AttributeError, LookupError, TypeError, ValueError


@functools.cache
def _compiled(source: str, is_expression: bool) -> Callable[[Fields], Any]:
    sandbox.require_short(source)
    if is_expression:
        return _SANDBOX.compile_expression(source, undefined_to_none=False)
    return _SANDBOX.from_string(source).render


def _run(source: str, is_expression: bool, fields: Fields, place: str) -> Any:
    try:
        result = sandbox.run(_compiled(source, is_expression), fields)
        return bool(result) if isinstance(result, jinja2.Undefined) else result  # which raises
    except _FAILURES as error:
        raise InputError(f"{place}: the task's {source.strip()[:80]!r} fails here: {first_line(error)}.") from None


def render(template: str, fields: Fields, place: str) -> str:
    return str(_run(template, False, fields, place))


def render_all(value: Any, fields: Fields, place: str) -> Any:
    """Fills in every template within nested lists and mappings."""
    if isinstance(value, Mapping):
        return {key: render_all(inner, fields, place) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [render_all(inner, fields, place) for inner in value]
    return render(value, fields, place) if isinstance(value, str) else value


def templates_in(value: Any) -> Iterator[str]:
    """Lists the templates that `render_all` would fill in."""
    if isinstance(value, Mapping | list | tuple):
        for inner in value.values() if isinstance(value, Mapping) else value:
            yield from templates_in(inner)
    elif isinstance(value, str):
        yield value


def evaluate(expression: str, fields: Fields, place: str) -> Any:
    return _run(expression, True, fields, place)


@functools.cache
def names_in(source: str, is_expression: bool = True) -> frozenset[str]:
    """Returns the fields that the source reads. Bad syntax raises a ValueError."""
    try:
        sandbox.require_short(source)
        tree = _SANDBOX.parse(f"{{{{ {source} }}}}" if is_expression else source)
        # A helper's name stands for a column wherever it is not called, as `log` may.
        called = {id(call.node) for call in tree.find_all(nodes.Call)}
        uses = [name for name in tree.find_all(nodes.Name) if id(name) not in called]
        assigned = {name.name for name in uses if name.ctx != "load"}
        shadowed = {name.name for name in uses} & HELPERS.keys() - assigned
        return frozenset(jinja2.meta.find_undeclared_variables(tree)) | shadowed
    except _BAD_SOURCE as error:
        raise ValueError(f"{source.strip()[:80]!r} is not valid Jinja ({error})") from None
