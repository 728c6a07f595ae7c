"""`--compile`: torch fuses the small operations of the layers and the loss, so that a GPU moves far less memory."""

from collections.abc import Callable
from copy import copy
from importlib.util import find_spec
from typing import Any

import torch
from torch import nn
from torch.fx.experimental import _config as shapes

from mt.model.transformer import Transformer


def can_compile(device: torch.device) -> bool:
    """torch compiles with Triton, which is for Linux, and for NVIDIA's cards from Volta on."""
    return device.type == "cuda" and bool(find_spec("triton")) and torch.cuda.get_device_capability(device) >= (7, 0)


def with_compiled_layers(transformer: Transformer) -> Transformer:
    """It shares the transformer's weights. Like layers share their compiled code, so depth costs no more time."""
    twin = copy(transformer)
    twin._modules = dict(transformer._modules)
    twin.encoder = nn.ModuleList(compiled(layer) for layer in transformer.encoder)
    twin.decoder = nn.ModuleList(compiled(layer) for layer in transformer.decoder)
    return twin


def compiled(function: Callable) -> Any:
    """For batches of any shape."""
    shapes.use_duck_shape = False  # two sizes that are equal in the first batch are not so in the next
    return torch.compile(function, dynamic=True)
