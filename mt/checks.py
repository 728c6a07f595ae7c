"""Checks of single values. A command gives them the text that was typed, and Python gives them the value itself."""

import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from mt.errors import UserError

Check = Callable[[Any], Any]  # returns the value to use, or raises a UserError
UNBOUNDED = 10**12


def number(kind: type, lowest: float, highest: float = UNBOUNDED) -> Check:
    """An int or a float in this range."""

    def check(value: object) -> float:
        with suppress(ValueError):
            parsed = kind(str(value))  # through text, so that neither True nor 1.5 passes for 1
            if lowest <= parsed <= highest:
                return parsed
        noun = "whole number" if kind is int else "number"
        span = f"of at least {lowest:g}" if highest == UNBOUNDED else f"from {lowest:g} to {highest:.10g}"
        raise UserError(f"'{value}' is not a {noun} {span}.")

    return check


def one_of(choices: Iterable[str]) -> Check:
    names = list(choices)

    def check(value: object) -> object:
        if value not in names:
            raise UserError(f"'{value}' is an invalid choice: choose from {', '.join(names)}.")
        return value

    return check


def name_or_path(value: object) -> str:
    if not isinstance(value, str | os.PathLike):
        raise UserError(f"give a name or a path, not a value of type {type(value).__name__}.")
    if not os.fspath(value):
        raise UserError("give a name or a path, not an empty text.")
    return os.fspath(value)


def true_or_false(value: object) -> bool:
    if not isinstance(value, bool):
        raise UserError(f"give True or False, not {value!r}.")
    return value


def encoding(name: Any) -> str:
    try:
        "a".encode(name)
    except (LookupError, TypeError):
        raise UserError(f"'{name}' is not an encoding: try utf-8, utf-16, gb18030 or cp1252.") from None
    return name
