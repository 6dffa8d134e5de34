"""The one kind of error that reaches a person as a line of text, with no traceback."""


class WirebookError(Exception):
    """A mistake or a fault that the user can mend. The message names the cause and the fix."""

    exit_code = 1
