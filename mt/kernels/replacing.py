"""Running the one model definition with stand-ins for its parts."""

from collections.abc import Callable
from functools import cache
from typing import Any

from torch import nn


def with_replaced_modules(module: nn.Module, replace: Callable[[Any], Any]) -> Any:
    """A plain object with the module's methods, which is also much quicker to call.

    `replace` is asked about every module and tensor within. It gives what stands in for it, or None to keep it.
    """
    if (replacement := replace(module)) is not None:
        return replacement
    if isinstance(module, nn.Identity):
        return lambda states: states
    tensors = [*module.named_parameters(recurse=False), *module.named_buffers(recurse=False)]
    parts = {name: tensor if (other := replace(tensor)) is None else other for name, tensor in tensors}
    parts |= {name: with_replaced_modules(child, replace) for name, child in module.named_children()}
    if isinstance(module, nn.ModuleList | nn.ParameterList):
        return list(parts.values())
    kind: Any = type(module)
    methods = tuple((name, value) for name, value in vars(kind).items() if not name.startswith("__"))
    copy = _plain_class(kind.__name__, methods)()
    vars(copy).update({name: value for name, value in vars(module).items() if not name.startswith("_")} | parts)
    return copy


@cache
def _plain_class(name: str, methods: tuple[tuple[str, Any], ...]) -> type:
    return type(name, (), {**dict(methods), "__call__": dict(methods)["forward"]})
