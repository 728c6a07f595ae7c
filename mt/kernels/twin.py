"""Running the one model definition on other kernels."""

from collections.abc import Callable
from functools import cache
from typing import Any

from torch import nn


def twin(module: nn.Module, replace: Callable[[Any], Any]) -> Any:
    """A plain object with the module's methods, which is also much quicker to call.

    `replace` is asked about every module and tensor within. It gives what stands in for it, or None to keep it.
    """
    if (replacement := replace(module)) is not None:
        return replacement
    if isinstance(module, nn.Identity):
        return lambda states: states
    tensors = [*module.named_parameters(recurse=False), *module.named_buffers(recurse=False)]
    parts = {name: tensor if (other := replace(tensor)) is None else other for name, tensor in tensors}
    parts |= {name: twin(child, replace) for name, child in module.named_children()}
    if isinstance(module, nn.ModuleList | nn.ParameterList):
        return list(parts.values())
    kind: Any = type(module)
    copy = _plain_class(kind)()
    vars(copy).update({name: value for name, value in vars(module).items() if not name.startswith("_")} | parts)
    return copy


@cache
def _plain_class(kind: Any) -> type:
    methods = {name: value for name, value in vars(kind).items() if not name.startswith("_")}
    return type(kind.__name__, (), methods | {"__call__": kind.forward})
