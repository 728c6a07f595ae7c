"""Train a Transformer translator from scratch, score it honestly, and show it in the browser."""

import importlib
from typing import TYPE_CHECKING, Any

from mt.errors import UserError

if TYPE_CHECKING:
    from mt.evaluation.scoring import score
    from mt.training import train
    from mt.translator import Translator

__all__ = ["Translator", "UserError", "score", "train"]

_MODULES = {"Translator": "mt.translator", "score": "mt.evaluation.scoring", "train": "mt.training"}


def __getattr__(name: str) -> Any:
    # torch takes a second or more to import, which `import mt` and `--help` should not pay.
    if name in _MODULES:
        return getattr(importlib.import_module(_MODULES[name]), name)
    raise AttributeError(f"module 'mt' has no attribute {name!r}")
