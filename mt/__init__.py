"""Train a Transformer translator from scratch, score it honestly, and show it in the browser."""

from typing import TYPE_CHECKING, Any

from mt.errors import UserError

if TYPE_CHECKING:
    from mt.translator import Translator

__all__ = ["Translator", "UserError"]


def __getattr__(name: str) -> Any:
    # torch takes a second or more to import, which `import mt` and `--help` should not pay.
    if name == "Translator":
        from mt.translator import Translator

        return Translator
    raise AttributeError(f"module 'mt' has no attribute {name!r}")
