"""Detects hooks, patches and swapped modules in a PyTorch model, which converting its config and weights would lose."""

import copy
import inspect
from typing import Any

_LIBRARIES = "transformers.", "torch.", "kernels."  # transformers wraps some layers with `kernels`
_ATTENTION = None, "eager", "sdpa", "flex_attention", "flash_attention_2", "flash_attention_3"
# The libraries install these themselves, by package and name. None changes an output in evaluation mode.
_HARMLESS_HOOKS = {
    ("transformers", "output_capturing_hook"),
    ("transformers", "make_inputs_require_grads"),
    ("transformers", "neftune_post_forward_hook"),
    ("peft", "make_inputs_require_grad"),
}
_DEVICE_HOOKS = "AlignDevicesHook", "CpuOffload"  # accelerate's, which only move tensors


def _origin(value: Any) -> tuple[str, str | None]:
    return str(getattr(value, "__module__", "")).partition(".")[0], getattr(value, "__name__", None)


def _has_hooks(*tables: dict[int, Any]) -> bool:
    return any(_origin(hook) not in _HARMLESS_HOOKS for table in tables for hook in table.values())


def _only_moves_tensors(hook: Any) -> bool:
    package, name = _origin(type(hook))
    if package == "accelerate" and name == "SequentialHook":
        return all(map(_only_moves_tensors, hook.hooks))
    return package == "accelerate" and name in _DEVICE_HOOKS


def _is_replaced(part: Any, name: str, method: Any) -> bool:
    """Returns whether this instance attribute overrides its class's method with different code."""
    original = inspect.getattr_static(type(part), name, None)
    if not inspect.isfunction(original) or getattr(method, "_accelerate_added_attribute", False):
        return False
    if _origin(getattr(method, "func", None)) == ("accelerate", "new_forward") and _only_moves_tensors(part._hf_hook):
        method = part._old_forward
    return not (inspect.ismethod(method) and method.__func__ is original and method.__self__ is part)


def _is_patched_class(kind: type) -> bool:
    """Returns whether `forward` was monkey-patched. `functools.wraps` copies the name, but not the globals."""
    forward = kind.forward  # type: ignore[attr-defined]
    while kind.__module__.startswith(_LIBRARIES) and forward is not None:
        if not getattr(forward, "__globals__", {}).get("__name__", "").startswith(_LIBRARIES):
            return True
        forward = getattr(forward, "__wrapped__", None)
    return False


def added_code(module: Any, outside: Any = None) -> str | None:
    """Describes the first hook or patched method that may change the outputs, ignoring the submodule `outside`."""
    from torch.nn.modules import module as base

    if _has_hooks(base._global_forward_hooks, base._global_forward_pre_hooks):
        return "a global forward hook"
    for path, part in module.named_modules(memo={outside}):
        place = path or "the model itself"
        if _has_hooks(part._forward_hooks, part._forward_pre_hooks):
            return f"a forward hook on {place}"
        if patched := [name for name, value in vars(part).items() if _is_replaced(part, name, value)]:
            return f"a patched `{patched[0]}` on {place}"
        if _is_patched_class(type(part)):
            return f"a patched `{type(part).__name__}.forward`"
    return None


def _description(part: Any) -> tuple[Any, ...]:
    """Returns a module's class, its weights' shapes, and its constants, such as a norm's epsilon."""
    import torch

    shapes = {name: one.shape for name, one in part.named_parameters(recurse=False)}
    constants = {name: one for name, one in vars(part).items() if isinstance(one, float) and "drop" not in name}
    return type(part), shapes, {} if isinstance(part, torch.nn.Dropout) else constants


def parts(module: Any) -> dict[str, tuple[Any, ...]]:
    return {path: _description(part) for path, part in module.named_modules(remove_duplicate=False)}


def swapped_part(module: Any) -> str | None:
    """Describes the first submodule that differs from what transformers builds from the model's config."""
    import torch

    if (attention := module.config._attn_implementation) not in _ATTENTION:
        return f"the attention function {attention!r}"
    try:
        with torch.device("meta"):  # which allocates no weights
            built = type(module)(copy.deepcopy(module.config))
    except Exception:  # each family checks its config in its own way
        return "a config that no longer describes it"
    usual, actual = parts(built), parts(module)
    for path in actual | usual:
        is_optional = path not in actual and "pooler" in path.split(".")
        if not is_optional and usual.get(path) != actual.get(path):
            return f"a changed module, {path or 'the model itself'}"
    return None
