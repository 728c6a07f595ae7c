"""Errors that prescribe a command's option, reworded to name the page's control instead."""

import re

from mt.data.readers import OptionError
from mt.errors import UserError

_REMEDIES = {
    "columns": "choose the source column and the reference column",
    "encoding": "choose its encoding in the Encoding menu, or save it as UTF-8",
    "direction": "check the Direction menu",
}
_CONTROLS = {
    "--columns": "the column menus",
    "--column": "the Column box",
    "--encoding": "the Encoding menu",
    "--direction": "the Direction menu",
    "--data": "the Test set menu",
}


def in_page_terms(error: UserError) -> str:
    if isinstance(error, OptionError) and error.option in _REMEDIES:
        return f"{error.cause}: {_REMEDIES[error.option]}."
    return re.sub(r"(?<= )--[a-z]+\b", lambda option: _CONTROLS.get(option[0], option[0]), str(error))
