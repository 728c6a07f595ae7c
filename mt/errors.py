"""The one exception that commands and the page show as a message instead of a traceback."""

from pathlib import Path


class UserError(ValueError):
    """A mistake that the user can mend. The message is one line, with the cause and the remedy."""


def damaged(path: Path) -> UserError:
    return UserError(f"{path} is missing, damaged or from another model: copy the folder again, or train it again.")
