"""The one exception that commands and the page show as a message instead of a traceback."""


class UserError(ValueError):
    """A mistake that the user can mend. The message is one line, with the cause and the remedy."""
