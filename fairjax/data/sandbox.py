"""Jinja's sandbox with a limit on work, for the templates and expressions of a task's file.

Jinja's own sandbox keeps a template from Python's internals, but lets it loop and allocate without end.
"""

import contextvars
import functools
from collections.abc import Callable, Mapping
from types import GeneratorType
from typing import Any

import jinja2
import jinja2.compiler
import jinja2.sandbox
import jinja2.visitor
from jinja2 import nodes
from jinja2.runtime import Context

from fairjax.data import sandbox_costs as costs
from fairjax.data.sandbox_costs import VALUE, OverLimit

__all__ = ["OverLimit", "Sandbox", "require_short", "run", "spend"]

MAX_SOURCE = 100_000  # characters of one template
MAX_WORK = 10_000_000  # characters that one run reads and makes. Each value, call and step counts too
_CALL = 4 * VALUE
_CONSTANT_TIME = "length", "count"
_WITH_BODY = nodes.For, nodes.Macro, nodes.CallBlock, nodes.Block


class _Budget:
    left = MAX_WORK


_budget = contextvars.ContextVar[_Budget]("budget")


def spend(work: int) -> None:
    budget = _budget.get()
    budget.left -= work
    if budget.left < 0:
        raise OverLimit(f"it reads or makes over {MAX_WORK:,} characters' worth of values, which is the limit")


def _counted(value: Any) -> Any:
    kind = type(value)
    if kind is str:
        spend(VALUE + len(value))
    elif kind is float or kind is bool or value is None or (kind is int and -(2**62) < value < 2**62):
        spend(VALUE)
    elif kind is GeneratorType:
        return (_counted(item) for item in value)
    else:
        spend(costs.size(value, _budget.get().left))
    return value


def _admitted(estimate: costs.Estimate | None, arguments: tuple[Any, ...], options: Mapping[str, Any]) -> list[Any]:
    """Charges a call to the budget before it is made. Generators are expanded if the estimate needs their length."""
    spend(_CALL)
    given = [list(one) if estimate and type(one) is GeneratorType else one for one in arguments]
    for one in (*given, *options.values()):
        _counted(one)
    if estimate:
        spend(estimate(*given, **options))
    return given


def _bounded(function: Any, estimate: costs.Estimate | None) -> Callable[..., Any]:
    @jinja2.pass_context  # which also keeps Jinja from calling it on constants as it compiles
    def bounded(context: Context, /, *arguments: Any, **options: Any) -> Any:
        return _counted(context.call(function, *_admitted(estimate, arguments, options), **options))

    return bounded


@jinja2.pass_context
def _read(_: Context, value: Any) -> Any:
    return _counted(value)


@jinja2.pass_context
def _step(_: Context, value: Any, work: int) -> Any:
    spend(abs(work))  # a template can name this filter too
    return value


def _through(name: str, node: nodes.Node, *arguments: nodes.Node) -> nodes.Filter:
    return nodes.Filter(node, name, list(arguments), [], None, None, lineno=node.lineno)


def _as_step(value: nodes.Node, *parts: nodes.Node) -> nodes.Filter:
    length = sum(1 for part in parts for _ in (part, *part.find_all(nodes.Node)))
    return _through("_step", value, nodes.Const(VALUE + length))


class _Counting(jinja2.visitor.NodeTransformer):
    """Rewrites a template to charge for each value that it reads, and for each run of a loop or macro body."""

    def generic_visit(self, node: nodes.Node, *arguments: Any, **options: Any) -> nodes.Node:
        # Taking one part of a value, or its length, does not read the whole.
        is_partial = isinstance(node, nodes.Getattr | nodes.Getitem | nodes.Call) or (
            isinstance(node, nodes.Filter) and node.name in _CONSTANT_TIME
        )
        whole = getattr(node, "node", None)
        node = super().generic_visit(node)
        if is_partial and isinstance(whole, nodes.Name):
            node.node = whole  # type: ignore[attr-defined]
        if isinstance(node, nodes.For) and node.test:
            node.test = _as_step(node.test, node.test)
        if isinstance(node, _WITH_BODY):
            node.body.insert(0, nodes.ExprStmt(_as_step(nodes.Const(None), node)))
        is_text = isinstance(node, nodes.TemplateData) or (
            isinstance(node, nodes.Const) and isinstance(node.value, str)
        )
        is_loaded = isinstance(node, nodes.Name | nodes.Getattr | nodes.Getitem) and node.ctx == "load"
        return _through("_read", node) if is_text or is_loaded else node


class _Generator(jinja2.compiler.CodeGenerator):
    def visit_Template(self, node: nodes.Template, frame: Any = None) -> None:
        super().visit_Template(_Counting().visit(node).set_environment(self.environment), frame)


class _Formatter(jinja2.sandbox.SandboxedFormatter):
    def convert_field(self, value: Any, conversion: str | None) -> Any:
        return super().convert_field(_counted(value), conversion)

    def format_field(self, value: Any, format_spec: str) -> Any:
        spend(costs.stated_widths(format_spec))
        return super().format_field(value, format_spec)


class Sandbox(jinja2.sandbox.ImmutableSandboxedEnvironment):
    """A Jinja environment with a work budget. Its templates must be called through `run`."""

    code_generator_class = _Generator
    intercepted_binops = frozenset(costs.OPERATORS)

    def __init__(self, **options: Any) -> None:
        super().__init__(optimized=False, **options)
        self.globals = {}
        self.filters = {
            name: function if name in _CONSTANT_TIME else _bounded(function, costs.FILTERS.get(name))
            for name, function in self.filters.items()
        } | {"_read": _read, "_step": _step}
        self.tests = {name: _bounded(function, costs.TESTS.get(name)) for name, function in self.tests.items()}

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if type(left) is not float:
            spend(costs.OPERATORS[operator](left, right))
        return self.binop_table[operator](left, right)

    def call(self, context: Context, function: Any, /, *arguments: Any, **options: Any) -> Any:
        owner, name = getattr(function, "__self__", None), getattr(function, "__name__", "")
        estimate = costs.METHODS.get(name) if isinstance(owner, str) else None
        # A loop passes its own variables as options, which the function does not get.
        own = {key: value for key, value in options.items() if key not in ("_loop_vars", "_block_vars")}
        _, *given = _admitted(estimate, (owner, *arguments), own)
        return _counted(super().call(context, function, *given, **options))

    def getitem(self, obj: Any, argument: Any) -> Any:
        spend(VALUE)  # a filter's `attribute` may be a path of any length
        return super().getitem(obj, argument)

    def is_safe_attribute(self, obj: Any, attr: str, value: Any) -> bool:
        """Also blocks the methods of bytes and NumPy values, which can allocate and have no cost estimates."""
        is_unbounded = attr in ("encode", "to_bytes") or isinstance(obj, bytes) or type(obj).__module__ == "numpy"
        return not (is_unbounded and callable(value)) and super().is_safe_attribute(obj, attr, value)

    def wrap_str_format(self, value: Any) -> Callable[..., str] | None:
        if super().wrap_str_format(value) is None:
            return None
        write = functools.partial(_Formatter(self).vformat, value.__self__)

        def formatted(*arguments: Any, **options: Any) -> str:
            _counted(value.__self__)
            return write((), *arguments) if value.__name__ == "format_map" else write(arguments, options)

        return formatted


def require_short(source: str) -> str:
    if len(source) > MAX_SOURCE:
        raise OverLimit(f"it has over {MAX_SOURCE:,} characters, which is the limit")
    return source


def run(compiled: Callable[[Mapping[str, Any]], Any], variables: Mapping[str, Any]) -> Any:
    """Calls a `Sandbox`'s expression, or its template's `render`. Past the limit it raises `OverLimit`."""
    token = _budget.set(_Budget())
    try:
        result = compiled(variables)
        return list(result) if type(result) is GeneratorType else result  # or its work would come after the count
    finally:
        _budget.reset(token)
