"""Fast stand-ins for the model's parts on a CPU, written in numba. They attach here, and nowhere else.

Each is first compared with the plain torch code that it stands in for. If someone has changed that code, the results
differ, and the plain code runs.
"""

from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any

from mt.console import say

if TYPE_CHECKING:
    from mt.kernels.training import KernelGradients, LossSettings
    from mt.model.transformer import Transformer


def decoder_for(plain: Any, preview: Any = None) -> Any:
    """A stand-in for this `mt.search.decoder.Decoder`; or that decoder itself, if the kernels would differ from it."""
    from mt.kernels import checks
    from mt.kernels.search import KernelDecoder

    def checked() -> KernelDecoder:
        checks.require_standard_modules(plain.transformer)
        checks.compare_decoders(plain, KernelDecoder(plain, in_8_bits=False))
        return KernelDecoder(plain, checks.has_8_bit_products(), preview)

    return _unless_different(checked) or plain


def advance_for(plain: Callable, beam_search: Callable, trials: list[Any]) -> Callable:
    """A stand-in for `mt.search.beam.advance`; or that itself, if `beam_search` would differ with these settings."""
    from mt.kernels import beam, checks

    def checked() -> Callable:
        checks.compare_searches(plain, beam.advance, beam_search, trials)
        return beam.advance

    return _unless_different(checked) or plain


def gradients_for(
    transformer: "Transformer", plain: Callable[..., Any], settings: "LossSettings", in_8_bits: bool, workers: int
) -> "KernelGradients | None":
    """A stand-in for `plain`, which is `mt.training.step.backpropagate`; or None, if the kernels would differ."""
    from mt.kernels import checks
    from mt.kernels.training import KernelGradients

    def checked() -> KernelGradients:
        checks.require_standard_modules(transformer)
        checks.compare_gradients(transformer, plain, settings)
        return KernelGradients(transformer, settings, in_8_bits and checks.has_8_bit_products(), workers)

    return _unless_different(checked)


def _unless_different[StandIn](checked: Callable[[], StandIn]) -> StandIn | None:
    from mt.kernels import checks

    try:
        return checked()
    except checks.Difference as difference:
        reason = str(difference)
    except Exception as error:  # changed code can break a stand-in in any way; a fault of its own shows when it runs
        reason = f"the fast kernels cannot run this model ({type(error).__name__})"
    _say_once(f"Using plain torch, which is slower: {reason}.")
    return None


@cache
def _say_once(message: str) -> None:
    say(message)
